"""Checkpoints record a value's module, so the types that they hold must say that they are LangGraph's."""

from typing import Any, TypeVar

T = TypeVar("T", bound=type)


def stored_as_langgraph(cls: T) -> T:
    cls.__module__ = "langgraph.types"
    # pickle and copy would look the class up in that module, which a deployment need not have.
    setattr(cls, "__reduce__", _reduce)  # noqa: B010
    return cls


def type_named(name: str) -> Any:
    """Finds a class as pickle would, but in the runtime's `types`, since a deployment has no `langgraph.types`."""
    from importlib import import_module

    return getattr(import_module("graphgen_runtime.types"), name)


def _reduce(value: Any) -> tuple[Any, ...]:
    cls = type(value)
    names = getattr(cls, "__dataclass_fields__", ("node", "arg", "timeout"))
    fields = {name: getattr(value, name) for name in names if name != "PARENT"}
    fields |= getattr(value, "__dict__", {})
    return _rebuild, (cls.__name__ if cls.__module__ == "langgraph.types" else cls, fields)


def _rebuild(cls: str | type, fields: dict[str, Any]) -> Any:
    value: Any = object.__new__(type_named(cls) if isinstance(cls, str) else cls)
    for name, field in fields.items():
        object.__setattr__(value, name, field)
    return value
