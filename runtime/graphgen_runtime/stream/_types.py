"""What a transformer is, and the events that it reads."""

from __future__ import annotations

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from typing import Any, ClassVar, Literal, NotRequired, TypedDict

from graphgen_runtime.engine.logs import ERROR, log


class ProtocolEvent(TypedDict):
    type: str
    method: str  # a stream mode, or a named channel
    params: dict[str, Any]  # namespace, timestamp and data; interrupts too, for `values`
    seq: NotRequired[int]


def make_event(method: str, namespace: tuple[str, ...], data: Any, **more: Any) -> ProtocolEvent:
    params = {"namespace": list(namespace), "timestamp": int(time.time() * 1000), "data": data, **more}
    return {"type": "event", "method": method, "params": params}


class StreamTransformer(ABC):
    """One is made for each run, and for each subgraph in it, with that graph's namespace as its `scope`."""

    required_stream_modes: ClassVar[tuple[str, ...]] = ()
    before_builtins: ClassVar[bool] = False
    requires_async: ClassVar[bool] = False
    supports_sync: ClassVar[bool] = False
    _native: ClassVar[bool] = False  # its projections are also attributes of the run

    def __init__(self, scope: tuple[str, ...] = ()) -> None:
        self.scope = scope

    @abstractmethod
    def init(self) -> dict[str, Any]:
        """The projections, by name."""

    def process(self, event: ProtocolEvent) -> bool:
        """Take an event. False keeps it out of the run's own list of events."""
        raise NotImplementedError(f"{type(self).__name__} must define process() or aprocess()")

    def finalize(self) -> None:  # noqa: B027
        """The run has ended."""

    def fail(self, err: BaseException) -> None:  # noqa: B027
        """The run has failed."""

    # An async run calls these three instead. It waits for each, so later transformers see what they changed.

    async def aprocess(self, event: ProtocolEvent) -> bool:
        return self.process(event)

    async def afinalize(self) -> None:
        self.finalize()

    async def afail(self, err: BaseException) -> None:
        self.fail(err)

    def _on_register(self, mux: Any) -> None:  # noqa: B027
        """The transformer was added to a `StreamMux`."""

    def schedule(
        self, coro: Coroutine[Any, Any, Any], *, on_error: Literal["log", "raise"] = "log"
    ) -> asyncio.Task[Any]:
        """Run a coroutine beside the stream. The run's end waits for it, and the run's failure cancels it."""
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            coro.close()
            raise RuntimeError(
                f"{type(self).__name__}.schedule() requires a running event loop. Use astream_events()."
            ) from None
        task = loop.create_task(_logging_errors(coro) if on_error == "log" else coro)
        task.add_done_callback(lambda _: coro.close())  # a task that is cancelled at once never starts it
        scheduled = vars(self).setdefault("_stream_scheduled_tasks", set())  # a subclass need not call __init__
        scheduled.add(task)
        task.add_done_callback(scheduled.discard)
        return task


async def _logging_errors(coro: Coroutine[Any, Any, Any]) -> Any:
    try:
        return await coro
    except Exception as error:
        log("langgraph.stream._types", ERROR, "A task that a stream transformer scheduled has failed", error=error)


def transformer_requires_async(transformer: StreamTransformer) -> bool:
    kind, methods = type(transformer), ("aprocess", "afinalize", "afail")
    awaits = any(getattr(kind, name) is not getattr(StreamTransformer, name) for name in methods)
    return transformer.requires_async or awaits and not transformer.supports_sync
