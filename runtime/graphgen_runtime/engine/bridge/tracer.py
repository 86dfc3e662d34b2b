"""The run tree that callback handlers see on LangGraph: the graph, its tasks, and their Runnables and routers."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers._streaming import _StreamingCallbackHandler
from langchain_core.tracers.base import BaseTracer

from graphgen_runtime.callbacks import GraphCallbacks, GraphInterruptEvent, GraphLifecycleStatus, GraphResumeEvent
from graphgen_runtime.engine.bridge import MESSAGE_EVENTS, ambient
from graphgen_runtime.engine.bridge.configs import manager_for
from graphgen_runtime.engine.bridge.messages import MessagesHandler, StreamHandler
from graphgen_runtime.engine.bridge.spans import Span
from graphgen_runtime.engine.bridge.steps import steps_of
from graphgen_runtime.engine.logs import ERROR, log
from graphgen_runtime.engine.names import CONF, NS_SEP, new_checkpoint_id
from graphgen_runtime.errors import GraphInterrupt

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.stream import Outbox
    from graphgen_runtime.engine.core.task import Task


def watch(run: Run, name: str) -> None:
    hooks = run.hooks
    hooks.enter = ambient.enter
    manager = manager_for(run.config(), run.settings.loop is not None)
    if "ls_integration" not in manager.metadata:
        manager.metadata["ls_integration"] = manager.inheritable_metadata["ls_integration"] = "langgraph"
    if hooks.outbox:
        manager.inheritable_handlers = _with_stream_handlers(run, hooks.outbox, manager.inheritable_handlers)
    if manager.handlers or manager.inheritable_handlers:
        hooks.tracer = tracer = Tracer(run, manager, name)
        hooks.callbacks_for = tracer.callbacks_for
    else:
        hooks.callbacks_for = partial(_unwatched_callbacks, manager)


def _with_stream_handlers(run: Run, outbox: Outbox, handlers: list[Any]) -> list[Any]:
    """The handlers that the run's tasks inherit, with those that feed its stream."""
    arguments = outbox.put, outbox.subgraphs, _path(run)
    if "messages" in outbox.modes:
        if outbox.version == "v2" and run.config()[CONF].get(MESSAGE_EVENTS):
            from graphgen_runtime.engine.bridge.v3_handlers import MessageEventsHandler

            handlers = [*handlers, MessageEventsHandler(*arguments)]
        else:
            # An outer v3 stream would make the models give events, where this reader wants tokens.
            handlers = [*(h for h in handlers if not getattr(h, "gives_events", False)), MessagesHandler(*arguments)]
    if "tools" in outbox.modes:
        from graphgen_runtime.engine.bridge.v3_handlers import ToolsHandler

        handlers = [*handlers, ToolsHandler(*arguments)]
    return handlers


def _unwatched_callbacks(of_run: Any, task: Task) -> Any:
    """Nothing listens. A node must still seem to be a run, or `dispatch_custom_event` raises."""
    manager = of_run.copy()
    manager.parent_run_id = UUID(task.id())
    manager.tags = [*manager.inheritable_tags, "seq:step:1"]
    return _with_progress(task, manager)


