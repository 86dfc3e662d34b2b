"""What a program's graphs can do, found without running a node. `check`, `draw`, `diff` and `compile` all ask here.

It works in the trace's child process, where the graphs are alive. `code` says what one callable does, with the help of
`reading`. `graph` joins that to a Shape and its specs, and `schedule` and `writes` follow the paths through it.
"""
