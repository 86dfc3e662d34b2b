"""What the values that a callable returns mean to the engine: updates, and places to go."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from graphgen.analysis.reading.values import (
    Command,
    Items,
    Literal,
    Live,
    Made,
    Options,
    Reading,
    Record,
    Send,
    Vague,
    only,
)
from graphgen.diagnostics import Site

Keys = frozenset[str]


@dataclass(frozen=True)
class Update:
    record: Record
    site: Site  # of the `return`
    is_sure: bool


@dataclass(frozen=True)
class Target:
    """A router's answer, a `goto` or a `Send`."""

    value: Any
    site: Site
    is_sure: bool
    is_send: bool = False
    repeats: bool = False  # one result has several Sends to it
    sent_keys: Keys = frozenset()
    is_fixed: bool = True  # false for what a variable held in the trace: another setup may give another


@dataclass(frozen=True)
class Outcome:
    # What may happen
    updates: tuple[Update, ...] = ()
    targets: tuple[Target, ...] = ()
    has_unread_update: bool = False
    has_unread_name: bool = False
    has_unread_send: bool = False  # a Send to a computed name
    has_unread_value: bool = False  # it could be anything: a list, a Send, a Command
    is_plural: bool = False
    for_parent: tuple[Outcome, ...] = ()  # the gotos of each `Command.PARENT`
    # What always does
    keys: Keys = frozenset()
    filled_keys: Keys = frozenset()  # those whose value is not known to be empty
    updates_always: bool = False
    returns_state: bool = False
    names: frozenset[Any] = frozenset()  # targets that are not Sends

    @property
    def is_unread(self) -> bool:
        """Whether it may lead to more than its targets."""
        return self.has_unread_name or self.has_unread_send or self.has_unread_value


_MAY = ("has_unread_update", "has_unread_name", "has_unread_send", "has_unread_value", "is_plural")
_LISTED = ("updates", "targets", "for_parent")
_ALWAYS = ("keys", "filled_keys", "updates_always", "returns_state", "names")
UNREAD = Outcome(has_unread_update=True, has_unread_value=True)
_NOTHING = Outcome()


def of_node(reading: Reading) -> Outcome:
    return _either([_each(options, _Result(site).node) for site, options in reading.returns.items()])


def of_router(reading: Reading) -> Outcome:
    return _either([_each(options, _Result(site).route) for site, options in reading.returns.items()])


def perhaps(outcomes: Sequence[Outcome]) -> Outcome:
    """These, after code that was not read has had them: all that is left is where they may lead."""
    either = _either([*outcomes, UNREAD])
    return replace(either, updates=(), targets=tuple(replace(each, is_sure=False) for each in either.targets))


@dataclass(frozen=True)
class _Result:
    site: Site

    def node(self, value: Hashable, is_sure: bool) -> Outcome:
        if isinstance(value, Made) and value.is_spoiled and not isinstance(value, Record):
            return perhaps([self.node(replace(value, is_spoiled=False), is_sure)] if _is_flat(value) else [])
        if isinstance(value, Command):
            if value.names_graph:
                return Outcome(for_parent=(_each(value.goto, self.route, is_sure),))
            return _both([_each(value.update, self.update, is_sure), _each(value.goto, self.route, is_sure)])
        if isinstance(value, Send):
            return self.route(value, is_sure)
        if isinstance(value, Items):
            options = [each for element in value.elements.values() for each in element.options]
            if any(isinstance(each, Command) for each in options):
                return _list(value, self.node, is_sure)
            is_plain = all(isinstance(each, Literal | Record) or each is Vague.SCALAR for each in options)
            return Outcome(has_unread_update=True) if is_plain else UNREAD
        is_plain = isinstance(value, Literal | Record) or value is Vague.SCALAR
        return self.update(value, is_sure) if is_plain else UNREAD

    def update(self, value: Hashable, is_sure: bool) -> Outcome:
        if isinstance(value, Literal) and value.value is None:
            return _NOTHING
        if not isinstance(value, Record) or value.is_spoiled:
            return Outcome(has_unread_update=True)
        return Outcome(
            updates=(Update(value, self.site, is_sure),),
            keys=frozenset(value.always),
            filled_keys=frozenset(key for key in value.always if not value.entries[key].is_blank),
            updates_always=True,
            returns_state=value.holds_state,
        )

    def route(self, value: Hashable, is_sure: bool) -> Outcome:
        if isinstance(value, Literal):
            if value.value is None:
                return Outcome(targets=(Target(None, value.site, is_sure=False),))
            return Outcome(targets=(Target(value.value, value.site, is_sure),), names=frozenset((value.value,)))
        if isinstance(value, Items) and not value.is_spoiled:
            return _list(value, self.route, is_sure)
        if isinstance(value, Items) and _is_flat(value):
            return replace(perhaps([_list(value, self.route, is_sure)]), has_unread_name=True)
        if isinstance(value, Send):
            argument = only(value.argument)
            keys = frozenset(argument.always if isinstance(argument, Record) and not argument.is_spoiled else ())
            names = [(name, is_named) for name, is_named in value.node.items() if isinstance(name, Literal)]
            targets = (Target(name.value, name.site, is_sure and sure, True, sent_keys=keys) for name, sure in names)
            held = self._held(value.node, is_send=True)
            return Outcome(targets=(*targets, *held), has_unread_send=len(names) < len(value.node))
        return Outcome(targets=self._held([value]), has_unread_name=True, has_unread_value=value is not Vague.SCALAR)

    def _held(self, values: Iterable[Hashable], is_send: bool = False) -> tuple[Target, ...]:
        names = (each.value for each in values if isinstance(each, Live) and issubclass(type(each.value), str))
        return tuple(Target(name, self.site, False, is_send, is_fixed=False) for name in names)


def _is_flat(value: Made) -> bool:
    """A list that holds lists may hold itself."""
    elements = value.elements.values() if isinstance(value, Items) else ()
    return not any(isinstance(each, Items) for element in elements for each in element.options)


def _each(options: Options, meaning: Callable[[Hashable, bool], Outcome], is_sure: bool = True) -> Outcome:
    return _either([meaning(value, is_sure and sure) for value, sure in options.items()])


def _list(items: Items, meaning: Callable[[Hashable, bool], Outcome], is_sure: bool) -> Outcome:
    parts, sent = [], set()
    for element in items.elements.values():
        part = _each(element.options, meaning, is_sure)
        if len(part.targets) == 1 and (target := part.targets[0]).is_send:
            is_always = element.is_always and len(element.options) == 1
            if element.repeats or (is_always and target.value in sent):
                part = replace(part, targets=(replace(target, repeats=True),))
            sent |= {target.value} if is_always else set()
        parts.append(part if element.is_always else _either([part, _NOTHING]))
    return replace(_both(parts), is_plural=True)


def _either(outcomes: Sequence[Outcome]) -> Outcome:
    return _combine(outcomes, lambda first, second: first & second)


def _both(outcomes: Sequence[Outcome]) -> Outcome:
    return _combine(outcomes, lambda first, second: first | second)


def _combine(outcomes: Sequence[Outcome], always: Callable[[Any, Any], Any]) -> Outcome:
    if len(outcomes) < 2:
        return outcomes[0] if outcomes else _NOTHING

    def field(name: str) -> Iterable[Any]:
        return (getattr(outcome, name) for outcome in outcomes)

    fields: dict[str, Any] = {name: any(field(name)) for name in _MAY}
    fields |= {name: reduce(always, field(name)) for name in _ALWAYS}
    fields |= {name: tuple(each for several in field(name) for each in several) for name in _LISTED}
    return Outcome(**fields)
