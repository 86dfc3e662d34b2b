"""One graph and one run of it: what is bound to a wiring, and what happens in a step."""
