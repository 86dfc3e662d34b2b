"""`langgraph.func`. The decorators apply, so that a module which uses them imports. What they return does not run."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, NoReturn, TypeVar

from graphgen_runtime.engine.unsupported import UnsupportedGraph, refuse

ValueT = TypeVar("ValueT")
SaveT = TypeVar("SaveT")


class _Workflow(UnsupportedGraph):
    path = "func.entrypoint"

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = self.__name__ = getattr(function, "__name__", "workflow")


class entrypoint:
    def __init__(self, *args: Any, **options: Any) -> None:
        pass

    def __call__(self, function: Callable[..., Any]) -> _Workflow:
        return _Workflow(function)

    class final(Generic[ValueT, SaveT]):
        def __init__(self, *, value: ValueT, save: SaveT) -> None:
            refuse("func.entrypoint")


def task(function: Callable[..., Any] | None = None, /, **options: Any) -> Callable[..., Any]:
    if function is None:
        return task

    @wraps(function)
    def unsupported(*args: Any, **kwargs: Any) -> NoReturn:
        refuse("func.task")

    return unsupported
