"""Setting a run up from the arguments of `invoke` or `stream`, the graph's attributes and the calling task."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.context import LANGCHAIN_CONFIG, current_task
from graphgen_runtime.engine.core.run import Run
from graphgen_runtime.engine.lazy import layer
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_TASK, START
from graphgen_runtime.errors import GraphRecursionError

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task
    from graphgen_runtime.pregel import CompiledStateGraph

_START = (START,)
_FRAMES_PER_LEVEL = 10


def start_run(
    graph: CompiledStateGraph, input: Any, config: Any, options: dict[str, Any], loop: Any = None, streams: bool = False
) -> Run:
    """A run that is ready for its first step, or one with a monitor, which `monitor.open()` makes ready."""
    run = Run(graph, loop is not None)
    run.input = input
    if loop:
        run.loop = loop
    parent = current_task.get()
    may_trace = LANGCHAIN_CONFIG in sys.modules or run.program.tracing_switched_on
    if config is None and graph.config is None and not may_trace and (parent is None or parent.run.unconfigured):
        run.unconfigured = True
        saver = inherit(run, parent)
    else:
        saver = layer("engine.core.configuring").configure(run, config)
        may_trace = may_trace or bool(run.config()["callbacks"])
    breakpoints = (graph.interrupt_before_nodes, graph.interrupt_after_nodes)
    watched = streams or breakpoints[0] or breakpoints[1] or graph.step_timeout
    if options or streams:
        if streams and options.get("stream_mode") is None and CONFIG_KEY_TASK in ((config or {}).get(CONF) or ()):
            options = {**options, "stream_mode": "values"}  # given a task's config, a graph streams as a node does
        breakpoints = layer("engine.core.options").apply_options(run, streams, **options)
        watched = watched or any(breakpoints)
        may_trace = may_trace or (run.stream is not None and not run.stream.modes.isdisjoint(("messages", "tools")))
    if may_trace:
        run.tracer = layer("engine.bridge.tracing").attach(run)
    is_plain_input = type(input) is dict or not (input is None or layer("engine.core.results").is_command(input))
    if watched or run.saver or run.outlets or run.tracer or run.channels or run.cache is not None or not is_plain_input:
        run.monitor = layer("engine.core.monitor").Monitor(run, saver, *breakpoints)
    else:
        run.ready = _START
    return run


def inherit(run: Run, parent: Task | None) -> Any:
    """Take what comes from the calling task, or from the graph if there is none. Returns the saver to use."""
    graph = run.graph
    if graph.cache is not None and run.program.has_cached_nodes:
        run.cache = graph.cache
    if parent is None:
        if graph.checkpointer is True:
            raise RuntimeError(
                "checkpointer=True cannot be used for root graphs. Pass a saver, such as InMemorySaver()."
            )
        run.store, run.saver = graph.store, graph.checkpointer or None
        return run.saver
    run.parent = parent
    # No call or jump lies between these two lines, so another thread cannot come between them.
    run.call_number = parent.children
    parent.children += 1
    above = parent.run
    run.depth = above.depth + 1
    # Python's own limit is shared with the nodes, and does not stop graphs that nest across threads or tasks.
    if run.depth * _FRAMES_PER_LEVEL > sys.getrecursionlimit():
        raise GraphRecursionError(
            f"Node {parent.node.name!r} calls a graph inside {above.depth} levels of subgraphs, which is the limit. "
            "If it has to go deeper, raise sys.setrecursionlimit(): the limit is a tenth of that."
        )
    run.controls, run.context, run.store = above.controls, above.context, above.store
    if above.child_outlets:
        run.outlets = run.child_outlets = above.child_outlets
        run.custom_outlet = above.custom_outlet
    if above.saver:
        run.saver, run.durability, run.answer_map, run.replay = (
            above.saver,
            above.durability,
            above.answer_map,
            above.replay,
        )
        run.resuming = above.resuming or parent.attempt > 1
    return None if graph.checkpointer is False else run.saver
