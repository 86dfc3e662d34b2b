"""`invoke` as a loop over `stream`."""

from __future__ import annotations

from typing import Any

from graphgen_runtime.engine.names import INTERRUPT

_INVOKE_DEFAULTS = {
    "context": None,
    "stream_mode": "values",
    "print_mode": (),
    **dict.fromkeys(("output_keys", "interrupt_before", "interrupt_after", "durability", "control")),
}


class Result:
    """What `invoke` returns, gathered from the chunks of the stream that stands in for it."""

    def __init__(self, output_channels: Any, options: dict[str, Any]) -> None:
        self.stream_options = given = {**_INVOKE_DEFAULTS, **options}
        self.is_typed = given.get("version") == "v2"
        self.chunks: list[Any] | None = None if given["stream_mode"] == "values" else []
        self.latest: Any = None
        self.interrupts: list[Any] = []
        if given["output_keys"] is None:
            given["output_keys"] = output_channels
        if not self.is_typed:
            given.pop("version", None)
            if self.chunks is None:
                given["stream_mode"] = ["updates", "values"]

    def add(self, chunk: Any) -> None:
        if self.chunks is not None:
            self.chunks.append(chunk)
        elif self.is_typed:
            self.latest = chunk["data"]
            self.interrupts += chunk.get("interrupts", ())
        elif chunk[-2] == "values":
            self.latest = chunk[-1]
        elif isinstance(chunk[-1], dict):
            self.interrupts += chunk[-1].get(INTERRUPT, ())

    def value(self) -> Any:
        if self.chunks is not None:
            return self.chunks
        if self.is_typed:
            from graphgen_runtime.values.control import GraphOutput

            return GraphOutput(self.latest, tuple(self.interrupts))
        if self.interrupts:
            return {**(self.latest if isinstance(self.latest, dict) else {}), INTERRUPT: self.interrupts}
        return self.latest
