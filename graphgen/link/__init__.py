"""Link: read the user's modules with `ast`, decide what changes, and make those changes with LibCST."""
