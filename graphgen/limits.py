"""The sizes that the compiler accepts. Past one, it refuses at once."""

SOURCE_BYTES = 5_000_000  # one Python file, langgraph.json or env file
NOTEBOOK_BYTES = 100_000_000  # with its outputs
NODES = 20_000  # one graph
EDGES = 100_000  # one graph
FILES = 20_000  # copied to the output
COPIED_BYTES = 1_000_000_000  # those files together
TRACE_SECONDS = 60.0  # the default of --timeout
PACKED_BYTES = 2_000_000_000  # the libraries of `bundle --pack`, together
