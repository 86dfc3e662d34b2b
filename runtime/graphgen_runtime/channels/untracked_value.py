from collections.abc import Sequence
from typing import Any, Self

from graphgen_runtime.channels.base import ValueChannel
from graphgen_runtime.channels.ephemeral_value import check_guard
from graphgen_runtime.engine.names import MISSING


class UntrackedValue(ValueChannel):
    """Holds the last write, and is never saved."""

    settings = ("guard",)
    is_untracked = True

    def __init__(self, typ: Any, guard: bool = True) -> None:
        super().__init__(typ)
        self.guard = guard

    def update(self, values: Sequence[Any]) -> bool:
        check_guard(self, values)
        if values:
            self.value = values[-1]
        return bool(values)

    def checkpoint(self) -> Any:
        return MISSING

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return super().from_checkpoint(MISSING)
