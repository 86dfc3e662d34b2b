"""graphgen: an ahead-of-time compiler for LangGraph-style state graphs.

Names load on first use, so that running a graph in-process imports neither black nor LibCST.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import graphgen_runtime
from graphgen_runtime import __version__ as __version__

if TYPE_CHECKING:
    from graphgen.builder import StateGraph as StateGraph

_HOMES = {name: "graphgen_runtime" for names in graphgen_runtime.EXPORTS.values() for name in names.split()}
_HOMES |= {"StateGraph": "graphgen.builder", "compile_program": "graphgen.build"}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
