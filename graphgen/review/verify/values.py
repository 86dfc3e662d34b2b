"""Logged values without their ids and times, and the first place at which two of them differ."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from graphgen.review.outline import printable

_ID = re.compile(r"(?<![\da-f])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{32})(?![\da-f])|(?<= at )0x[\da-f]+")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?")
_CLOCK = re.compile(r"(?<![\d:T ])(?<!\d )\d\d:\d\d:\d\d(?:\.\d+)?(?![\d:])|(?<=\D )\d\d:\d\d:\d\d(?:\.\d+)?(?![\d:])")
_DURATION_KEY = re.compile(r"(?:^|_)(?:elapsed|duration|latency|took|time|timestamp|seconds|secs|ms)(?:_|$)", re.I)
_ID_KEYS = ("id", "tool_call_id", "run_id", "system_fingerprint")
_TWO_DAYS = 2 * 86_400  # any time zone's today
_LONGEST_SHOWN = 300


class Value(NamedTuple):
    """A value in a form that can be hashed. A mapping's parts are its (key, value) pairs, in a fixed order."""

    type: str
    text: str = ""
    parts: tuple[Any, ...] = ()
    is_mapping: bool = False


ABSENT, ID, TIME, IGNORED = (Value("", text) for text in ("(nothing)", "<id>", "<time>", "<ignored>"))


class Scrubber:
    def __init__(self, folders: Iterable[str], ignored: Collection[str]) -> None:
        self.folders = re.compile("|".join(map(re.escape, sorted(folders, key=len, reverse=True))))
        self.ignored = ignored
        self.now = time.time()

    def scrub(self, logged: Any, has_ids: bool = False) -> Value:
        """`has_ids` holds inside LangChain's objects, where a model's provider makes up every id."""
        if isinstance(logged, str):
            return Value("str", repr(self._text(logged)))
        if isinstance(logged, list):
            return Value("list", parts=tuple(self.scrub(item, has_ids) for item in logged))
        if not isinstance(logged, dict):
            return TIME if self._is_now(logged) else Value(type(logged).__name__, repr(logged))
        if "items" in logged:
            items = [self.scrub(item, has_ids) for item in logged["items"]]
            return Value(
                logged["type"], parts=tuple(sorted(items) if logged["type"] in ("set", "frozenset") else items)
            )
        has_ids = has_ids or logged["has_ids"]
        pairs = ((self.scrub(key), self._field(key, item, has_ids)) for key, item in logged["fields"])
        return Value(logged["type"], parts=tuple(sorted(pairs)), is_mapping=True)

    def _field(self, key: Any, logged: Any, has_ids: bool) -> Value:
        if not isinstance(key, str):
            return self.scrub(logged, has_ids)
        if key in self.ignored:
            return IGNORED
        if has_ids and key in _ID_KEYS:
            return ID
        if _DURATION_KEY.search(key) and (isinstance(logged, float) or (has_ids and isinstance(logged, int))):
            return TIME
        value = self.scrub(logged, has_ids and key != "args")  # a tool's arguments are the program's own data
        is_of_one_step = key == "__interrupt__" or (key in ("interrupts", "next") and value.type == "tuple")
        return value._replace(parts=tuple(sorted(value.parts))) if is_of_one_step else value

    def _text(self, text: str) -> str:
        text = _ID.sub("<id>", self.folders.sub("<project>", text))
        return _CLOCK.sub("<time>", _MOMENT.sub(self._moment, text))

    def _moment(self, found: re.Match[str]) -> str:
        """A date far from today is the program's data, and does count."""
        with suppress(ValueError, OverflowError, OSError):
            if abs(datetime.fromisoformat(found[1]).timestamp() - self.now) < _TWO_DAYS:
                return "<time>"
        return found[0]

    def _is_now(self, number: Any) -> bool:
        """As seconds since 1970, or as thousandths, millionths or billionths of one."""
        is_number = type(number) in (int, float)
        return is_number and any(abs(number / 1000**power - self.now) < _TWO_DAYS for power in range(4))


def narrow(left: Value, right: Value) -> tuple[str, Value, Value]:
    """The path to the first part that differs, and that part on each side."""
    path = ""
    while (left.type, left.is_mapping) == (right.type, right.is_mapping) and left.parts != right.parts:
        first, second = (dict(side.parts) if side.is_mapping else dict(enumerate(side.parts)) for side in (left, right))
        key = next((key for key in (*first, *second) if first.get(key) != second.get(key)), None)
        if key is None or left.type in ("set", "frozenset"):
            break
        is_attribute = left.is_mapping and left.type != "dict" and show(key)[1:-1].isidentifier()
        path += f".{show(key)[1:-1]}" if is_attribute else f"[{show(key) if left.is_mapping else key}]"
        left, right = first.get(key, ABSENT), second.get(key, ABSENT)
    return path, left, right


def show(value: Value, start: int = 0) -> str:
    text = _written(value)
    return printable(
        "…" * bool(start) + text[start : start + _LONGEST_SHOWN] + "…" * (len(text) > start + _LONGEST_SHOWN)
    )


def show_both(left: Value, right: Value) -> tuple[str, str]:
    """Long values are shown from just before the first character that differs."""
    pairs = enumerate(zip(_written(left), _written(right), strict=False))
    shared = next(
        (place for place, (one, other) in pairs if one != other), min(len(_written(left)), len(_written(right)))
    )
    start = 0 if shared < _LONGEST_SHOWN - 40 else shared - 40
    return show(left, start), show(right, start)


def _written(value: Value) -> str:
    if value.text:
        return value.text
    if value.is_mapping:
        inside = "{" + ", ".join(f"{_written(key)}: {_written(item)}" for key, item in value.parts) + "}"
        return inside if value.type == "dict" else f"{value.type}({inside})"
    inside = ", ".join(map(_written, value.parts))
    return f"[{inside}]" if value.type == "list" else f"{value.type}({inside})"
