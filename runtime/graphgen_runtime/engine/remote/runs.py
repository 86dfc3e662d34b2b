"""One streamed run on the server: what to ask for, and what becomes of each event. It does no I/O."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from graphgen_runtime.engine.names import CONF, CONFIG_KEY_TASK, INTERRUPT, NS_SEP
from graphgen_runtime.engine.remote.payloads import interrupts_of
from graphgen_runtime.errors import GraphInterrupt, ParentCommand
from graphgen_runtime.values.control import Command

_TOKENS = "messages-tuple"  # the server's name for the mode "messages"; its own "messages" is another format


class RemoteException(Exception):
    """The run failed on the server. The argument is the server's description of the error."""


class RemoteRun:
    def __init__(
        self, config: Mapping[str, Any] | None, stream_mode: str | Sequence[str] | None, subgraphs: bool, version: str
    ) -> None:
        configurable = (config or {}).get(CONF) or {}
        task, namespace = configurable.get(CONFIG_KEY_TASK), configurable.get("checkpoint_ns")
        self.caller = tuple(namespace.split(NS_SEP)) if namespace else ()
        self.outlets = task.run.settings.child_outlets if task else None  # of the streams around the calling node
        modes = stream_mode or "updates"
        self.is_labelled = not isinstance(modes, str)
        listed = [modes] if isinstance(modes, str) else modes
        self.wanted = ["messages" if mode == _TOKENS else mode for mode in listed]
        self.subgraphs, self.version = subgraphs, version

    def request(self, input: Any) -> dict[str, Any]:
        modes = dict.fromkeys((*self.wanted, *(self.outlets or ()), "updates"))  # pauses arrive as updates
        return {
            **({"input": None, "command": asdict(input)} if isinstance(input, Command) else {"input": input}),
            "stream_mode": [_TOKENS if mode == "messages" else mode for mode in modes if mode != "events"],
            "stream_subgraphs": self.subgraphs or self.outlets is not None,
            "if_not_exists": "create",
        }

    def take(self, event: Any) -> Iterator[Any]:
        """Pass an event to the streams above, raise what it reports, and yield it if the caller asked for its mode."""
        (mode, *path), data = event.event.split(NS_SEP), event.data
        if mode == "command" and data.get("graph") == Command.PARENT:
            raise ParentCommand(Command(**data))
        for put in (self.outlets or {}).get(mode, ()):
            put(((*self.caller, *path), mode, data))
        if mode == "updates" and self.caller and isinstance(data, dict) and INTERRUPT in data:
            raise GraphInterrupt(list(interrupts_of(data[INTERRUPT])))
        if mode == "error":
            raise RemoteException(data)
        if mode in self.wanted:
            yield self._chunk(event._replace(data=tuple(data)) if mode == "messages" else event, mode, tuple(path))

    def _chunk(self, event: Any, mode: str, path: tuple[str, ...]) -> Any:
        data = event.data
        if self.version == "v2":
            pauses = data.pop(INTERRUPT, ()) if mode == "values" and isinstance(data, dict) else ()
            return {"type": mode, "ns": self.caller + path, "data": data, "interrupts": interrupts_of(pauses)}
        if self.subgraphs:
            return (path, mode, data) if self.is_labelled else (path, data)
        return event if self.is_labelled else data
