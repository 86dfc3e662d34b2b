"""Saved state: checkpoints, pauses, time travel and the node cache. A graph with no saver or cache never loads it."""
