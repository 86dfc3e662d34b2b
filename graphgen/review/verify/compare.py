"""The first difference between two logs.

Runs may overlap in time, under `batch` or as parallel subgraphs, so each is matched by its content, not its place.
"""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

from graphgen.review.outline import printable, quoted
from graphgen.review.verify.values import ABSENT, Scrubber, Value, narrow, show, show_both

Step = tuple[tuple[str, Value], ...]  # each node with its update, sorted


_DROPPED = ("is left unfinished", Value("", " "))


@dataclass(eq=False)
class Record:
    """The steps of one run of a graph or subgraph, or what one call gave the program."""

    method: str  # empty for a run
    path: tuple[str, ...]  # the nodes that lead to a subgraph
    input: Value
    number: int  # among the records of its kind
    steps: list[Step] = field(default_factory=list)
    chunks: list[Value] = field(default_factory=list)
    outcome: tuple[str, Value] = _DROPPED
    call: Record | None = None  # the program's call that led to a run
    moments: list[int] = field(default_factory=list)  # the line of the log for its start, and for each event

    @cached_property
    def content(self) -> tuple[Any, ...]:
        given = self.input if self.method else None  # what an engine keeps as a resumed run's input is its own affair
        return self.method, self.path, given, tuple(self.steps), tuple(sorted(self.chunks)), self.outcome

    def kind(self, with_input: bool) -> tuple[Any, ...]:
        return self.method, self.path, self.input if with_input else None

    @property
    def slack(self) -> float:
        """By how many steps the two sides may end apart. When a call is cut short, that is a matter of timing."""
        ending = self.call.outcome[0] if self.call else "gives"
        if ending == "gives":
            return 0
        return math.inf if self.path else int(ending == _DROPPED[0])

    @property
    def title(self) -> str:
        if self.method:
            return f"call {self.number} of {self.method}()"
        inside = f" of the subgraph {' > '.join(map(quoted, self.path))}" if self.path else ""
        return f"run {self.number}{inside}"


@dataclass
class Log:
    engine: str = ""
    records: list[Record] = field(default_factory=list)

    @property
    def runs(self) -> list[Record]:
        return [record for record in self.records if not record.method]

    @classmethod
    def read(cls, lines: Iterable[bytes], scrubber: Scrubber) -> Log:
        log, counts = cls(), Counter[tuple[str, tuple[str, ...]]]()
        records: dict[str, Record] = {}
        for moment, event in enumerate(json.loads(line) for line in lines if line.endswith(b"\n")):
            if "engine" in event:
                log.engine = event["engine"]
                continue
            if "input" in event:
                kind = event.get("method", ""), tuple(event.get("path", ()))
                counts[kind] += 1
                records[event["record"]] = Record(*kind, scrubber.scrub(event["input"]), counts[kind])
                records[event["record"]].call = records.get(event.get("call"))
            record = records[event["record"]]
            record.moments.append(moment)
            if "step" in event:
                record.steps.append(tuple(sorted((node, scrubber.scrub(update)) for node, update in event["step"])))
            elif "chunk" in event:
                record.chunks.append(scrubber.scrub(event["chunk"]))
            elif "input" not in event:
                verb, key = ("raises", "raised") if "raised" in event else ("gives", "result")
                record.outcome = verb, scrubber.scrub(event[key])
        log.records = list(records.values())
        return log


class Difference(NamedTuple):
    moment: float  # when it came, in LangGraph's log
    where: str
    expected: str
    found: str
    input: str = ""
    after: str = ""  # the steps before it


def first_difference(expected: Log, found: Log) -> Difference | None:
    left, right = _unmatched(expected.records, found.records), _unmatched(found.records, expected.records)
    return min(_differences(left, right), default=None)


def _unmatched(records: list[Record], others: list[Record]) -> list[Record]:
    available, unmatched = Counter(other.content for other in others), []
    for record in records:
        available[record.content] -= 1
        if available[record.content] < 0:
            unmatched.append(record)
    return unmatched


