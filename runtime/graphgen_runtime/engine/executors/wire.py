"""Pickling for the trip to a worker and back."""

from __future__ import annotations

import io
import pickle
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from graphgen_runtime.executors import ExecutorError
from graphgen_runtime.values.stored import type_named

_ADDED = ("__notes__", "_graphgen")


def sends_by_value(executor: Any) -> bool:
    """Whether to use cloudpickle, as Dask and loky do: their workers may not have the caller's `__main__`."""
    return "cloudpickle" in sys.modules and not any(
        kind.__module__.startswith("concurrent.futures") and kind.__name__ != "Executor"
        for kind in type(executor).__mro__
    )


def dumps(value: Any, by_value: bool) -> bytes:
    data = io.BytesIO()
    _pickler(by_value)(data, pickle.HIGHEST_PROTOCOL).dump(value)
    return data.getvalue()


def loads(data: bytes, what: str) -> Any:
    try:
        return pickle.loads(data)
    except Exception as error:
        remedy = "Both processes must be able to import the modules that define it."
        raise ExecutorError(f"{what} cannot be unpickled ({error!r}). {remedy}") from error


def first_unpicklable(parts: Mapping[str, Any], by_value: bool) -> str | None:
    for name, part in parts.items():
        try:
            dumps(part, by_value)
        except Exception:
            return name
    return None


@cache
def _pickler(by_value: bool) -> Any:
    base: Any = __import__("cloudpickle").Pickler if by_value else pickle.Pickler

    class Pickler(base):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, BaseException):
                if type(value).__reduce__ is BaseException.__reduce__:
                    return _new_error, (type(value), value.args), vars(value)
                if len(recipe := value.__reduce__()) == 2:  # it would drop the notes and marks put on it since
                    return *recipe, {name: each for name, each in vars(value).items() if name.startswith(_ADDED)}
            if isinstance(value, type) and value.__module__ == "langgraph.types":
                return type_named, (value.__name__,)
            return super().reducer_override(value) if by_value else NotImplemented

    return Pickler


def _new_error(kind: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    """pickle would call `kind(*args)`, which fails or garbles the message if `__init__` takes other arguments."""
    built_in = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    error = built_in.__new__(kind, *args)
    built_in.__init__(error, *args)  # type: ignore[misc]
    return error