class Tracer:
    def __init__(self, run: Run, manager: Any, name: str) -> None:
        config = run.config()
        self.span = Span(manager, run.input, config.get("run_name", name), config.get("run_id"))
        # These are the handlers of `astream_events` and `astream_log`, which want each Runnable's chunks.
        self.taps = [
            handler
            for handler in (manager.handlers if run.settings.loop else ())
            if isinstance(handler, _StreamingCallbackHandler) and not isinstance(handler, StreamHandler)
        ]

    async def start(self) -> None:
        await self.span.__aenter__()

    async def resumed(self, run: Run) -> None:
        await self._announce(run, GraphCallbacks.on_resume, partial(GraphResumeEvent, status="pending"))

    async def paused(self, run: Run) -> None:
        event = partial(GraphInterruptEvent, status=_kind_of_pause(run), interrupts=tuple(run.interrupts))
        await self._announce(run, GraphCallbacks.on_interrupt, event)

    async def _announce(self, run: Run, method: Callable[..., Any], event: Callable[..., Any]) -> None:
        callbacks = GraphCallbacks(run.config(), self.span.started.run_id, self.span.manager.is_async)
        if callbacks.handlers:
            session: Any = run.hooks.saver
            # As on LangGraph, a run that saves nothing still names a checkpoint.
            checkpoint_id = session.ledger.id if session else new_checkpoint_id(run.step)
            told = method(callbacks, event(callbacks.run_id, checkpoint_id=checkpoint_id, checkpoint_ns=_path(run)))
            if callbacks.is_async:
                await told

    async def end(self, output: Any, error: BaseException | None) -> None:
        if hasattr(self.span, "started"):  # unless a handler raised at the start
            self.span.output = output
            await self.span.end(error)

    def callbacks_for(self, task: Task) -> Any:
        return _with_progress(task, self.span.started.get_child(f"graph:step:{task.step}"))

    async def attempt(self, task: Task) -> None:
        steps, config = steps_of(task), task.config()
        manager = manager_for(config, task.run.settings.loop is not None)
        if policy := task.node.options.trace_policy:
            manager.handlers = [_Processed(each, policy) if _records(each) else each for each in manager.handlers]
        async with Span(manager, steps.shown_input(task), task.node.name) as span:
            span.output = await self._call_node(steps.chain_for(task), span, config)
            for number, router, state, follow in await steps.write(task, span.output):
                inner = span.child_config(config, f"seq:step:{number}")
                follow(
                    await span.call(inner, partial(router.ainvoke if manager.is_async else router.invoke, state, inner))
                )
            if self.taps:
                chunks = _only(span.output)
                for handler in self.taps:
                    chunks = handler.tap_output_aiter(span.started.run_id, chunks)
                await _gathered(chunks)

    async def _call_node(self, steps: list[Any], span: Span, config: Any) -> Any:
        chain = [(step, span.child_config(config, f"seq:step:{n}")) for n, step in enumerate(steps, 1)]
        if self.taps and chain:
            return await span.call(chain[0][1], partial(_stream_through, chain, span.input))
        value = span.input
        for step, inner in chain:
            value = await span.call(
                inner, partial(step.ainvoke if span.manager.is_async else step.invoke, value, inner)
            )
        return value


def _path(run: Run) -> tuple[str, ...]:
    namespace = run.namespace()
    return tuple(namespace.split(NS_SEP)) if namespace else ()


def _kind_of_pause(run: Run) -> GraphLifecycleStatus:
    if run.interrupts or any(isinstance(task.error, GraphInterrupt) for task in run.tasks):
        return "pending"  # it came from inside a task, which may have met a subgraph's breakpoint
    return "interrupt_before" if run.tasks else "interrupt_after"


async def _stream_through(chain: list[tuple[Any, Any]], input: Any) -> Any:
    (first, config), *others = chain
    chunks = first.astream(input, config)
    for step, config in others:
        chunks = step.atransform(chunks, config)
    return await _gathered(chunks, are_whole=getattr(type(chain[-1][0]), "is_compiled_graph", False))


async def _only(chunk: Any) -> AsyncIterator[Any]:
    yield chunk


async def _gathered(chunks: AsyncIterator[Any], are_whole: bool = False) -> Any:
    """The sum of the chunks, or the last one if they cannot be added or each is a whole state."""
    total = None
    async for chunk in chunks:
        try:
            total = chunk if total is None or are_whole else total + chunk
        except TypeError:
            total = chunk
    return total


def _with_progress(task: Task, manager: Any) -> Any:
    if task.clock and task.clock.is_automatic:
        manager.add_handler(_Progress(task.clock.touch))
    return manager


class _Progress(BaseCallbackHandler):
    """Resets a node's idle timeout at every event under it."""

    run_inline = True

    def __init__(self, touch: Callable[[], None]) -> None:
        events = (name for name in dir(BaseCallbackHandler) if name.startswith("on_"))
        vars(self).update(dict.fromkeys(events, lambda *_, **__: touch()))


def _records(handler: Any) -> bool:
    return isinstance(handler, BaseTracer) and _StreamingCallbackHandler not in type(handler).__mro__


class _Processed:
    """A tracer that sees one node's input and output through the node's `TracePolicy`."""

    def __init__(self, tracer: Any, policy: Any) -> None:
        self.tracer = tracer
        self.policy = policy

    def __getattr__(self, name: str) -> Any:
        return getattr(self.tracer, name)

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> Any:
        return self.tracer.on_chain_start(serialized, _process(self.policy.process_inputs, inputs), **run)

    def on_chain_end(self, outputs: Any, **run: Any) -> Any:
        return self.tracer.on_chain_end(_process(self.policy.process_outputs, outputs), **run)


def _process(processor: Callable[[Any], Any] | None, value: Any) -> Any:
    try:
        return processor(value) if processor else value
    except Exception as error:
        log("langgraph", ERROR, "A TracePolicy raised, so the trace holds the whole value", error=error)
        return value
