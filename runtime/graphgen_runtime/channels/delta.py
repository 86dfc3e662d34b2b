import copy
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self
from uuid import uuid4

from graphgen_runtime.channels.base import ValueChannel
from graphgen_runtime.engine.core.schemas import Field, concrete_type, same_reducer
from graphgen_runtime.engine.core.shape import CHANNEL
from graphgen_runtime.engine.core.updates import overwrite_value, up_to_overwrite
from graphgen_runtime.engine.names import MISSING

_ROLES = ("user", "human", "assistant", "ai", "tool", "system", "function")
_MESSAGE_TYPES = ("human", "ai", "tool", "system", "function", "remove")


class DeltaChannel(ValueChannel):
    """A reducer over batches of writes. Checkpoints hold its value only now and then; the writes rebuild the rest."""

    is_delta = True

    def __init__(
        self, reducer: Callable[[Any, Sequence[Any]], Any], typ: Any = None, *, snapshot_frequency: int = 1000
    ) -> None:
        if snapshot_frequency <= 0:
            raise ValueError(f"snapshot_frequency must be a positive int, got {snapshot_frequency}")
        super().__init__(concrete_type(typ or list))
        self.reducer = reducer
        self.snapshot_frequency = snapshot_frequency

    def update(self, values: Sequence[Any]) -> bool:
        self._fold(up_to_overwrite(list(values)))
        return bool(values)

    def replay_writes(self, writes: Sequence[tuple[str, str, Any]]) -> None:
        self._fold([value for _, _, value in writes])

    def _fold(self, values: list[Any]) -> None:
        for at in reversed(range(len(values))):
            if (replacement := overwrite_value(values[at])) is not MISSING:
                self.value = self.typ() if replacement is None else copy.copy(replacement)
                values = values[at + 1 :]
                break
        if values:
            self.value = self.reducer(self.typ() if self.value is MISSING else self.value, values)

    def checkpoint(self) -> Any:
        return MISSING

    def copy(self) -> Self:
        copied = super().copy()
        if self.value is not MISSING:
            copied.value = copy.copy(self.value)  # the reducer may change it in place
        return copied

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return super().from_checkpoint(self.typ() if checkpoint is MISSING else snapshot_value(checkpoint))

    def as_field(self, key: str, annotation: Any) -> Field:
        typed = self.copy()
        typed.key, typed.typ = key, concrete_type(annotation)
        return Field(CHANNEL, annotation, typed)

    @staticmethod
    def give_message_ids(write: Any) -> None:
        """A reducer would give a message another id on each replay, so it gets one before it is saved."""
        for at, item in enumerate(write) if isinstance(write, list) else ((None, write),):
            if isinstance(item, dict) and (item.get("role") in _ROLES or item.get("type") in _MESSAGE_TYPES):
                if at is None or find_spec("langchain_core") is None:
                    item["id"] = item.get("id") or str(uuid4())
                    continue
                item = write[at] = import_module("langchain_core.messages").convert_to_messages([item])[0]
            messages = sys.modules.get("langchain_core.messages.base")
            if messages and isinstance(item, messages.BaseMessage):
                item.id = str(uuid4()) if item.id is None else item.id

    def __eq__(self, other: object) -> bool:
        same_kind = isinstance(other, DeltaChannel) and other.snapshot_frequency == self.snapshot_frequency
        return same_kind and same_reducer(self.reducer, other.reducer)  # type: ignore[attr-defined]


def snapshot_value(stored: Any) -> Any:
    # By name, because LangGraph's own serializer makes a class of its own.
    return stored.value if type(stored).__name__ == "_DeltaSnapshot" else stored
