"""The transformers that come with LangGraph."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from typing import Any, ClassVar, Literal

from graphgen_runtime.engine.names import NS_END
from graphgen_runtime.errors import GraphDrained, GraphInterrupt
from graphgen_runtime.stream._mux import StreamMux
from graphgen_runtime.stream._types import ProtocolEvent, StreamTransformer
from graphgen_runtime.stream.run_stream import AsyncSubgraphRunStream, SubgraphRunStream
from graphgen_runtime.stream.stream_channel import StreamChannel

Namespace = tuple[str, ...]
SubgraphStatus = Literal["started", "completed", "failed", "interrupted", "drained"]
LifecyclePayload = dict[str, Any]
Ending = tuple[Namespace, SubgraphStatus, str | None]  # a child graph, its status and its error


class _ModeTransformer(StreamTransformer):
    """Projects one stream mode of its own graph, under the mode's name."""

    _native = True
    mode: ClassVar[str]

    def __init_subclass__(cls, mode: str | None = None) -> None:
        if mode is not None:
            cls.mode, cls.required_stream_modes = mode, (mode,)

    def __init__(self, scope: Namespace = ()) -> None:
        super().__init__(scope)
        self._log: StreamChannel[Any] = StreamChannel()

    def init(self) -> dict[str, Any]:
        return {self.mode: self._log}

    def process(self, event: ProtocolEvent) -> bool:
        if event["method"] == self.mode and tuple(event["params"]["namespace"]) == self.scope:
            self._project(event["params"]["data"])
        return True

    def _project(self, data: Any) -> None:
        self._log.push(data)


class ValuesTransformer(_ModeTransformer, mode="values"):
    pass


class UpdatesTransformer(_ModeTransformer, mode="updates"):
    pass


class CustomTransformer(_ModeTransformer, mode="custom"):
    pass


class TasksTransformer(_ModeTransformer, mode="tasks"):
    pass


class CheckpointsTransformer(_ModeTransformer, mode="checkpoints"):
    pass


class DebugTransformer(_ModeTransformer, mode="debug"):
    pass


class MessagesTransformer(_ModeTransformer, mode="messages"):
    """Projects each reply as one of langchain-core's `ChatModelStream` objects."""

    def __init__(self, scope: Namespace = ()) -> None:
        super().__init__(scope)
        self._open: dict[str, Any] = {}  # by the model's run id

    def _on_register(self, mux: StreamMux) -> None:
        self._mux = mux

    def _project(self, data: Any) -> None:
        from langchain_core.language_models._compat_bridge import message_to_events

        payload, metadata = data
        if isinstance(payload, dict):
            run_id = metadata["run_id"]
            if payload["event"] == "message-start" and payload.get("role") != "tool":
                self._open[run_id] = self._start(metadata, payload.get("message_id"))
            if run_id in self._open:
                self._open[run_id].dispatch(payload)
            if payload["event"] == "message-finish":
                self._open.pop(run_id, None)
        elif payload.type == "ai" or payload.type == "chat" and payload.role == "assistant":
            stream = self._start(metadata, payload.id)
            for event in message_to_events(payload, message_id=payload.id):
                stream.dispatch(event)

    def _start(self, metadata: dict[str, Any], message_id: str | None) -> Any:
        from langchain_core.language_models.chat_model_stream import AsyncChatModelStream, ChatModelStream

        kind = AsyncChatModelStream if self._mux.is_async else ChatModelStream
        stream: Any = kind(namespace=[], node=metadata.get("langgraph_node"), message_id=message_id)
        follow: Callable[[Any], None] = stream.set_arequest_more if self._mux.is_async else stream.set_request_more
        follow(self._mux.pump)
        self._log.push(stream)
        return stream

    def fail(self, err: BaseException) -> None:
        for stream in self._open.values():
            stream.fail(err)


