"""The functional API. An entrypoint is a graph of one node, and a call of a `@task` is a task within a step."""
