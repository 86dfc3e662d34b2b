"""Naming a class that its module and `__name__` do not find: a nested one, or a generic model with arguments.

A description is `[module, dotted path, *descriptions of the arguments]`.
"""

from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from graphgen_runtime.engine.storage.allowlist import (
    VALUE_TYPES,
    Allowed,
    allowed_class,
    generic_parts,
    is_data_class,
    path_to,
    value_type,
)
from graphgen_runtime.engine.storage.format import warn_of_loss

_BUILTINS = (NoneType, bool, int, float, str, bytes, list, tuple, dict, set, frozenset, object)
_FORMS: dict[tuple[str, str], Any] = {
    **{("builtins", cls.__name__): cls for cls in _BUILTINS},
    **{("builtins", "Ellipsis"): ..., ("typing", "Any"): Any, ("typing", "Union"): Union},
}


def notes_on(cls: type) -> dict[str, Any]:
    origin, arguments = generic_parts(cls)
    if (path := path_to(origin)) is None:
        warn_of_loss(cls, "it loads as plain data, since its module does not hold it. Define it outside functions.")
    elif not is_data_class(cls):
        warn_of_loss(cls, "it loads as plain data, unless the serializer's allowed_msgpack_modules lists it.")
    return {"class": _describe(cls)} if path and (arguments or path != cls.__name__) else {}


def _describe(annotation: Any) -> list[Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal and all(type(value) in (str, int, bool, NoneType) for value in arguments):
        return ["typing", "Literal", *arguments]
    if origin is None:
        origin, arguments = generic_parts(NoneType if annotation is None else annotation)
    origin = Union if origin is UnionType else origin
    name = next((name for name, form in _FORMS.items() if form is origin), None)
    if name is None and isinstance(origin, type):
        name = origin.__module__, path_to(origin) or origin.__qualname__
    return [*name, *map(_describe, arguments)] if name else ["", ""]


def find(description: list[Any], allowed: Allowed) -> Any:
    """The class, if the loading rules allow it. A generic model whose arguments they do not allow goes without."""
    module, path, *arguments = description
    origin = allowed_class(module, path, allowed)
    if origin is None or not arguments or not is_data_class(origin):
        return origin
    for made in origin.__subclasses__():
        is_allowed = allowed is None or (made.__module__, made.__name__) in allowed
        if is_allowed and generic_parts(made)[1] and _describe(made) == description:
            return made
    try:
        return origin[tuple(_annotation(argument, allowed) for argument in arguments)]
    except (LookupError, TypeError):
        return origin


def _annotation(description: list[Any], allowed: Allowed) -> Any:
    module, path, *arguments = description
    if (module, path) == ("typing", "Literal"):
        return Literal[tuple(arguments)]
    if (module, path) in _FORMS:
        found = _FORMS[module, path]
    elif (module, path) in VALUE_TYPES and module != "re":
        found = value_type(module, path)
    elif (found := allowed_class(module, path, allowed)) is None:
        raise LookupError(path)
    return found[tuple(_annotation(argument, allowed) for argument in arguments)] if arguments else found