class _TasksLifecycleBase(StreamTransformer):
    """Tells from the `tasks` stream when child graphs start and end. langchain subclasses it, by these names."""

    required_stream_modes = ("tasks",)

    def __init__(self, scope: Namespace = ()) -> None:
        super().__init__(scope)
        self._lc_by_ns: dict[Namespace, str | None] = {}  # each graph that was seen, and its agent's name
        self._seen: set[Namespace] = set()  # those that were reported
        self._pending_cause: dict[str, str] | None = None
        self._running: dict[Namespace, str] = {}  # child graphs, and the task that called each
        self._tool_calls: dict[str, str] = {}  # by the id of the task that makes the call

    def _should_track(self, ns: Namespace) -> bool:
        raise NotImplementedError

    def _on_started(self, ns: Namespace, graph_name: str | None, trigger_call_id: str | None) -> None:
        raise NotImplementedError

    def _on_terminal(self, ns: Namespace, status: SubgraphStatus, error: str | None) -> None:
        raise NotImplementedError

    def process(self, event: ProtocolEvent) -> bool:
        if event["method"] != "tasks":
            return True
        ns, task = tuple(event["params"]["namespace"]), event["params"]["data"]
        if "result" in task:
            for ending in self._pop_terminal_transitions(ns, task):
                self._on_terminal(*ending)
        else:
            self._record_identity(ns, task)
            self._record_pending_tool_calls(task)
            self._handle_task_start(ns, task)
        return False

    def _record_identity(self, ns: Namespace, task: dict[str, Any]) -> None:
        self._lc_by_ns.setdefault(ns, (task.get("metadata") or {}).get("lc_agent_name"))

    def _record_pending_tool_calls(self, task: dict[str, Any]) -> None:
        given = task.get("input")
        calls = [given.get("tool_call")] if isinstance(given, dict) else given if isinstance(given, list) else []
        if ids := [call["id"] for call in calls if isinstance(call, dict) and isinstance(call.get("id"), str)]:
            self._tool_calls[task["id"]] = ids[0]

    def _handle_task_start(self, ns: Namespace, task: dict[str, Any]) -> None:
        if ns not in self._seen and self._should_track(ns):
            self._seen.add(ns)
            agent = self._lc_by_ns.get(ns)
            node, _, caller = ns[-1].partition(NS_END)
            tool_call = agent is not None and self._tool_calls.get(caller)
            self._pending_cause = {"type": "toolCall", "tool_call_id": tool_call} if tool_call else None
            self._on_started(ns, node if agent is None else agent, caller or None)
            if caller:
                self._running[ns] = caller

    def _pop_terminal_transitions(self, ns: Namespace, task: dict[str, Any]) -> list[Ending]:
        """The children that have ended with this task."""
        error = None if task.get("interrupts") or not task.get("error") else str(task["error"])
        status: SubgraphStatus = "interrupted" if task.get("interrupts") else "completed" if error is None else "failed"
        ended = [child for child, caller in self._running.items() if caller == task["id"] and child[:-1] == ns]
        for child in ended:
            del self._running[child]
        return [(child, status, error) for child in ended]

    def _end_all(self, status: SubgraphStatus, error: str | None = None) -> None:
        running, self._running = self._running, {}
        for ns in running:
            self._on_terminal(ns, status, error)

    def finalize(self) -> None:
        self._end_all("completed")

    def fail(self, err: BaseException) -> None:
        if isinstance(err, (GraphDrained, GraphInterrupt)):
            self._end_all("drained" if isinstance(err, GraphDrained) else "interrupted")
        else:
            self._end_all("failed", str(err))


