"""What an expression may stand for, and what the reading of one callable finds."""

from __future__ import annotations

import ast
import enum
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from graphgen.diagnostics import Site

# Every value that an expression may have. True marks those that the program surely can produce. The others count as
# possibilities, and are never reported.
Options = dict[Hashable, bool]


class Unreadable(Exception):
    """The callable is beyond the reader, which then knows nothing about it."""


class Vague(enum.Enum):
    ANY = "anything"
    SCALAR = "one text, number or truth value"
    OVERWRITE = "an Overwrite"
    APPENDING = "a file that is open for appending"
    POST = "a urllib request with a body"


def anything() -> Options:
    return {Vague.ANY: True}


@dataclass(frozen=True)
class Literal:
    """A text, number, truth value, None or enum member that is fixed in the source."""

    value: Any
    site: Site


@dataclass(frozen=True)
class Live:
    """An object of the program's own, as the trace left it."""

    identity: Hashable
    value: Any = field(compare=False)
    is_self: bool = False


@dataclass(frozen=True)
class Foreign:
    """Something of a library's, known by its top package and its last name."""

    package: str
    name: str
    is_instance: bool = False


@dataclass(frozen=True)
class Slot:
    """The value that the state holds under a key, or a sum that includes it."""

    key: str
    is_sum: bool = False


@dataclass
class Entry:
    site: Site
    is_sure: bool
    is_blank: bool = False  # it may be None, 0 or an empty container
    overwrites: bool = False
    keeps: bool = False  # it includes what the state had under this key


@dataclass(eq=False)
class Made:
    """An object that the callable makes. One stands for all that are made at one place, and aliases share it."""

    path: object = None  # the stretch of code that made it: what else happens on that stretch always happens to it
    is_spoiled: bool = False  # code that was not read may have changed it


@dataclass(eq=False)
class Record(Made):
    """A dict or a model."""

    entries: dict[str, Entry] = field(default_factory=dict)
    always: set[str] = field(default_factory=set)
    holds_state: bool = False  # it is the state or a copy, so it also has every key that is set


@dataclass
class Element:
    options: Options
    is_always: bool = True
    repeats: bool = False  # a loop adds it


@dataclass(eq=False)
class Items(Made):
    """A list or a tuple."""

    elements: dict[Hashable, Element] = field(default_factory=dict)  # by the place that adds each
    loops: int = 0  # how many loops it was made in


@dataclass(eq=False)
class Command(Made):
    update: Options = field(default_factory=dict)
    goto: Options = field(default_factory=dict)
    names_graph: bool = False


@dataclass(eq=False)
class Send(Made):
    node: Options = field(default_factory=dict)
    argument: Options = field(default_factory=dict)


@dataclass
class Assignment:
    """`state[key] = ...` or `state.key = ...`."""

    key: str
    site: Site
    is_sure: bool
    is_attribute: bool
    is_augmented: bool  # `+=` and the like, which change a list in place
    is_read: bool = False


@dataclass(frozen=True)
class Effect:
    what: str
    site: Site


@dataclass
class Pause:
    """A call of `interrupt()`."""

    site: Site
    is_sure: bool
    effect: Effect | None  # one that always comes before it
    calls: tuple[ast.AST, ...]  # those of the helpers that lead to it, and then its own
    text: str | None  # what it asks, if that is fixed
    caught_at: Site | None = None  # the `except` that swallows it
    is_settled: bool = False  # no `try` further out has a say


@dataclass
class Reading:
    state: Record
    returns: dict[Site, Options] = field(default_factory=dict)
    assignments: dict[Hashable, Assignment] = field(default_factory=dict)
    keys_read: set[str] = field(default_factory=set)
    keys_needed: set[str] = field(default_factory=set)  # `state[key]` on every path: it fails unless they are set
    shows_state: bool = False  # the state is used as a whole, so any key may be read
    pauses: list[Pause] = field(default_factory=list)
    raises: bool = False
    is_blind: bool = False  # it calls code that was not read, other than the standard library

    def may_read(self, key: str) -> bool:
        return self.shows_state or key in self.keys_read


def unite(*several: Options) -> Options:
    united: Options = {}
    for options in several:
        for value, is_sure in options.items():
            united[value] = is_sure or united.get(value, False)
    return united


def doubted(options: Options) -> Options:
    return dict.fromkeys(options, False)


def only(options: Options) -> Any:
    """The one value, or ANY if there are several."""
    return next(iter(options)) if len(options) == 1 else Vague.ANY


def text_of(options: Options) -> str | None:
    value = only(options)
    return str.__str__(value.value) if isinstance(value, Literal) and isinstance(value.value, str) else None
