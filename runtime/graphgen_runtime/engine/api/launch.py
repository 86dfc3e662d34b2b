"""Starting a run: its settings, from the call, the graph and the calling task, and the hooks that those ask for."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine import names
from graphgen_runtime.engine.core.config import LANGCHAIN_CONFIG, current_task, ensure_config, placed
from graphgen_runtime.engine.core.hooks import Hooks
from graphgen_runtime.engine.core.run import Run
from graphgen_runtime.engine.core.task import is_command
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_CHECKPOINTER, CONFIG_KEY_TASK, START
from graphgen_runtime.errors import GraphRecursionError
from graphgen_runtime.values.fields import is_model_class

if TYPE_CHECKING:
    from graphgen_runtime.engine.api.graph import Pregel
    from graphgen_runtime.engine.core.task import Task

_START = (START,)
_FRAMES_PER_LEVEL = 10
_CALLER = 4  # frames from `_apply_options` to the program's own line

# Every run asks whether anything may listen, so it looks into the dict itself: `os.environ.get` is 50 times as slow.
_ENVIRONMENT = os.environ._data  # type: ignore[attr-defined]
_SWITCHES = _SMITH, _SMITH_V2, _CHAIN, _CHAIN_V2 = [
    os.environ.encodekey(name)
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2")
]
_SWITCHED_ON = [(name, os.environ.encodevalue("true")) for name in _SWITCHES]
# No handler or tracer can be set up for all runs without one of these modules.
_LISTENERS = (LANGCHAIN_CONFIG, "langchain_core.callbacks.base", "langchain_core.globals", "langsmith.run_trees")


def start_run(
    graph: Pregel, input: Any, config: Any, options: dict[str, Any], loop: Any = None, streams: bool = False
) -> Run:
    """A run that is ready for its first step, or one with hooks, whose `open` makes it ready."""
    run = Run(graph.program, input, loop)
    settings, parent = run.settings, current_task.get()
    modules, env = sys.modules, _ENVIRONMENT
    may_trace = ("langchain_core" in modules or "langsmith" in modules) and not modules.keys().isdisjoint(_LISTENERS)
    if parent is None and (_SMITH in env or _SMITH_V2 in env or _CHAIN in env or _CHAIN_V2 in env):
        may_trace = may_trace or not env.items().isdisjoint(_SWITCHED_ON)
    if (
        config is None
        and graph.config is None
        and not may_trace
        and (not parent or parent.run.settings.is_unconfigured)
    ):
        settings.is_unconfigured = True
        _inherit(run, graph, parent)
        cache = graph.cache
    else:
        cache = _configure(run, graph, config).get(names.CONFIG_KEY_CACHE, graph.cache)
        may_trace = may_trace or bool(run.config()["callbacks"])
    is_plain_input = type(input) is dict or not (input is None or is_command(input))
    is_watched = streams or settings.saver or settings.child_outlets or run.channels or not is_plain_input
    has_breakpoints = graph.interrupt_before_nodes or graph.interrupt_after_nodes
    if is_watched or options or may_trace or has_breakpoints or cache is not None:
        run.hooks, inherited = Hooks(), settings.child_outlets
        if streams and options.get("stream_mode") is None and CONFIG_KEY_TASK in ((config or {}).get(CONF) or ()):
            options = {**options, "stream_mode": "values"}  # given a task's config, a graph streams as a node does
        _apply_options(run, graph, streams, **options)
        if _attach(run, graph, cache, inherited, may_trace) or is_watched:
            run.hooks.watch(run)
            return run
    run.ready = _START
    return run


def _inherit(run: Run, graph: Pregel, parent: Task | None) -> None:
    """Take what comes from the calling task, or from the graph if there is none."""
    settings = run.settings
    settings.checkpointer, settings.step_timeout = graph.checkpointer, graph.step_timeout
    if parent is None:
        if settings.checkpointer is True:
            raise RuntimeError(
                "checkpointer=True cannot be used for root graphs. Pass a saver, such as InMemorySaver()."
            )
        settings.store, settings.saver = graph.store, settings.checkpointer or None
        return
    settings.parent = parent
    # No call or jump lies between these two lines, so another thread cannot come between them.
    settings.call_number = parent.children
    parent.children += 1
    above = parent.run.settings
    settings.depth = above.depth + 1
    # Python's own limit is shared with the nodes, and does not stop graphs that nest across threads or tasks.
    if settings.depth * _FRAMES_PER_LEVEL > sys.getrecursionlimit():
        raise GraphRecursionError(
            f"Node {parent.node.name!r} calls a graph inside {above.depth} levels of subgraphs, which is the limit. "
            "If it has to go deeper, raise sys.setrecursionlimit(): the limit is a tenth of that."
        )
    settings.controls, settings.context, settings.store = above.controls, above.context, above.store
    if above.child_outlets:
        settings.child_outlets, settings.custom_outlet = above.child_outlets, above.custom_outlet
    if above.saver:
        settings.saver, settings.durability = above.saver, above.durability
        settings.answer_map, settings.replay = above.answer_map, above.replay
        run.is_resuming = parent.run.is_resuming or parent.attempt > 1


def _configure(run: Run, graph: Pregel, given: Any) -> dict[str, Any]:
    """Take the graph's config, the surrounding one and the call's. Returns their `configurable`."""
    settings, config = run.settings, ensure_config(graph.config, given)
    configurable = config[CONF]
    parent = configurable.get(CONFIG_KEY_TASK)
    # A host may supply the saver and the runtime itself, as LangGraph's server does.
    if parent is None and graph.checkpointer is True and configurable.get(CONFIG_KEY_CHECKPOINTER):
        graph = graph.copy({"checkpointer": None})
    _inherit(run, graph, parent)
    if CONFIG_KEY_CHECKPOINTER in configurable:
        settings.saver = configurable[CONFIG_KEY_CHECKPOINTER] or None
    if (runtime := configurable.get(names.CONFIG_KEY_RUNTIME)) is not None:
        settings.context, settings.store = runtime.context, runtime.store
        if parent is None and getattr(runtime, "control", None):
            settings.controls.append(runtime.control)
    if config["recursion_limit"] < 1:
        raise ValueError("recursion_limit must be at least 1")
    run.stop = settings.recursion_limit = config["recursion_limit"]
    settings.max_concurrency = config.get("max_concurrency") or None
    run.known_config = placed(config, settings)
    if names.CONFIG_KEY_EXECUTORS in configurable:
        from graphgen_runtime.engine.executors.dispatch import attach

        attach(run, configurable[names.CONFIG_KEY_EXECUTORS])
    return configurable


def _attach(run: Run, graph: Pregel, cache: Any, outlets: Any, may_trace: bool) -> bool:
    """Each hook's layer loads only when a run first needs it. Returns whether any has to see the steps."""
    hooks, settings = run.hooks, run.settings
    if outbox := hooks.outbox:
        outlets = outbox.outlets(outlets or {})
        may_trace = may_trace or not outbox.modes.isdisjoint(("messages", "tools"))
        if outbox.subgraphs:
            settings.child_outlets = outlets
        if "custom" in outbox.modes:
            settings.custom_outlet = outbox.put
    if may_trace:
        import graphgen_runtime.engine.bridge.tracing as tracing

        tracing.attach(run, graph.get_name(), is_switched_on=not _ENVIRONMENT.items().isdisjoint(_SWITCHED_ON))
    if outlets:
        import graphgen_runtime.engine.core.stream as stream

        hooks.emitter = stream.Emitter(run, outlets)
    if settings.saver and settings.checkpointer is not False:
        import graphgen_runtime.engine.durable.session as session

        hooks.saver = session.Session(run, graph)
    if cache is not None:
        import graphgen_runtime.engine.durable.caching as caching

        caching.attach(run, graph, cache)
    return bool(hooks.tracer or hooks.cache or hooks.pause_before or hooks.pause_after)