class LifecycleTransformer(_TasksLifecycleBase):
    """Projects the start and end of each child graph, at any depth."""

    _native = True

    def init(self) -> dict[str, Any]:
        self._channel: StreamChannel[LifecyclePayload] = StreamChannel("lifecycle")
        return {"lifecycle": self._channel}

    def _should_track(self, ns: Namespace) -> bool:
        return len(ns) > len(self.scope) and ns[: len(self.scope)] == self.scope

    def _on_started(self, ns: Namespace, graph_name: str | None, trigger_call_id: str | None) -> None:
        if trigger_call_id is not None:
            self._report(
                "started", ns, graph_name=graph_name, trigger_call_id=trigger_call_id, cause=self._pending_cause
            )

    def _on_terminal(self, ns: Namespace, status: SubgraphStatus, error: str | None) -> None:
        self._report(status, ns, error=error)

    def _report(self, status: SubgraphStatus, ns: Namespace, **details: Any) -> None:
        known = {key: value for key, value in details.items() if value is not None}
        self._channel.push({"event": status, "namespace": list(ns), **known})


class SubgraphTransformer(_TasksLifecycleBase):
    """Projects each call of a direct child graph as a run with projections of its own."""

    _native = True
    supports_sync = True

    def init(self) -> dict[str, Any]:
        self._log: StreamChannel[Any] = StreamChannel()
        self._ended: list[SubgraphRunStream | AsyncSubgraphRunStream] = []  # whose transformers have yet to be told
        self._children: dict[Namespace, SubgraphRunStream | AsyncSubgraphRunStream] = {}
        return {"subgraphs": self._log}

    def _on_register(self, mux: StreamMux) -> None:
        self._mux = mux

    def _should_track(self, ns: Namespace) -> bool:
        return bool(ns) and ns[:-1] == self.scope

    def _on_started(self, ns: Namespace, graph_name: str | None, trigger_call_id: str | None) -> None:
        kind = AsyncSubgraphRunStream if self._mux.is_async else SubgraphRunStream
        child = kind(self._mux._make_child(ns), path=ns, graph_name=graph_name, trigger_call_id=trigger_call_id)
        self._children[ns] = child
        self._log.push(child)

    def _on_terminal(self, ns: Namespace, status: SubgraphStatus, error: str | None) -> None:
        child = self._children.pop(ns)
        child.status, child.error = status, error
        self._ended.append(child)

    def _end_all(self, status: SubgraphStatus, error: str | None = None) -> None:
        for ns in list(self._children):  # with those whose namespace names no task, under checkpointer=True
            self._on_terminal(ns, status, error)

    def _take_ended(self, err: BaseException | None) -> Iterator[tuple[StreamMux, BaseException | None]]:
        """Last first, each with what its readers have to raise. One that its reader has abandoned is left out."""
        while self._ended:
            if not (child := self._ended.pop())._over:
                yield child._mux, err or (RuntimeError(child.error) if child.status == "failed" else None)

    def _tell_ended(self, err: BaseException | None = None) -> None:
        with ExitStack() as last_first:
            for mux, failure in self._take_ended(err):
                last_first.callback(mux.close if failure is None else partial(mux.fail, failure))

    async def _atell_ended(self, err: BaseException | None = None) -> None:
        async with AsyncExitStack() as last_first:
            for mux, failure in self._take_ended(err):
                last_first.push_async_callback(mux.aclose if failure is None else partial(mux.afail, failure))

    def _child_for(self, event: ProtocolEvent) -> StreamMux | None:
        child = self._children.get(tuple(event["params"]["namespace"][: len(self.scope) + 1]))
        if child is None or child._over:
            return None
        child._observe_event(event)
        return child._mux

    def process(self, event: ProtocolEvent) -> bool:
        keep = super().process(event)
        if self._ended:
            self._tell_ended()
        if child := self._child_for(event):
            child.push(event)
        return keep

    async def aprocess(self, event: ProtocolEvent) -> bool:
        keep = super().process(event)
        if self._ended:
            await self._atell_ended()
        if child := self._child_for(event):
            await child.apush(event)
        return keep

    def finalize(self) -> None:
        super().finalize()
        self._tell_ended()

    async def afinalize(self) -> None:
        super().finalize()
        await self._atell_ended()

    def fail(self, err: BaseException) -> None:
        super().fail(err)
        self._tell_ended(err)

    async def afail(self, err: BaseException) -> None:
        super().fail(err)
        await self._atell_ended(err)
