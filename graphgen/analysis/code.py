"""What each callable of a graph does."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from graphgen.analysis.reading import outcomes
from graphgen.analysis.reading.names import Names
from graphgen.analysis.reading.outcomes import Outcome, Target
from graphgen.analysis.reading.statements import Reader
from graphgen.analysis.reading.values import Pause, Reading, Record
from graphgen.analysis.sources import Sources
from graphgen.analysis.usage import Usage
from graphgen.diagnostics import Site
from graphgen_runtime.engine.core.shape import RUNNABLE
from graphgen_runtime.engine.core.signatures import Action, is_runnable
from graphgen_runtime.engine.names import END

# A step is one expression or statement. The pool keeps the whole job linear in the number of callables.
MOST_STEPS = 20_000
_POOL = 300_000
_STEPS_PER_CALLABLE = 100
_MOST_WRAPPERS = 20
_TAKES_ANY = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


@dataclass(frozen=True)
class Code:
    reading: Reading | None  # None if it could not be read as a whole
    outcome: Outcome = outcomes.UNREAD
    pauses: tuple[Pause, ...] = ()
    runs_tools: bool = False  # it is a ToolNode: its gotos and pauses are those of its tools

    @property
    def is_blind(self) -> bool:
        """Whether it runs code that was not read."""
        return self.reading is None or self.reading.is_blind

    def may_read(self, key: str) -> bool:
        return self.reading is None or self.reading.may_read(key)

    def questions(self) -> list[str]:
        """What each `interrupt()` that can pause asks, in order. A model chooses the order of tools."""
        pauses = {pause.calls: pause for pause in self.pauses if not pause.caught_at}  # a loop is read more than once
        return ["" if self.runs_tools else _question(pause) for pause in pauses.values()]


class CodeReader:
    def __init__(self, sources: Sources, usage: Usage) -> None:
        self._names = Names(sources, usage)
        self._pool = _POOL
        self._known: dict[tuple[int, bool], Code] = {}

    def code(self, action: Action, site: Site, is_router: bool) -> Code:
        if is_router and _is_tools_condition(action.target):
            answers = Target("tools", site, is_sure=True), Target(END, site, is_sure=True)
            return Code(Reading(Record(), keys_read={"messages"}), Outcome(targets=answers))
        key = id(action.target), is_router
        if key not in self._known:
            self._known[key] = self._code(action, site, is_router)
        return self._known[key]

    def read(self, target: Any, site: Site, injected: tuple[str, ...] = ()) -> Reading | None:
        self._pool += _STEPS_PER_CALLABLE
        steps = min(self._pool, MOST_STEPS)
        reader = Reader(self._names, steps)
        reading = reader.read(target, injected, site)
        self._pool -= steps - reader.steps_left
        return reading

    def _code(self, action: Action, site: Site, is_router: bool) -> Code:
        target = action.target
        if action.kind != RUNNABLE:
            return self._function(target, site, action.takes, is_router)
        if _is_library_class(target, "ToolNode"):
            functions = (each for tool in target.tools_by_name.values() for each in _functions(tool, "coroutine")[:1])
            return replace(_somehow(self._function(each, site, (), False) for each in functions), runs_tools=True)
        found = _functions(target, "afunc") if _is_library_class(target, "RunnableLambda") else []
        codes = [self._function(each, site, ("config",), is_router) for each in found]
        return codes[0] if len(codes) == 1 else _somehow(codes[:1])

    def _function(self, target: Any, site: Site, injected: tuple[str, ...], is_router: bool) -> Code:
        """Behind a decorator that cannot be followed, the function's gotos and pauses are only possibilities."""
        for wrappers in range(_MOST_WRAPPERS):
            inner = _wrapped(target)
            reading = None if inner and _takes_any(target) else self.read(target, site, injected)
            if reading:
                outcome = outcomes.of_router(reading) if is_router else outcomes.of_node(reading)
                if not wrappers:
                    return Code(reading, outcome, tuple(reading.pauses))
                return _somehow([Code(None, outcome, tuple(replace(each, is_sure=False) for each in reading.pauses))])
            if (target := inner) is None:
                break
        return Code(None)


def function_of(action: Any) -> FunctionType | None:
    """The Python function behind a method, a partial, a decorator, a callable object or a Runnable that wraps one."""
    if is_runnable(action):
        action = next(iter(_functions(action, "afunc")), None)
    while isinstance(action, partial):
        action = action.func
    if callable(action) and not isinstance(action, (FunctionType, MethodType)):
        action = type(action).__call__
    action = inspect.unwrap(getattr(action, "__func__", action)) if callable(action) else None
    return action if isinstance(action, FunctionType) else None


def _somehow(codes: Iterable[Code]) -> Code:
    """Code that was not read, and may run these."""
    found = list(codes)
    pauses = tuple(pause for code in found for pause in code.pauses)
    return Code(None, outcomes.perhaps([code.outcome for code in found]), pauses)


def _wrapped(target: Any) -> Any:
    """The same callable without its outermost decorator, or None."""
    if type(target) is MethodType:
        return (inner := _wrapped(target.__func__)) and MethodType(inner, target.__self__)
    if type(target) is partial:
        return (inner := _wrapped(target.func)) and partial(inner, *target.args, **target.keywords)
    inner = inspect.getattr_static(target, "__wrapped__", None)
    if inner is None and type(target) is not FunctionType:
        method = inspect.getattr_static(type(target), "__call__", None)
        return _wrapped(MethodType(method, target)) if type(method) is FunctionType else None
    return inner if type(inner) in (FunctionType, MethodType, partial) else None


def _takes_any(target: Any) -> bool:
    """Whether it has `*args` or `**keywords`, which the reader cannot follow into a call."""
    while type(target) in (MethodType, partial):
        target = target.func if type(target) is partial else target.__func__
    if type(target) is not FunctionType:
        target = inspect.getattr_static(type(target), "__call__", None)
    return type(target) is FunctionType and bool(target.__code__.co_flags & _TAKES_ANY)


def _question(pause: Pause) -> str:
    """Its text if that is fixed. Otherwise the arguments as written, with those of the helpers that lead to it."""
    if pause.text is not None:
        return repr(pause.text)
    calls = [call for call in reversed(pause.calls) if isinstance(call, ast.Call)]
    own, *outer = ([*call.args, *(keyword.value for keyword in call.keywords)] for call in calls)
    named = {part.id for argument in own for part in ast.walk(argument) if isinstance(part, ast.Name)}
    given = (text for arguments in outer for text in map(ast.unparse, arguments) if named and text not in named)
    return ", ".join((*map(ast.unparse, own), *given))


def _is_tools_condition(value: Any) -> bool:
    """The commonest router of all is a library's, and has two answers."""
    return type(value) is FunctionType and value.__name__ == "tools_condition" and "langgraph." in value.__module__


def _is_library_class(value: Any, name: str) -> bool:
    return type(value).__name__ == name and type(value).__module__.startswith(("langchain", "langgraph"))


def _functions(runnable: Any, async_name: str) -> list[Any]:
    """Its sync form and its async one, as far as it has them."""
    return [function for name in ("func", async_name) if (function := vars(runnable).get(name))]
