from collections.abc import Sequence
from types import GenericAlias
from typing import Any, Self

from graphgen_runtime.channels.base import ValueChannel
from graphgen_runtime.engine.names import MISSING


class Topic(ValueChannel):
    """Lists the last step's writes, or with `accumulate` all of them. A list that is written adds its items."""

    settings = ("accumulate",)

    def __init__(self, typ: Any, accumulate: bool = False) -> None:
        super().__init__(typ)
        self.accumulate = accumulate
        self.value = []

    @property
    def ValueType(self) -> Any:
        return GenericAlias(Sequence, self.typ)

    @property
    def values(self) -> list[Any]:
        return self.value

    def update(self, values: Sequence[Any]) -> bool:
        items = [item for value in values for item in (value if isinstance(value, list) else (value,))]
        changed = bool(items or (self.value and not self.accumulate))
        self.value = self.value + items if self.accumulate else items
        return changed

    def is_available(self) -> bool:
        return bool(self.value)

    def get(self) -> list[Any]:
        return list(super().get())

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return super().from_checkpoint([] if checkpoint is MISSING else checkpoint)
