"""Version 1 of the surface that generated code uses. Every later runtime keeps it working.

Generated code imports the names here, and uses only these members:

    Wiring  __call__, schema, interface, join, on_error, router, node, writer, loop
    Binder  bind, bind_sequence, bind_router, bind_defaults, compile
    Run     state, reducers, is_watched, plan, collect, settle_barriers, settle_channels
    Task    input, write, write_root, write_input, trigger, arrive, view, view_as_model, route, route_anywhere,
            config, runtime, writer, store, previous, node_error

A change that would break a module generated against it goes into a `v2` beside this file.
"""

from graphgen_runtime.engine.core.wiring import Wiring
from graphgen_runtime.engine.names import END, MISSING, START

UNSET = MISSING

__all__ = ["END", "START", "UNSET", "Wiring"]
