"""The HTTP API. A route validates, asks the auth handlers, and calls `runs/` or `storage/`."""
