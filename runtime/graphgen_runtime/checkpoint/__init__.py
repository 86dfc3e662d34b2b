"""Savers and the stored format. Nothing is imported here: a graph with no saver uses `xxh3` and `ids` alone."""
