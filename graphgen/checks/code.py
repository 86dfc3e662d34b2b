"""The facts about each callable of a graph."""

from __future__ import annotations

from dataclasses import dataclass
from types import FunctionType
from typing import Any

from graphgen.checks.reading import outcomes
from graphgen.checks.reading.names import Names
from graphgen.checks.reading.outcomes import Outcome, Target
from graphgen.checks.reading.statements import Reader
from graphgen.checks.reading.values import Pause, Reading, Record
from graphgen.checks.sources import Sources
from graphgen.checks.survey import Survey
from graphgen.diagnostics import Site
from graphgen_runtime.constants import END
from graphgen_runtime.engine.core.shape import RUNNABLE
from graphgen_runtime.engine.core.signatures import Action

# A step is one expression or statement. The pool keeps the whole job linear in the number of callables.
MOST_STEPS = 20_000
_POOL = 300_000
_STEPS_PER_CALLABLE = 100


@dataclass(frozen=True)
class Code:
    reading: Reading | None  # None if it could not be read
    outcome: Outcome
    pauses: tuple[Pause, ...]  # its own, or those of a ToolNode's tools

    @property
    def is_blind(self) -> bool:
        """Whether it runs code that was not read."""
        return self.reading is None or self.reading.is_blind

    def may_read(self, key: str) -> bool:
        return self.reading is None or self.reading.may_read(key)


class CodeReader:
    def __init__(self, sources: Sources, survey: Survey) -> None:
        self._names = Names(sources, survey)
        self._pool = _POOL
        self._known: dict[tuple[int, bool], Code] = {}

    def code(self, action: Action, site: Site, is_router: bool) -> Code:
        if is_router and _is_tools_condition(action.target):
            answers = Target("tools", site, is_sure=True), Target(END, site, is_sure=True)
            return Code(Reading(Record(), keys_read={"messages"}), Outcome(targets=answers), ())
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
        target, injected = action.target, action.takes
        if action.kind == RUNNABLE:
            if _is_library_class(target, "ToolNode"):
                functions = [each for tool in target.tools_by_name.values() for each in _functions(tool, "coroutine")]
                readings = filter(None, (self.read(function, site) for function in functions))
                return Code(None, outcomes.UNREAD, tuple(pause for each in readings for pause in each.pauses))
            functions = _functions(target, "afunc") if _is_library_class(target, "RunnableLambda") else []
            target, injected = functions[0] if len(functions) == 1 else None, ("config",)
        if reading := self.read(target, site, injected):
            outcome = outcomes.of_router(reading) if is_router else outcomes.of_node(reading)
            return Code(reading, outcome, tuple(reading.pauses))
        return Code(None, outcomes.UNREAD, ())


def _is_tools_condition(value: Any) -> bool:
    """The commonest router of all is a library's, and has two answers."""
    return type(value) is FunctionType and value.__name__ == "tools_condition" and "langgraph." in value.__module__


def _is_library_class(value: Any, name: str) -> bool:
    return type(value).__name__ == name and type(value).__module__.startswith(("langchain", "langgraph"))


def _functions(runnable: Any, async_name: str) -> list[Any]:
    return [function for name in ("func", async_name) if (function := vars(runnable).get(name))]
