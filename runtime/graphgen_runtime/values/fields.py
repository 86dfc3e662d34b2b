"""Reading a dataclass, a pydantic model or any annotated object as a state update."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from graphgen_runtime.engine.names import MISSING


def is_pydantic_class(cls: Any) -> bool:
    # If pydantic was never imported, nothing is one of its models.
    module = sys.modules.get("pydantic.main")
    return module is not None and isinstance(cls, type) and issubclass(cls, module.BaseModel)


def is_model_class(cls: Any) -> bool:
    """Whether a schema is built from its keys (`cls(**state)`) and not passed on as a dict."""
    return isinstance(cls, type) and (hasattr(cls, "__dataclass_fields__") or is_pydantic_class(cls))


def annotated_names(cls: type) -> list[str]:
    # `type.__annotations__` would store an empty dict on each class that it is asked about, so look first.
    bases = [base for base in reversed(cls.__mro__) if "__annotations__" in vars(base) or sys.version_info >= (3, 14)]
    found = (getattr(base, "__annotations__", None) for base in bases)
    return [name for annotations in found if isinstance(annotations, dict) for name in annotations]


def object_as_pairs(source: Any, keys: Iterable[str]) -> list[tuple[str, Any]]:
    """The object's attributes among `keys`. A pydantic field that was left at a default of None is no write."""
    unset: set[str] = set()
    if is_pydantic_class(type(source)):
        unset = {name for name, field in type(source).model_fields.items() if field.default is None}
        unset -= source.model_fields_set
    pairs = ((key, getattr(source, key, MISSING)) for key in keys)
    return [(key, value) for key, value in pairs if value is not MISSING and not (value is None and key in unset)]
