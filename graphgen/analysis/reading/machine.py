"""The reader's memory: where it is in the code, what the variables hold there, and the objects made so far."""

from __future__ import annotations

import ast
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import TypeVar

from graphgen.analysis.reading.names import Names
from graphgen.analysis.reading.values import (
    Command,
    Effect,
    Element,
    Entry,
    Foreign,
    Items,
    Literal,
    Live,
    Made,
    Options,
    Reading,
    Record,
    Send,
    Slot,
    Unreadable,
    Vague,
    doubted,
    unite,
)
from graphgen.diagnostics import Site

M = TypeVar("M", bound=Made)


@dataclass
class Flow:
    """What holds at one point, over all the ways of getting there."""

    variables: dict[str, Options] = field(default_factory=dict)
    effect: Effect | None = None  # one that has always happened
    is_sure: bool = True  # False where the program's settings may keep it from ever getting
    is_over: bool = False  # nothing gets here

    def fork(self, is_sure: bool = True) -> Flow:
        return replace(self, variables=dict(self.variables), is_sure=self.is_sure and is_sure)


def merge(*flows: Flow) -> Flow:
    going = [flow for flow in flows if not flow.is_over]
    if not going:
        return Flow(is_over=True)
    merged = going[0].fork()
    for flow in going[1:]:
        for name, options in flow.variables.items():
            if (known := merged.variables.get(name)) is not options:
                merged.variables[name] = unite(known or {}, options)
        merged.effect = merged.effect if flow.effect else None
        merged.is_sure |= flow.is_sure
    return merged


@dataclass
class Frame:
    """One call of one function."""

    function: FunctionType
    file: str
    calls: tuple[ast.AST, ...]  # those that led here
    returns: dict[Site, Options] = field(default_factory=dict)
    ends: list[Flow] = field(default_factory=list)
    captured: set[str] = field(default_factory=set)  # variables that a nested function names
    bindings: list[tuple[str, Options]] = field(default_factory=list)
    jumps: dict[type, list[Flow]] = field(default_factory=dict)  # the innermost loop's `break`s and `continue`s
    exits: int = 0


