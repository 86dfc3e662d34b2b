"""Reading a node's or router's callable: how it is called, what it asks for, and what its annotations declare."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from functools import partial
from types import FunctionType, MethodType, NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from graphgen_runtime.engine.core.shape import ASYNC, PLAIN, RUNNABLE
from graphgen_runtime.engine.names import MISSING

_CO_GENERATORS = 0x20 | 0x200
_CO_COROUTINE = 0x80

# The parameters that are injected, and for each the annotations that allow it (None: any).
_INJECTED: dict[str, tuple[Any, ...] | None] = {
    "config": (MISSING, "RunnableConfig", "Optional[RunnableConfig]"),
    "writer": (MISSING, "StreamWriter"),
    "store": (MISSING, "BaseStore", "Optional[BaseStore]"),
    "previous": None,
    "runtime": None,
    "error": ("NodeError",),
}


class Action:
    """A callable, a graph or a Runnable, with what the wiring must know to call it."""

    __slots__ = ("target", "kind", "takes", "first_parameter", "shown", "is_replacement")

    def __init__(self, target: Any, name: str | None) -> None:
        if getattr(type(target), "is_bound_function", False):
            target = target.action.target
        self.shown: Any = None  # the Runnable that a program was given for it
        self.is_replacement = False  # a program put it in the place of what a builder call was given
        self.takes: tuple[str, ...] = ()
        self.first_parameter: str | None = None
        self.kind = RUNNABLE if is_runnable(target) else self._read_callable(target)
        if self.kind == RUNNABLE and not is_runnable(target):
            target = _as_runnable(target, name)
        self.target = target

    def _read_callable(self, target: Any) -> str:
        if isinstance(target, dict):
            return RUNNABLE
        if not callable(target):
            raise TypeError(f"A node or router must be a function, a graph or a Runnable, not {type(target).__name__}")
        function = target.__func__ if type(target) is MethodType else target
        if type(function) is FunctionType and not function.__dict__:
            # The usual case, read directly: importing `inspect` costs more than the rest of a cold start.
            code, skip = function.__code__, int(function is not target)
            names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            self.first_parameter = names[skip] if len(names) > skip else None
            wanted = [name for name in names[max(skip, code.co_posonlyargcount) :] if name in _INJECTED]
            parameters = {name: function.__annotations__.get(name, MISSING) for name in wanted}
            kind = RUNNABLE if code.co_flags & _CO_GENERATORS else ASYNC if code.co_flags & _CO_COROUTINE else PLAIN
        else:
            kind, self.first_parameter, parameters = _inspect(target)
        if parameters and kind != RUNNABLE:
            self.takes = tuple(name for name in _INJECTED if name in parameters and _injects(name, parameters[name]))
        return kind

    def hints(self) -> dict[str, Any]:
        """The annotations of a function, a method or a callable object. A partial or a Runnable declares nothing."""
        target = self.target
        if not isinstance(target, (FunctionType, MethodType)):
            if self.kind == RUNNABLE or not isinstance(target.__call__, MethodType):
                return {}
            if hints := get_type_hints(target.__call__):
                return hints
        return get_type_hints(target) if getattr(target, "__annotations__", None) else {}

    def declared_schema(self, hints: dict[str, Any], known: Iterable[Any]) -> type | None:
        """The first parameter's annotation, if that is a class with fields."""
        hint = hints.get(self.first_parameter or "")
        if isinstance(hint, type) and (
            hint in known and getattr(hint, "__annotations__", None) or get_type_hints(hint)
        ):
            return hint
        return None


def is_runnable(thing: Any) -> bool:
    if getattr(type(thing), "is_compiled_graph", False):
        return True
    module = sys.modules.get("langchain_core.runnables.base")
    return module is not None and isinstance(thing, module.Runnable)


def _as_runnable(target: Any, name: str | None) -> Any:
    """The Runnable that a dict or a generator function stands for."""
    from graphgen_runtime.engine.optional import needs_langchain

    with needs_langchain("A node or router that is a dict or a generator"):
        from langchain_core.runnables import RunnableLambda, RunnableParallel
    return RunnableParallel(target) if isinstance(target, dict) else RunnableLambda(target, name=name)


def name_of(action: Any) -> str:
    return action.get_name() if is_runnable(action) else getattr(action, "__name__", type(action).__name__)


def own_name(target: Any) -> str:
    """The name under which a function was defined, for generated code to call it by. Empty if it has none."""
    target = target.func if isinstance(target, partial) else target
    name = getattr(target, "name", None) if is_runnable(target) else getattr(target, "__name__", None)
    return name if type(name) is str and name.isidentifier() else ""


def _inspect(target: Any) -> tuple[str, str | None, dict[str, Any]]:
    import inspect

    if inspect.isgeneratorfunction(target) or any(map(inspect.isasyncgenfunction, (target, target.__call__))):
        return RUNNABLE, None, {}
    parameters = inspect.signature(target).parameters
    by_keyword = {
        name: MISSING if found.annotation is found.empty else found.annotation
        for name, found in parameters.items()
        if found.kind in (found.POSITIONAL_OR_KEYWORD, found.KEYWORD_ONLY)
    }
    kind = ASYNC if any(map(inspect.iscoroutinefunction, (target, target.__call__))) else PLAIN
    return kind, next(iter(parameters), None), by_keyword


def _injects(name: str, annotation: Any) -> bool:
    allowed = _INJECTED[name]
    if allowed is None or _spelling(annotation) in allowed:
        return True
    if name == "config":
        import warnings

        message = f"A `config` parameter typed {annotation!r} is not given the config. Type it as RunnableConfig."
        warnings.warn(message, stacklevel=7)
    return False


def _spelling(annotation: Any) -> Any:
    """An annotation as it would be written, so that it is recognized without importing the class that it names."""
    if annotation is MISSING or isinstance(annotation, str):
        return annotation
    if annotation == Callable[[Any], None]:
        return "StreamWriter"
    if get_origin(annotation) in (Union, UnionType):
        others = [member for member in get_args(annotation) if member is not NoneType]
        return f"Optional[{_spelling(others[0])}]" if len(others) == 1 else None
    if isinstance(annotation, type) and annotation.__module__.startswith(("langchain", "langgraph", "graphgen")):
        return annotation.__name__
    return None


def literal_values(hint: Any) -> tuple[Any, ...] | None:
    return get_args(hint) if get_origin(hint) is Literal else None


def command_destinations(returns: Any) -> tuple[str, ...]:
    """The names in `-> Command[Literal[...]]`, which may be one member of a union."""
    for member in get_args(returns) if get_origin(returns) is Union else (returns,):
        origin = get_origin(member)
        if getattr(origin, "__name__", "") == "Command" and origin.__module__ == "langgraph.types":
            return literal_values(get_args(member)[0]) or ()
    return ()
