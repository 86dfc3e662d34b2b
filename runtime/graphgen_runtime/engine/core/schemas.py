"""Reading a state schema's annotations: which keys it has, and how each takes a write."""

from __future__ import annotations

from collections import abc
from collections.abc import Callable
from typing import Any, NotRequired, Required, get_args, get_origin, get_type_hints

from graphgen_runtime.engine.core.shape import MANAGED, REDUCER, VALUE
from graphgen_runtime.engine.names import ROOT

_CONCRETE: dict[Any, type] = {
    abc.Sequence: list,
    abc.MutableSequence: list,
    abc.Set: set,
    abc.MutableSet: set,
    abc.Mapping: dict,
    abc.MutableMapping: dict,
}


class Field:
    """One state key. `live` is its reducer, its channel or its managed-value class."""

    __slots__ = ("kind", "annotation", "live")

    def __init__(self, kind: str, annotation: Any, live: Any = None) -> None:
        self.kind = kind
        self.annotation = annotation
        self.live = live

    def agrees_with(self, earlier: Field) -> bool:
        """Whether a second schema may declare the key like this. A plain declaration defers to the first one."""
        if self.kind == VALUE:
            return True
        if self.kind == REDUCER == earlier.kind:
            return same_reducer(self.live, earlier.live)
        return self.kind == earlier.kind and self.live == earlier.live


def same_reducer(first: Any, second: Any) -> bool:
    # Postponed annotations make a new lambda each time they are read, so lambdas cannot be told apart.
    return first is second or "<lambda>" in (getattr(first, "__name__", ""), getattr(second, "__name__", ""))


def read_fields(schema: Any) -> dict[str, Field]:
    if not hasattr(schema, "__annotations__"):
        return {ROOT: _read_field(ROOT, schema)}
    hints = get_type_hints(schema, include_extras=True)
    return {key: _read_field(key, hint) for key, hint in hints.items() if key != "__slots__"}


def _read_field(key: str, hint: Any) -> Field:
    if get_origin(hint) in (Required, NotRequired):
        hint = hint.__args__[0]
    if manager := _manager_in(hint):
        return Field(MANAGED, hint, manager)
    extras = getattr(hint, "__metadata__", ())
    for extra in extras:
        # Channels are told by a marker, so that a program without any never imports their classes.
        if getattr(extra, "is_channel", None) is True:
            channel = extra(hint.__origin__) if isinstance(extra, type) else extra
            return channel.as_field(key, hint)
    if extras and callable(extras[-1]):
        return Field(REDUCER, hint, extras[-1])
    return Field(VALUE, hint)


def _manager_in(hint: Any) -> type | None:
    for extra in getattr(hint, "__metadata__", ())[-1:]:
        manager = get_origin(extra) or extra
        if isinstance(manager, type) and getattr(manager, "is_managed_value", None) is True:
            return manager
    arguments = get_args(hint)
    return _manager_in(arguments[0]) if arguments else None


def concrete_type(hint: Any) -> Any:
    """The class to call for a reducer's first value: `list` for `Annotated[Sequence[int], ...]`."""
    while hasattr(hint, "__origin__"):
        hint = hint.__args__[0] if hint.__origin__ in (Required, NotRequired) else hint.__origin__
    return _CONCRETE.get(hint, hint) if isinstance(hint, type) else hint


def initial_factory(hint: Any) -> Callable[[], Any] | None:
    """What makes a reducer's first value, or None if the first write has to serve."""
    factory = concrete_type(hint)
    try:
        factory()
    except Exception:
        return None
    return factory
