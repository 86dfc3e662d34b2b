"""What a transformer is, and the events that it reads."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NoReturn, NotRequired, TypedDict

from graphgen_runtime.engine.unsupported import UnsupportedError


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
        raise NotImplementedError(f"{type(self).__name__} must define process()")

    def finalize(self) -> None:  # noqa: B027
        """The run has ended."""

    def fail(self, err: BaseException) -> None:  # noqa: B027
        """The run has failed."""

    def _on_register(self, mux: Any) -> None:  # noqa: B027
        """The transformer was added to a `StreamMux`."""

    def schedule(self, coro: Any, **options: Any) -> NoReturn:
        coro.close()
        refuse_async(self)


def refuse_async(transformer: StreamTransformer) -> NoReturn:
    raise UnsupportedError(
        f"stream transformers that await, such as {type(transformer).__name__}",
        "Do the work in process(), or in the code that reads the projection.",
    )
