"""The keyword arguments of `invoke` and `stream`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.values.fields import is_model_class

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run

_CALLER = 5  # frames from here to the program's own line


def apply_options(
    run: Run,
    streams: bool,
    *,
    context: Any = None,
    stream_mode: str | Sequence[str] | None = None,
    print_mode: str | Sequence[str] = (),
    output_keys: str | Sequence[str] | None = None,
    interrupt_before: str | Sequence[str] | None = None,
    interrupt_after: str | Sequence[str] | None = None,
    durability: str | None = None,
    control: Any = None,
    subgraphs: bool = False,
    debug: bool | None = None,
    version: str = "v1",
    checkpoint_during: bool | None = None,
    **unknown: Any,
) -> tuple[Any, Any]:
    """Set the options on the run, and return the nodes to pause before and after."""
    graph = run.graph
    for name in unknown:
        warnings.warn(f"A run has no argument {name!r}, so it has no effect. Remove it.", stacklevel=_CALLER)
    if isinstance(context, dict) and graph.context_schema and is_model_class(graph.context_schema):
        context = graph.context_schema(**context)
    if context:
        run.context = context
    if control is not None:
        run.controls = [control]
    if durability is not None or checkpoint_during is not None:
        _set_durability(run, durability, checkpoint_during)
    if output_keys is not None:
        _set_output_keys(run, output_keys)
    if streams:
        from graphgen_runtime.engine.core.stream import Stream

        if output_keys is None:
            run.output_keys, run.output_set = run.program.stream_channels, run.program.key_set
        printed = ("updates", "values") if debug or graph.debug else print_mode
        run.stream = Stream(run, graph.stream_mode if stream_mode is None else stream_mode, printed, subgraphs, version)
    return interrupt_before or graph.interrupt_before_nodes, interrupt_after or graph.interrupt_after_nodes


def _set_durability(run: Run, durability: str | None, checkpoint_during: bool | None) -> None:
    if checkpoint_during is not None:
        from graphgen_runtime.engine.deprecation import warn_replaced

        warn_replaced("checkpoint_during", "durability", stacklevel=_CALLER + 2)
        if durability is not None:
            raise ValueError("Cannot use both `checkpoint_during` and `durability`. Keep `durability`.")
        durability = "async" if checkpoint_during else "exit"
    if durability not in ("sync", "async", "exit"):
        raise ValueError(f'durability must be "sync", "async" or "exit", not {durability!r}')
    if run.saver is None or run.graph.checkpointer is False:
        warnings.warn("`durability` has no effect when no checkpointer is present.", stacklevel=_CALLER + 1)
    run.durability = durability


def _set_output_keys(run: Run, keys: str | Sequence[str]) -> None:
    listed = [keys] if isinstance(keys, str) else list(keys)
    for key in listed:
        if key not in run.program.fields:
            raise ValueError(f"Key {key} not in channels")
    run.output_keys, run.output_set = keys if isinstance(keys, str) else listed, frozenset(listed)