class Machine:
    def __init__(self, names: Names, steps: int) -> None:
        self.names = names
        self.steps_left = steps
        self.path = object()
        self.flow = Flow()
        self.frames: list[Frame] = []
        self.loops: list[bool] = []  # for each loop that the reader is in: whether it goes round more than once
        self.reading = Reading(Record(self.path, holds_state=True))
        self.awaited: set[ast.AST] = set()
        self._made: dict[tuple[type, ast.AST, tuple[ast.AST, ...]], Made] = {}

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def site(self, node: ast.AST) -> Site:
        return Site(self.frame.file, getattr(node, "lineno", 0))

    def step(self) -> None:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise Unreadable

    @contextmanager
    def sometimes(self) -> Iterator[None]:
        """Code that may not run. If it may leave, then so may the code after it."""
        outer, exits, self.path = self.path, self.frame.exits, object()
        yield
        self.path = outer if exits == self.frame.exits else object()

    def make(self, kind: type[M], node: ast.AST) -> M:
        made = self._made.setdefault((kind, node, self.frame.calls), kind())
        made.path = self.path
        if isinstance(made, Items):
            made.loops = len(self.loops)
        assert isinstance(made, kind)
        return made

    def bind(self, name: str, options: Options) -> None:
        if name in self.frame.captured:
            self.give_away(options)
        self.flow.variables[name] = options if self.flow.is_sure else doubted(options)
        self.frame.bindings.append((name, self.flow.variables[name]))

    def look_at(self, options: Options) -> None:
        """The values are used as a whole, and not changed."""
        self.reading.shows_state |= self.reading.state in options

    def give_away(self, options: Options) -> None:
        """The values go where the reader cannot follow."""
        self.look_at(options)
        for value in options:
            if isinstance(value, Made) and not value.is_spoiled:
                value.is_spoiled = True
                if isinstance(value, Items):
                    self.give_away(unite(*(element.options for element in value.elements.values())))
                elif isinstance(value, Command):
                    self.give_away(unite(value.update, value.goto))
                elif isinstance(value, Send):
                    self.give_away(value.argument)
            elif _may_be_called(value):
                self.reading.is_blind = True

    def put(self, record: Record, key: str, value: Options, node: ast.AST, is_always: bool = True) -> None:
        entry = record.entries.setdefault(key, Entry(self.site(node), self.flow.is_sure, keeps=True))
        entry.keeps &= all(isinstance(each, Slot) and each.key == key for each in value)
        entry.is_blank |= any(map(_is_blank, value))
        entry.overwrites |= Vague.OVERWRITE in value
        if is_always and record.path is self.path:
            record.always.add(key)
        self.give_away(value)

    def put_all(self, record: Record, others: Options, is_always: bool = True) -> None:
        """`record.update(other)`."""
        self.look_at(others)
        is_always = is_always and len(others) == 1 and record.path is self.path
        for other, is_sure in others.items():
            if not isinstance(other, Record) or other.is_spoiled or (other.holds_state and not is_always):
                record.is_spoiled = True
                continue
            record.holds_state |= other.holds_state
            record.always |= other.always if is_always else set()
            for key, entry in list(other.entries.items()):
                record.entries[key] = replace(entry, is_sure=entry.is_sure and is_sure and self.flow.is_sure)

    def add(self, items: Items, place: Hashable, element: Element) -> None:
        known = items.elements.get(place, element)
        options = element.options if self.flow.is_sure else doubted(element.options)
        is_always = element.is_always and items.path is self.path
        repeats = element.repeats or any(self.loops[items.loops :])
        items.elements[place] = Element(
            options if known is element else unite(known.options, options), is_always, repeats
        )

    def add_all(self, items: Items, place: ast.AST, others: Options, is_always: bool = True) -> None:
        """`items.extend(other)`."""
        self.look_at(others)
        for other, is_sure in others.items():
            if not isinstance(other, Items) or other.is_spoiled or other is items:
                self.add(items, place, Element({Vague.ANY: True}, is_always=False))
                continue
            for inner, element in list(other.elements.items()):
                self.step()
                options = element.options if is_sure else doubted(element.options)
                always = is_always and element.is_always and len(others) == 1
                self.add(items, inner, Element(options, always, element.repeats))

    def is_setting(self, test: ast.expr) -> bool:
        """Whether the way that the program was set up may decide a test once and for all, as with `if use_tools`."""
        if isinstance(test, ast.BoolOp):
            return any(map(self.is_setting, test.values))
        if isinstance(test, ast.UnaryOp):
            return self.is_setting(test.operand)
        names = [node for node in ast.walk(test) if isinstance(node, ast.Name)]
        values = [value for node in names for value in self.variable(node)]
        if not all(isinstance(value, Literal | Live | Foreign) for value in values):
            return False
        return not values or any(map(_is_configured, values))

    def variable(self, node: ast.Name) -> Options:
        if node.id in self.flow.variables:
            return self.flow.variables[node.id]
        function = self.frame.function
        if node.id in function.__code__.co_varnames or node.id in function.__code__.co_cellvars:
            return {Vague.ANY: True}
        return {self.names.outer(function, node.id, self.site(node)): True}


def _may_be_called(value: Hashable) -> bool:
    if isinstance(value, Foreign):
        return value.package not in sys.stdlib_module_names
    return isinstance(value, Live) and callable(value.value) and not issubclass(type(value.value), type)


def _is_configured(value: Hashable) -> bool:
    if isinstance(value, Foreign):
        return value.is_instance or value.package == "os"
    return not (isinstance(value, Live) and isinstance(value.value, FunctionType))


def _is_blank(value: Hashable) -> bool:
    if isinstance(value, Items | Record):
        return not (value.elements if isinstance(value, Items) else value.entries)
    return isinstance(value, Literal) and not value.value
