"""graphgen: an ahead-of-time compiler for LangGraph-style state graphs.

Names load on first use, so that running a graph in-process imports neither black nor LibCST.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import graphgen_runtime
from graphgen.compat import serve_submodules
from graphgen_runtime import __version__ as __version__

if TYPE_CHECKING:
    from graphgen.build import Build as Build
    from graphgen.build import compile_program as compile_program
    from graphgen.builder import StateGraph as StateGraph
    from graphgen.diagnostics import CompileError as CompileError

_HOMES = {name: "graphgen_runtime" for names in graphgen_runtime.EXPORTS.values() for name in names.split()}
_HOMES |= {"StateGraph": "graphgen.builder", "CompileError": "graphgen.diagnostics"}
_HOMES |= {"compile_program": "graphgen.build", "Build": "graphgen.build"}
serve_submodules()

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
