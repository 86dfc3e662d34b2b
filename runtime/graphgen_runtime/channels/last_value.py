from collections.abc import Sequence
from typing import Any, Self

from graphgen_runtime.channels.base import ValueChannel
from graphgen_runtime.engine.core.schemas import Field
from graphgen_runtime.engine.core.shape import VALUE
from graphgen_runtime.engine.core.updates import conflict
from graphgen_runtime.engine.names import MISSING


class LastValue(ValueChannel):
    """Holds the last write, and takes one a step. A key that names no channel behaves like this."""

    is_compiled_in = True

    def update(self, values: Sequence[Any]) -> bool:
        if len(values) > 1:
            raise conflict(self.key)
        if values:
            self.value = values[0]
        return bool(values)

    def as_field(self, key: str, annotation: Any) -> Field:
        return Field(VALUE, annotation) if type(self) is LastValue else super().as_field(key, annotation)


class LastValueAfterFinish(ValueChannel):
    """Shows its last write only once a step has triggered no node."""

    finished = False

    def update(self, values: Sequence[Any]) -> bool:
        if values:
            self.value, self.finished = values[-1], False
        return bool(values)

    def finish(self) -> bool:
        changed = not self.finished and self.value is not MISSING
        self.finished |= changed
        return changed

    def consume(self) -> bool:
        changed = self.finished
        if changed:
            self.value, self.finished = MISSING, False
        return changed

    def is_available(self) -> bool:
        return self.finished

    def checkpoint(self) -> Any:
        return MISSING if self.value is MISSING else (self.value, self.finished)

    def from_checkpoint(self, checkpoint: Any) -> Self:
        restored = self.copy()
        restored.value, restored.finished = (MISSING, False) if checkpoint is MISSING else checkpoint
        return restored