def _apply_options(
    run: Run,
    graph: Pregel,
    streams: bool,
    /,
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
) -> None:
    """The keyword arguments of `invoke` and `stream`."""
    settings, hooks, program = run.settings, run.hooks, run.program
    for name in unknown:
        warnings.warn(f"A run has no argument {name!r}, so it has no effect. Remove it.", stacklevel=_CALLER)
    if isinstance(context, dict) and graph.context_schema and is_model_class(graph.context_schema):
        context = graph.context_schema(**context)
    if context:
        settings.context = context
    if control is not None:
        settings.controls = [control]
    if durability is not None or checkpoint_during is not None:
        _set_durability(run, durability, checkpoint_during)
    if output_keys is not None:
        _set_output_keys(run, output_keys)
    elif streams:
        settings.output_keys, settings.output_set = program.stream_channels, program.stream_set
    if streams:
        import graphgen_runtime.engine.core.stream as stream

        printed = ("updates", "values") if debug or graph.debug else print_mode
        wanted = graph.stream_mode if stream_mode is None else stream_mode
        hooks.outbox = stream.Outbox(program, wanted, printed, subgraphs, version)
    hooks.pause_before = interrupt_before or graph.interrupt_before_nodes
    hooks.pause_after = interrupt_after or graph.interrupt_after_nodes


def _set_durability(run: Run, durability: str | None, checkpoint_during: bool | None) -> None:
    if checkpoint_during is not None:
        from graphgen_runtime.engine.deprecation import warn_replaced

        warn_replaced("checkpoint_during", "durability", stacklevel=_CALLER + 2)
        if durability is not None:
            raise ValueError("Cannot use both `checkpoint_during` and `durability`. Keep `durability`.")
        durability = "async" if checkpoint_during else "exit"
    if durability not in ("sync", "async", "exit"):
        raise ValueError(f'durability must be "sync", "async" or "exit", not {durability!r}')
    if run.settings.saver is None or run.settings.checkpointer is False:
        warnings.warn("`durability` has no effect when no checkpointer is present.", stacklevel=_CALLER + 1)
    run.settings.durability = durability


def _set_output_keys(run: Run, keys: str | Sequence[str]) -> None:
    listed = [keys] if isinstance(keys, str) else list(keys)
    for key in listed:
        if key not in run.program.fields:
            raise ValueError(f"Key {key} not in channels")
    run.settings.output_keys, run.settings.output_set = keys if isinstance(keys, str) else listed, frozenset(listed)
