"""What the SQLite savers are built from."""
