"""A library's pydantic model gets its schema when something first asks for it.

pydantic's own `defer_build` is inherited by the program's models, and leaves placeholders that its native code rejects.
Here each attribute that the build would set is a descriptor, which builds the model and gives the real value.
"""

from __future__ import annotations

from .gate import import_module
from .turns import TURNS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from types import ModuleType
    from typing import Any

CONSTRUCTION = "pydantic._internal._model_construction"
GENERATION = "pydantic._internal._generate_schema"
_MOCKS = "pydantic._internal._mock_val_ser"
_SCHEMA, _COMPLETE = "__pydantic_core_schema__", "__pydantic_complete__"
_BUILT = (_SCHEMA, "__pydantic_validator__", "__pydantic_serializer__", "__signature__", _COMPLETE)


class _Unbuilt:
    """Stands for one attribute of one model."""

    def __init__(self, model: _Model, name: str) -> None:
        self.model, self.name = model, name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        model = self.model
        # A subclass that is being built has none of its own yet, and is not to start its base's build.
        value = model.meanwhile(self.name) if owner is not model.cls else model.built(self.name)
        return value.__get__(instance, owner) if self.name == "__signature__" and value is not None else value


class _Model:
    def __init__(self, cls: Any, complete: Callable[[], object]) -> None:
        self.cls, self.complete = cls, complete
        self.is_building = False
        import_module(_MOCKS).set_model_mocks(cls)
        self.mocks = {name: vars(cls).get(name) for name in _BUILT}

    def meanwhile(self, name: str) -> Any:
        return self.mocks[name]

    def built(self, name: str) -> Any:
        with TURNS:
            if not self.is_building and isinstance(vars(self.cls).get(_COMPLETE), _Unbuilt):
                self._build()
            value = vars(self.cls).get(name)
        return self.mocks[name] if isinstance(value, _Unbuilt) else value

    def _build(self) -> None:
        TURNS.quiet_collector()
        self.is_building = True
        try:
            self.complete()
        finally:
            self.is_building = False
        for name, mock in self.mocks.items():  # one that refers to an undefined name is left as pydantic leaves it
            if isinstance(vars(self.cls).get(name), _Unbuilt):
                delattr(self.cls, name) if mock is None else setattr(self.cls, name, mock)


def defer(construction: ModuleType, modules: Container[str]) -> None:
    """For the models that `modules` define at their top level."""
    complete = construction.complete_model_class
    mocks = import_module(_MOCKS)

    class UnbuiltSchema(_Unbuilt, mocks.MockCoreSchema):  # type: ignore[name-defined]
        """pydantic reads this one from the class's `__dict__`, and knows to pass over its own placeholder."""

    def complete_later(cls: Any, *args: Any, **keywords: Any) -> bool:
        is_new = "create_model_module" in keywords  # and not being rebuilt
        if not (is_new and cls.__module__ in modules and _may_wait(cls)):
            return complete(cls, *args, **keywords)
        model = _Model(cls, lambda: complete(cls, *args, **keywords))
        for name in _BUILT:
            setattr(cls, name, (UnbuiltSchema if name == _SCHEMA else _Unbuilt)(model, name))
        return False

    construction.complete_model_class = complete_later  # type: ignore[attr-defined]


def build_inner_first(generation: ModuleType) -> None:
    """An outer model takes its inner ones' finished schemas, as it would have."""
    model_schema = generation.GenerateSchema._model_schema

    def built_schema(self: Any, cls: Any) -> Any:
        if isinstance(unbuilt := vars(cls).get(_SCHEMA), _Unbuilt):
            unbuilt.model.built(_SCHEMA)
        return model_schema(self, cls)

    generation.GenerateSchema._model_schema = built_schema


def share_lock(main: ModuleType) -> None:
    """A rebuild may import, and an import may rebuild. With two locks, two threads would wait for each other."""
    main._rebuild_lock = TURNS  # type: ignore[attr-defined]


def _may_wait(cls: Any) -> bool:
    """Not if the build does more than make the schema."""
    has_hook = any(
        "__pydantic_on_complete__" in vars(base) for base in cls.__mro__ if base.__module__ != "pydantic.main"
    )
    return (
        cls.__pydantic_fields_complete__
        and not has_hook
        and not cls.__pydantic_computed_fields__
        and "<locals>" not in cls.__qualname__
        and not any(field.deprecated for field in cls.__pydantic_fields__.values())
    )
