"""Finding the graph that a node runs, so that `get_state` and `get_graph` can look inside it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.signatures import is_runnable
from graphgen_runtime.engine.names import MISSING, START

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import Program

_REMOTE = "graphgen_runtime.engine.remote.graph"


def is_remote(graph: Any) -> bool:
    return isinstance(graph, getattr(sys.modules.get(_REMOTE), "RemoteGraph", ()))


def children_of(program: Program) -> dict[str, Any]:
    """By node name: the graph that is the node, or that the node's function names as a global or closure variable."""
    if program.serial == 0 and _REMOTE not in sys.modules:  # a local child has to be compiled before its parent
        return {}
    if program.children is None:
        found = (
            (name, _find(node.options.runnable, program.serial))
            for name, node in program.nodes.items()
            if name != START
        )
        program.children = {name: child for name, child in found if child is not None}
    return program.children


def _find(action: Any, compiled_at: int) -> Any:
    candidates = [action] if is_runnable(action) else list(named_values(action))
    seen = set()
    for candidate in candidates:
        if id(candidate) in seen:
            continue
        seen.add(id(candidate))
        if getattr(type(candidate), "is_compiled_graph", False):
            # A graph that was compiled later, such as the parent itself, was not there for LangGraph to find.
            if candidate.checkpointer is not False and candidate.program.serial < compiled_at:
                return candidate
        elif is_remote(candidate):
            return candidate
        elif is_runnable(candidate):
            candidates.extend(nested_graphs(candidate))
    return None


def nested_graphs(runnable: Any) -> Iterable[Any]:
    """What a Runnable is made of or refers to, among which a child graph may be."""
    from langchain_core.runnables import RunnableLambda, RunnableSequence

    from graphgen_runtime.engine.bridge.callable import RunnableCallable

    if isinstance(runnable, (RunnableCallable, RunnableLambda)):
        return named_values(getattr(runnable, "func", None) or runnable.afunc)
    return runnable.steps if isinstance(runnable, RunnableSequence) else ()


def named_values(function: Any) -> Iterator[Any]:
    """What each `name` and `name.attribute` in a function's body refers to. A bound method counts as its object."""
    import inspect

    function = inspect.unwrap(function) if callable(function) else function
    code = getattr(function, "__code__", None)
    if not isinstance(code, CodeType):
        return
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    for name, *attributes in _dotted_names(code):
        try:
            value = cells[name].cell_contents if name in cells else function.__globals__[name]
            for attribute in attributes:
                if not is_runnable(value):
                    value = getattr(value, attribute)
        except Exception:  # an unset variable, or a property that cannot be read now
            value = MISSING
        if value is not MISSING:
            yield value.__self__ if inspect.ismethod(value) else value


@lru_cache(maxsize=1024)
def _dotted_names(code: CodeType) -> tuple[list[str], ...]:
    import dis

    found: list[list[str]] = []
    extending = False
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            found.append([instruction.argval])
            extending = True
        elif extending and instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            found[-1].append(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG":
            extending = False
    inner = (
        names for constant in code.co_consts if isinstance(constant, CodeType) for names in _dotted_names(constant)
    )
    return (*found, *inner)
