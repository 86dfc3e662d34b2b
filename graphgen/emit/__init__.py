"""Emit: choose the output's files, lay them out, format the wiring, and write them."""
