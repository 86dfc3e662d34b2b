"""Run LangGraph programs on graphgen without compiling them first, as in tests and notebooks."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec

from graphgen_runtime import aliases

__all__ = ["install"]

# The modules of `langgraph` that are also modules of `graphgen`.
MIRRORED = aliases.ENGINE | aliases.STORAGE


def install(*, real_storage: bool = False) -> None:
    """Serve `langgraph.*` from graphgen in this process. Call it before anything imports `langgraph`.

    Pass `real_storage=True` if the program uses a saver, store or cache of another distribution, such as Postgres:
    they need the base classes of `langgraph-checkpoint`. Raises ImportError if LangGraph is already imported.
    """
    aliases.install(real_storage=real_storage)
    _compile_in_process()


def serve_submodules() -> None:
    """Make `graphgen.types`, `graphgen.checkpoint.memory` and the rest the runtime's modules of those names."""
    if _Submodules not in sys.meta_path:
        sys.meta_path.insert(0, _Submodules)


def _compile_in_process() -> None:
    from graphgen import builder
    from graphgen_runtime.graph.state import StateGraph

    if not isinstance(StateGraph.toolchain, builder.InProcess):  # a trace has its own
        builder.use(builder.InProcess())


class _Submodules:
    @staticmethod
    def find_spec(name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        package, _, path = name.partition(".")
        top = path.partition(".")[0]
        if package != "graphgen" or top not in MIRRORED or not aliases.in_runtime(path):
            return None
        if top == "graph":
            _compile_in_process()
        return aliases.SameModule.spec(name, f"{aliases.RUNTIME}.{path}")
