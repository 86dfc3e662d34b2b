"""`Stream`: the chunks that one `stream` call has yet to yield, and the form in which it yields them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.names import INTERRUPT, START
from graphgen_runtime.values.fields import is_model_class

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run

Item = tuple[tuple[str, ...], str, Any]  # namespace, mode, payload
Outlets = dict[str, tuple[Callable[[Item], None], ...]]

_MODES = frozenset({"values", "updates", "custom", "tasks", "debug", "checkpoints", "messages", "tools"})


class Stream:
    wake: Callable[[], Any] | None = None  # set while the consumer waits on running tasks

    def __init__(
        self, run: Run, wanted: str | Sequence[str], printed: str | Sequence[str], subgraphs: bool, version: str
    ) -> None:
        self.items: deque[Item] = deque()
        self.wanted = {wanted} if isinstance(wanted, str) else set(wanted)
        self.printed = {printed} if isinstance(printed, str) else set(printed)
        self.modes = self.wanted | self.printed
        self.labelled, self.subgraphs, self.version = isinstance(wanted, list), subgraphs, version
        self.is_bare = not (self.labelled or subgraphs or self.printed or version == "v2")
        self.program = run.program
        # Chunks of these kinds come while a lone task is still running, so the caller must stay free to yield them.
        self.is_live = subgraphs or not self.modes.isdisjoint(("custom", "messages", "tools"))
        if not _MODES.issuperset(self.modes):
            import warnings

            unknown, known = sorted(self.modes - _MODES), ", ".join(sorted(_MODES))
            warnings.warn(
                f"The stream modes {unknown} do not exist and give nothing. Choose from: {known}.", stacklevel=6
            )
        inherited = run.outlets or {}
        run.outlets = inherited | {mode: (self.put, *inherited.get(mode, ())) for mode in self.modes}
        if subgraphs:
            run.child_outlets = run.outlets
        if "custom" in self.modes:
            run.custom_outlet = self.put

    def put(self, item: Item) -> None:
        """Safe to call from any thread."""
        self.items.append(item)
        if wake := self.wake:
            wake()

    def drain(self) -> Iterator[Any]:
        items = self.items
        while items:
            namespace, mode, payload = items.popleft()
            if self.is_bare:
                yield payload
                continue
            if mode in self.printed:
                where = f" \x1b[1;33m[graph={namespace}]\x1b[0m" if self.subgraphs and namespace else ""
                print(f"\x1b[1m[{mode}]\x1b[0m{where} {payload!r}")
            if mode not in self.wanted:
                continue
            if self.version == "v2":
                yield self._typed_part(namespace, mode, payload)
            elif self.subgraphs:
                yield (namespace, mode, payload) if self.labelled else (namespace, payload)
            else:
                yield (mode, payload) if self.labelled else payload

    def _typed_part(self, namespace: tuple[str, ...], mode: str, payload: Any) -> dict[str, Any]:
        part = {"type": mode, "ns": namespace, "data": payload}
        if mode == "values":
            part["interrupts"] = ()
            if isinstance(payload, dict):
                part["interrupts"] = payload.pop(INTERRUPT, ())
                if is_model_class(self.program.output_schema):
                    part["data"] = self.program.output_schema(**payload)
        elif mode in ("checkpoints", "debug") and is_model_class(self.program.state_schema):
            checkpoint = payload["payload"] if mode == "debug" else payload
            if isinstance(checkpoint.get("values"), dict) and START not in checkpoint["next"]:
                checkpoint["values"] = self.program.state_schema(**checkpoint["values"])
        return part


def fold_chunks(chunks: list[Any], version: str) -> Any:
    """The result of `invoke`, from the chunks of the stream that stood in for it."""
    if version == "v2":
        from graphgen_runtime.values.control import GraphOutput

        return GraphOutput(
            chunks[-1]["data"] if chunks else None, tuple(i for part in chunks for i in part["interrupts"])
        )
    latest, interrupts = None, []
    for *_, mode, payload in chunks:
        if mode == "values":
            latest = payload
        else:
            interrupts += payload.get(INTERRUPT, ())
    if interrupts:
        return {**(latest if isinstance(latest, dict) else {}), INTERRUPT: interrupts}
    return latest
