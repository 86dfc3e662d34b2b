"""The builder of an uncompiled program: `compile()` generates the same wiring as the command does, and runs it."""

from __future__ import annotations

import itertools
import linecache
import os
import sys
import weakref
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import graphgen_runtime
from graphgen.lines import line_of
from graphgen_runtime.engine.api import stand_in
from graphgen_runtime.engine.api.validate import graph_problems, raise_problems, schema_problems
from graphgen_runtime.engine.core.shape import Shape
from graphgen_runtime.engine.core.specs import Site
from graphgen_runtime.engine.core.wiring import REGISTERED, Wiring
from graphgen_runtime.typing import ContextT, InputT, OutputT, StateT

_OWN_FOLDERS = tuple(os.path.dirname(file) + os.sep for file in (__file__, graphgen_runtime.__file__))
_serials = itertools.count(1)


class InProcess(stand_in.Toolchain):
    def locate(self) -> Site:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith(_OWN_FOLDERS):
            frame = frame.f_back
        return frame.f_code.co_filename, line_of(frame)

    def check_schema(self, builder: stand_in.StateGraph, schema: Any) -> None:
        raise_problems(list(schema_problems(builder, schema, self.locate())))

    def validate(self, builder: stand_in.StateGraph, interrupts: Sequence[str]) -> None:
        raise_problems(list(graph_problems(builder, interrupts, self.locate())))

    def wiring_for(self, builder: stand_in.StateGraph, interrupts: Sequence[str]) -> Wiring:
        self.validate(builder, interrupts)
        return generate_wiring(builder.shape(), builder.callable_names())


class StateGraph(stand_in.StateGraph[StateT, ContextT, InputT, OutputT]):
    """A graph of nodes that read and write a shared state. It has the API of LangGraph's `StateGraph`."""

    toolchain: stand_in.Toolchain = InProcess()


def use(toolchain: stand_in.Toolchain) -> None:
    """Make every builder in this process, the stand-in too, ask `toolchain`."""
    StateGraph.toolchain = stand_in.StateGraph.toolchain = toolchain


# Agent libraries build the same shape for each request.
@lru_cache(maxsize=256)
def generate_wiring(shape: Shape, names: tuple[tuple[str, str], ...] = ()) -> Wiring:
    from graphgen.lower import lower
    from graphgen.render import render_wiring

    rendered = render_wiring([lower(shape, names=names)])
    filename = f"<graphgen wiring {next(_serials)}>"
    # With its text in linecache, tracebacks and pdb show the generated lines.
    linecache.cache[filename] = (len(rendered.code), None, rendered.code.splitlines(keepends=True), filename)
    namespace: dict[str, Any] = {"__name__": "graphgen_wiring"}
    exec(compile(rendered.code, filename, "exec"), namespace)
    wiring: Wiring = namespace[rendered.names[0]]
    # Only what was compiled ahead of time may answer the stand-in.
    REGISTERED.remove(wiring)
    weakref.finalize(wiring, linecache.cache.pop, filename, None)
    return wiring
