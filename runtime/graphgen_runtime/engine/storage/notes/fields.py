"""Models and dataclasses that `cls(**stored fields)` would not rebuild as they were."""

from collections import deque
from collections.abc import Mapping
from dataclasses import MISSING, InitVar, fields
from enum import Enum
from functools import lru_cache
from inspect import signature
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from graphgen_runtime.engine.storage.allowlist import is_data_class
from graphgen_runtime.engine.storage.format import warn_of_loss

_SCALARS = frozenset((NoneType, bool, int, float, str, bytes))


class Layout(NamedTuple):
    """How a pydantic class takes and dumps its fields."""

    annotations: dict[str, Any]  # of the fields that are dumped as they are
    inputs: dict[str, list[Any]]  # for an aliased field, the path of keys at which the constructor looks
    dumped_as: dict[str, str]  # a field's name, by the alias that it has in a dump
    computed: frozenset[str]
    is_root: bool
    is_regular: bool  # whether the constructor takes a dump


@lru_cache(maxsize=1024)
def _layout(cls: Any) -> Layout:
    if not hasattr(cls, "__pydantic_decorators__"):
        return _version_1_layout(cls)
    infos = getattr(cls, "__pydantic_fields__", None) or getattr(cls, "model_fields", {})
    config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})
    decorators, is_model = cls.__pydantic_decorators__, hasattr(cls, "model_dump")
    if is_model:
        _warn_of_unsaved(cls, [name for name, info in infos.items() if info.exclude])
        if decorators.model_serializers or not cls.model_dump.__module__.startswith("pydantic."):
            return Layout({}, {}, {}, frozenset(), False, True)  # its dump has a form of the program's own
    custom = {name for each in decorators.field_serializers.values() for name in each.info.fields}
    annotations, inputs, dumped_as = {}, {}, {}
    for name, info in infos.items():
        has_serializer = any(type(each).__name__.endswith("Serializer") for each in info.metadata)
        if not (info.exclude or has_serializer or custom & {name, "*"}):
            annotations[name] = info.annotation
        alias = info.validation_alias or info.alias or name
        alias = getattr(alias, "choices", [alias])[0]
        if alias != name and config.get("validate_by_alias", True):
            inputs[name] = getattr(alias, "path", [alias])
        if is_model and config.get("serialize_by_alias") and info.serialization_alias:
            dumped_as[info.serialization_alias] = name
    computed = frozenset(
        config.get("serialize_by_alias") and each.info.alias or name
        for name, each in decorators.computed_fields.items()
    )
    is_root = getattr(cls, "__pydantic_root_model__", False)
    is_regular = not (inputs or dumped_as or is_root or (computed and config.get("extra") in ("allow", "forbid")))
    return Layout(annotations, inputs, dumped_as, computed, is_root, is_regular)


def _version_1_layout(cls: Any) -> Layout:
    infos, excluded = getattr(cls, "__fields__", {}), getattr(cls, "__exclude_fields__", None) or {}
    _warn_of_unsaved(cls, [*excluded])
    annotations = {name: info.outer_type_ for name, info in infos.items() if name not in excluded}
    inputs = {name: [info.alias] for name, info in infos.items() if info.alias != name}
    return Layout(annotations, inputs, {}, frozenset(), False, not inputs)


def _warn_of_unsaved(cls: type, excluded: list[str]) -> None:
    if names := [*excluded, *getattr(cls, "__private_attributes__", ())]:
        warn_of_loss(cls, f"private attributes and excluded fields are not saved ({', '.join(names)}).")


def _arguments(layout: Layout, values: dict[str, Any]) -> dict[str, Any]:
    arguments = {name: value for name, value in values.items() if name not in layout.inputs}
    for name, (*path, last) in layout.inputs.items():
        if name in values:
            place = arguments
            for key in path:
                place = place.setdefault(key, {})
            place[last] = values[name]
    return arguments


# Models


def notes_on_model(model: Any) -> dict[str, Any]:
    """A dump turns inner objects into dicts. Fields where validation would not turn them back are noted whole."""
    whole = {name: value for name, value, annotation in _parts(model) if not _survives_a_dump(value, annotation)}
    return {"fields": whole} if whole or not _layout(model.__class__).is_regular else {}


def _parts(model: Any) -> list[tuple[str, Any, Any]]:
    annotations, extra = _layout(model.__class__).annotations, getattr(model, "__pydantic_extra__", None) or {}
    parts = [(name, value, annotations[name]) for name, value in vars(model).items() if name in annotations]
    return [part for part in (*parts, *((*item, Any) for item in extra.items())) if type(part[1]) not in _SCALARS]


