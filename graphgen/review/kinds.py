"""A key's type, reduced to what a checkpoint can show, so that it can be compared without the program."""

from __future__ import annotations

import re
from collections import abc
from dataclasses import dataclass, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from graphgen.plan import Frozen

ClassName = tuple[str, str]  # module and name, as checkpoints store them

_SCALARS = {cls.__name__: cls for cls in (NoneType, bool, int, float, str, bytes)}
_WIDER = {"bool": ("int", "float"), "int": ("float",)}
_LISTS = (list, abc.Sequence, abc.MutableSequence)
_DICTS = (dict, abc.Mapping, abc.MutableMapping)
_DEEPEST = 8


class Kind(Frozen):
    name: str  # a scalar's, or any, union, literal, list, dict, model or object
    parts: tuple[Kind, ...] = ()  # a union's members, a list's item or a dict's value
    names: tuple[str, ...] = ()  # a literal's reprs, or the names of a class and its bases


@dataclass(eq=False)
class StoredObject:
    """An instance in a checkpoint, left as data."""

    cls: ClassName
    fields: Any


ANY = Kind(name="any")


def bare(hint: Any) -> Any:
    while get_origin(hint) in (Annotated, Required, NotRequired):
        hint = get_args(hint)[0]
    return hint


def spelling(hint: Any) -> str:
    """A type much as it was written."""
    hint = bare(hint)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        members = list(map(spelling, arguments))
        return "AnyMessage" if {"AIMessage", "ToolMessageChunk"} <= {*members} else " | ".join(members)
    if origin is Literal:
        return f"Literal[{', '.join(repr(getattr(value, 'value', value)) for value in arguments)}]"
    if origin is not None and arguments:
        return f"{spelling(origin)}[{', '.join(map(spelling, arguments))}]"
    return {"NoneType": "None", "Ellipsis": "..."}.get(name := _name(origin or hint), name)


def _name(hint: Any) -> str:
    return getattr(hint, "__name__", None) or re.sub(r" at 0x\w+", "", repr(hint))


def kind_of(hint: Any, depth: int = 0) -> Kind:
    hint = bare(hint)
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if depth > _DEEPEST or origin in (Any, object):
        return ANY
    if origin in (Union, UnionType):
        members = {kind_of(member, depth + 1) for member in arguments}
        return Kind(name="union", parts=tuple(sorted(members, key=repr)))
    if origin is Literal:
        is_plain = all(type(value) in _SCALARS.values() for value in arguments)
        return Kind(name="literal", names=tuple(sorted(map(repr, arguments)))) if is_plain else ANY
    if not isinstance(origin, type):
        return ANY
    if origin in _SCALARS.values():
        return Kind(name=origin.__name__)
    if origin in _LISTS or origin in _DICTS:
        item = kind_of(arguments[-1], depth + 1) if arguments else ANY
        return Kind(name="list" if origin in _LISTS else "dict", parts=(item,))
    if origin is tuple or issubclass(origin, dict):  # stored as a plain list or dict
        return Kind(name="list" if origin is tuple else "dict", parts=(ANY,))
    if origin.__module__ == abc.__name__:
        return ANY
    is_model = issubclass(origin, BaseModel) or is_dataclass(origin)
    return Kind(name="model" if is_model else "object", names=tuple(base.__name__ for base in origin.__mro__))


def always_fits(old: Kind, new: Kind, is_validated: bool) -> bool:
    """Whether each value of the old kind is one of the new. Only validation makes a narrowed `Any` matter."""
    if old.name == "any" or new.name == "any":
        return new.name == "any" or not is_validated
    if old.name == "union":
        return all(always_fits(member, new, is_validated) for member in old.parts)
    if new.name == "union":
        return any(always_fits(old, member, is_validated) for member in new.parts)
    if old.name == "literal":
        are_texts = all(name[0] in "'\"" for name in old.names)
        return {*old.names} <= {*new.names} if new.name == "literal" else new.name == ("str" if are_texts else "int")
    if old.name != new.name:
        return new.name in _WIDER.get(old.name, ())
    if old.parts:
        return always_fits(old.parts[0], new.parts[0], is_validated)
    return not old.names or new.names[0] in old.names


def fits(value: Any, kind: Kind, is_validated: bool) -> bool:
    """Whether a stored value is of this kind, or is one that pydantic would convert."""
    match kind.name:
        case "any":
            return True
        case "union":
            return any(fits(value, member, is_validated) for member in kind.parts)
        case "literal":
            return repr(value) in kind.names
        case "list":
            return isinstance(value, tuple) and all(fits(item, kind.parts[0], is_validated) for item in value)
        case "dict":
            return isinstance(value, dict) and all(fits(item, kind.parts[0], is_validated) for item in value.values())
        case "model":
            return isinstance(value, StoredObject) or (is_validated and isinstance(value, dict))
        case "object":
            return isinstance(value, StoredObject) or is_validated
    if not is_validated:
        return kind.name in (type(value).__name__, *_WIDER.get(type(value).__name__, ()))
    try:
        _adapter(kind.name).validate_python(value.fields if isinstance(value, StoredObject) else value)
    except ValidationError:
        return False
    return True


@cache
def _adapter(scalar: str) -> TypeAdapter[Any]:
    return TypeAdapter(_SCALARS[scalar])
