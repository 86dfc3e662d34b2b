"""What every channel can do, and the part that the built-in ones share."""

from __future__ import annotations

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from types import GenericAlias
from typing import Any, Self

from graphgen_runtime.engine.core.schemas import Field
from graphgen_runtime.engine.core.shape import CHANNEL
from graphgen_runtime.engine.names import MISSING
from graphgen_runtime.errors import EmptyChannelError


class ChannelClass(ABCMeta):
    def __setattr__(cls, name: str, value: Any) -> None:
        is_ours = getattr(value, "__module__", None) in (__name__, cls.__module__)  # as when a patch is undone
        if "is_compiled_in" in vars(cls) and name in ("update", "get", "checkpoint", "from_checkpoint") and not is_ours:
            warnings.warn(
                f"A patch on {cls.__name__}.{name} does not reach runs, since such keys are compiled into the loop. "
                "Annotate the key with a subclass instead.",
                stacklevel=2,
            )
        super().__setattr__(name, value)


class BaseChannel(metaclass=ChannelClass):
    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]
    is_channel = True

    def __init__(self, typ: Any, key: str = "") -> None:
        self.typ = typ
        self.key = key

    @property
    def ValueType(self) -> Any:
        return self.typ

    @property
    def UpdateType(self) -> Any:
        return self.typ

    @abstractmethod
    def from_checkpoint(self, checkpoint: Any) -> Self:
        """A new channel like this one, holding what `checkpoint()` returned, or nothing if given MISSING."""

    @abstractmethod
    def get(self) -> Any:
        """The value. Raises EmptyChannelError if there is none."""

    @abstractmethod
    def update(self, values: Sequence[Any]) -> bool:
        """Take one step's writes, which may be none. Returns whether the channel changed."""

    def checkpoint(self) -> Any:
        return self.get() if self.is_available() else MISSING

    def copy(self) -> Self:
        return self.from_checkpoint(self.checkpoint())

    def is_available(self) -> bool:
        try:
            self.get()
        except EmptyChannelError:
            return False
        return True

    def consume(self) -> bool:
        return False

    def finish(self) -> bool:
        """Called when a step triggers no node. Returns whether the channel changed."""
        return False

    def as_field(self, key: str, annotation: Any) -> Field:
        """This channel as the declaration of a state key."""
        self.key = key
        return Field(CHANNEL, annotation, self)


class ValueChannel(BaseChannel):
    """A channel whose whole state is `value`, which is replaced and never changed in place."""

    value: Any = MISSING
    settings: tuple[str, ...] = ()  # the attributes in which two channels of the class can differ

    def copy(self) -> Self:
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied

    def from_checkpoint(self, checkpoint: Any) -> Self:
        restored = self.copy()
        restored.value = checkpoint
        return restored

    def checkpoint(self) -> Any:
        return self.value

    def is_available(self) -> bool:
        return self.value is not MISSING

    def get(self) -> Any:
        if not self.is_available():
            raise EmptyChannelError()
        return self.value

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(getattr(self, name) == getattr(other, name) for name in self.settings)