def _survives_a_dump(value: Any, annotation: Any) -> bool:
    waiting, seen = [(value, annotation)], set()
    while waiting:
        value, annotation = waiting.pop()
        if (id(value), id(annotation)) in seen or isinstance(value, Enum):
            continue
        seen.add((id(value), id(annotation)))
        cls, annotation = type(value), _sole_type(annotation)
        if is_data_class(cls):
            if annotation is not cls:
                return False
            if isinstance(value, tuple) or hasattr(cls, "__dataclass_fields__"):
                names = cls._fields if isinstance(value, tuple) else [field.name for field in fields(cls)]
                if not isinstance(value, tuple) and not _takes_its_fields(cls):
                    return False
                waiting += [(getattr(value, name, None), cls.__annotations__.get(name, Any)) for name in names]
            elif _layout(cls).is_regular:
                waiting += [part[1:] for part in _parts(value)]
            else:
                return False
        elif isinstance(value, (dict, list, tuple, set, frozenset, deque)):
            items = value.values() if isinstance(value, dict) else value
            arguments = [each for each in get_args(annotation) if each is not ...]
            inner = arguments[-1] if len(arguments) == 1 + isinstance(value, dict) else Any
            waiting += [(item, inner) for item in items if type(item) not in _SCALARS]
    return True


def _sole_type(annotation: Any) -> Any:
    """The one type that validation can make of a dict or a list here, or else Any."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return _sole_type(get_args(annotation)[0])
    if origin in (Union, UnionType):
        members = [each for each in get_args(annotation) if not (type(each) is type and each in _SCALARS)]
        return _sole_type(members[0]) if len(members) == 1 else Any
    return annotation


def build_model(cls: Any, dump: Any, whole: Mapping[str, Any]) -> Any:
    layout = _layout(cls)
    if layout.is_root:
        dumped = {"root": dump}
    else:
        dumped = {layout.dumped_as.get(key, key): value for key, value in dump.items() if key not in layout.computed}
    values = {**dumped, **whole}
    for attempt in (values, dumped) if whole else (values,):  # a validator may take only dicts
        try:
            return cls(**_arguments(layout, attempt))
        except Exception:  # it was changed after validation, or its class has changed
            continue
    return (cls.model_construct if hasattr(cls, "model_construct") else cls.construct)(**values)


# Dataclasses


def _is_validated(cls: type) -> bool:
    return hasattr(cls, "__pydantic_decorators__")


@lru_cache(maxsize=1024)
def _takes_its_fields(cls: Any) -> bool:
    own = fields(cls)
    if not all(field.init for field in own) or _has_init_variables(cls):
        return False
    if _is_validated(cls):
        return not _layout(cls).inputs
    try:
        signature(cls.__init__).bind(None, **{field.name: None for field in own})
    except (TypeError, ValueError):
        return False
    return cls.__init__ is not object.__init__ or not own


def _has_init_variables(cls: Any) -> bool:
    kinds = (field.type for field in cls.__dataclass_fields__.values())
    return any(kind is InitVar or "InitVar[" in str(kind) for kind in kinds)


def notes_on_dataclass(value: Any) -> dict[str, Any]:
    cls: Any = type(value)
    tuples = [name for name in cls.__dataclass_fields__ if type(getattr(value, name, None)) is tuple]
    if _takes_its_fields(cls):
        if tuples and not _is_validated(cls):
            warn_of_loss(cls, "a field that holds a tuple is stored as a list.")
        return {}
    others = getattr(value, "__dict__", {}).keys() - cls.__dataclass_fields__.keys() - {"__orig_class__"}
    if others and _has_init_variables(cls):
        warn_of_loss(cls, "attributes that are not fields are not saved. Declare them with field(init=False).")
    return {"construct": bool(others) or _is_validated(cls), "tuples": tuples}


def build_dataclass(cls: Any, stored: dict[str, Any], notes: dict[str, Any]) -> Any:
    """Set the fields directly. The constructor runs first only if it validates, or sets other attributes too."""
    own = {field.name: field for field in fields(cls)}
    stored = {name: tuple(value) if name in notes["tuples"] else value for name, value in stored.items()}
    if _takes_its_fields(cls) or not stored.keys() <= own.keys():  # the class has changed
        return cls(**stored)
    built = None
    if notes["construct"] or _is_validated(cls):
        given = {name: value for name, value in stored.items() if own[name].init}
        try:
            built = cls(**(_arguments(_layout(cls), given) if _is_validated(cls) else given))
        except Exception:  # it needs arguments that are not kept
            built = None
    is_blank = built is None
    built = object.__new__(cls) if is_blank else built
    for name, field in own.items():
        if name in stored:
            if is_blank or not (field.init and _is_validated(cls)):
                object.__setattr__(built, name, stored[name])
        elif is_blank and field.default_factory is not MISSING:
            object.__setattr__(built, name, field.default_factory())
        elif is_blank and field.default is not MISSING:
            object.__setattr__(built, name, field.default)
        elif is_blank and field.init:
            raise TypeError(f"{name} was not stored")
    return built
