"""What programs hold: the builders, and the compiled graph, which attaches the other layers to each run."""
