"""What `--jit` adds to a compiled program: a shape that was not compiled ahead of time is compiled when it is built."""

from __future__ import annotations

from collections.abc import Sequence

from graphgen_runtime.engine.core.lookup import fits
from graphgen_runtime.engine.core.wiring import REGISTERED, Wiring
from graphgen_runtime.graph.state import StateGraph, Toolchain


def compile_missing_shapes() -> None:
    if type(StateGraph.toolchain) is Toolchain:
        StateGraph.toolchain = _CompiledFirst()


class _CompiledFirst(Toolchain):
    def validate(self, builder: StateGraph, interrupts: Sequence[str]) -> None:
        from graphgen.validate import graph_problems, raise_problems, schema_problems

        problems = [problem for schema in builder.schemas for problem in schema_problems(builder, schema, None)]
        raise_problems([*problems, *graph_problems(builder, interrupts, None)])

    def wiring_for(self, builder: StateGraph) -> Wiring:
        shape = builder.shape()
        for wiring in reversed(REGISTERED):
            if fits(shape, wiring.shape()):
                return wiring
        from graphgen.builder import generate_wiring

        return generate_wiring(shape)
