"""The stored format, and what the savers and caches are built from."""