def _differences(left: list[Record], right: list[Record]) -> Iterator[Difference]:
    """Pair what is left over: by the same input where there is one, and then in order."""
    for is_by_input in (True, False):
        waiting: dict[Any, list[Record]] = {}
        for record in reversed(right):
            waiting.setdefault(record.kind(is_by_input), []).append(record)
        alone = []
        for record in left:
            if others := waiting.get(record.kind(is_by_input)):
                yield from filter(None, [_between(record, others.pop())])
            else:
                alone.append(record)
        left, right = alone, sorted((each for others in waiting.values() for each in others), key=lambda r: r.moments)
    # A run that is missing is most often the effect of another difference, so it comes last.
    left, right = (
        [record for record in side if len(record.steps) > record.slack or not record.slack] for side in (left, right)
    )
    for record in left[:1]:
        yield Difference(math.inf, record.title, "it happens", "it does not", show(record.input))
    for record in [] if left else right[:1]:
        yield Difference(math.inf, record.title, "it does not happen", "it does", show(record.input))


def _between(left: Record, right: Record) -> Difference | None:
    def at(event: int, where: str, one: Value, other: Value, after: str = "") -> Difference:
        path, one, other = narrow(one, other)
        where = f"{left.title}, {where}{f' at {printable(path)}' if path else ''}"
        given = show(left.input) if event and "get_state" not in left.method else ""
        return Difference(_moment(left, event), where, *show_both(one, other), given, after)

    if left.method and left.input != right.input:
        return at(0, "its input", left.input, right.input)
    for number, (one, other) in enumerate(zip_longest(left.steps, right.steps, fillvalue=()), 1):
        if not (one and other) and abs(len(left.steps) - len(right.steps)) <= min(left.slack, right.slack):
            break
        if one != other:
            after = _trail(left.steps[: number - 1])
            if _nodes(one) != _nodes(other):
                ran, rival = (Value("", f"runs {_nodes(step)}" if step else "stops") for step in (one, other))
                return at(number, f"step {number}", ran, rival, after)
            (node, update), (_, rival) = _only_in(one, other)[0], _only_in(other, one)[0]
            return at(number, f"step {number}, the update of {quoted(node)}", update, rival, after)
    missing, extra = _only_in(left.chunks, right.chunks), _only_in(right.chunks, left.chunks)
    if left.outcome[0] == "raises" and not (missing and extra):
        missing = extra = []  # whether the chunks of a failing step arrive is not fixed
    if (missing or extra) and left.outcome[0] == right.outcome[0]:
        number = (left.chunks.index(missing[0]) if missing else right.chunks.index(extra[0])) + 1
        # The step that made a chunk may be logged after it, and says more.
        return at(len(left.moments), f"chunk {number}", (missing or [ABSENT])[0], (extra or [ABSENT])[0])
    if left.outcome == right.outcome:
        return None
    if left.outcome[0] == right.outcome[0] == "gives":
        return at(len(left.moments), "its result", left.outcome[1], right.outcome[1])
    outcome, rival = (Value("", f"{verb} {show(value)}".strip()) for verb, value in (left.outcome, right.outcome))
    return at(len(left.moments), "its result", outcome, rival)


def _moment(record: Record, event: int) -> float:
    return record.moments[event] if event < len(record.moments) else record.moments[-1] + 0.5


def _only_in(items: Iterable[Any], others: Iterable[Any]) -> list[Any]:
    return list((Counter(items) - Counter(others)).elements())


def _nodes(step: Step) -> str:
    counts = Counter(node for node, _ in step)
    return ", ".join(quoted(node) + (f" {times} times" if times > 1 else "") for node, times in counts.items())


def _trail(steps: list[Step]) -> str:
    return " -> ".join(["…"] * (len(steps) > 5) + [_nodes(step) for step in steps[-5:]])
