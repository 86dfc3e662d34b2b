from collections.abc import Sequence
from typing import Any, Self

from graphgen_runtime.channels.base import ValueChannel
from graphgen_runtime.engine.names import MISSING
from graphgen_runtime.errors import InvalidUpdateError


class NamedBarrierValue(ValueChannel):
    """Has the value None once each of `names` has been written to it."""

    settings = ("names",)

    def __init__(self, typ: Any, names: set[Any]) -> None:
        super().__init__(typ)
        self.names = names
        self.value = set()

    @property
    def seen(self) -> set[Any]:
        return self.value

    def update(self, values: Sequence[Any]) -> bool:
        for value in values:
            if value not in self.names:
                raise InvalidUpdateError(f"At key '{self.key}': Value {value} not in {self.names}")
        before, self.value = self.value, {*self.value, *values}
        return self.value != before

    def is_available(self) -> bool:
        return self.value == self.names

    def get(self) -> None:
        super().get()

    def consume(self) -> bool:
        changed = self.is_available()
        if changed:
            vars(self).update(vars(self.from_checkpoint(MISSING)))
        return changed

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return super().from_checkpoint(set() if checkpoint is MISSING else checkpoint)


class NamedBarrierValueAfterFinish(NamedBarrierValue):
    """Also waits for a step that triggers no node."""

    finished = False

    def finish(self) -> bool:
        changed = not self.finished and self.value == self.names
        self.finished |= changed
        return changed

    def is_available(self) -> bool:
        return self.finished

    def checkpoint(self) -> Any:
        return self.value, self.finished

    def from_checkpoint(self, checkpoint: Any) -> Self:
        seen, finished = (MISSING, False) if checkpoint is MISSING else checkpoint
        restored = super().from_checkpoint(seen)
        restored.finished = finished
        return restored
