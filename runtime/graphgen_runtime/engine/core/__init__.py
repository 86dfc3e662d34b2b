"""The superstep logic. It decides and does no I/O: the drivers run its tasks."""
