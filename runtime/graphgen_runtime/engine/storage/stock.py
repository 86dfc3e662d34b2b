"""A run takes a quicker way round a saver's or serializer's method only if the program has not replaced it."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_METHODS: set[Any] = set()


def stock(method: F) -> F:
    _METHODS.add(method)
    return method


def is_stock(owner: Any, *names: str) -> bool:
    """False for a subclass's own method, a mock, a wrapper, and a method that is borrowed from another object."""
    for name in names:
        method = getattr(owner, name, None)
        if getattr(method, "__self__", None) is not owner or getattr(method, "__func__", None) not in _METHODS:
            return False
    return True


def never_waits(serde: Any) -> bool:
    """Whether a serializer only computes. A program's own, or its own cipher, may call a key service."""
    if not is_stock(serde, "dumps_typed"):
        return False
    return not hasattr(serde, "cipher") or is_stock(serde.cipher, "encrypt") and never_waits(serde.serde)
