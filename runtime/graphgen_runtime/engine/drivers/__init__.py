"""The drivers, which run the tasks that the generated loop yields: on the caller's thread, on workers or on asyncio."""
