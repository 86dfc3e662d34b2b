"""The drivers, which run the tasks that the engine plans: inline, on threads or on an event loop."""
