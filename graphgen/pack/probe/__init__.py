"""Runs in a child process on a packed folder, with nothing else on its path. It imports only the standard library."""
