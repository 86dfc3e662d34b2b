"""What a check reports, and the words that all of them use."""

from __future__ import annotations

import enum
import json
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from graphgen.diagnostics import Site, did_you_mean
from graphgen_runtime.engine.names import DEFAULT_ERROR_HANDLER, END, ERROR_HANDLER_PREFIX, ROOT, START

_SPECIAL = {START: "START", END: "END", ROOT: "the whole state", DEFAULT_ERROR_HANDLER: "the default error handler"}
_MOST_LISTED = 4
_MOST_CHOICES = 500  # each suggestion scans them all


class Finding(NamedTuple):
    site: Site
    message: str
    remedy: str
    subject: str = ""  # tells apart the findings of one check on one line; the same mistake is reported once


def quoted(name: Any) -> str:
    """A node, key or answer as the user would write it, on one line."""
    if isinstance(name, enum.Enum):
        return f"{type(name).__name__}.{name.name}"
    if not isinstance(name, str):
        return repr(name)
    if name.startswith(ERROR_HANDLER_PREFIX):
        return f"the error handler of {quoted(name.removeprefix(ERROR_HANDLER_PREFIX))}"
    return _SPECIAL.get(name) or json.dumps(name, ensure_ascii=not name.isprintable())


def listed(names: Iterable[Any]) -> str:
    words = [quoted(name) for name in names]
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED - 1 :] = [f"{len(words) - _MOST_LISTED + 1:,} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def suggestion(word: Any, choices: Collection[Any]) -> str:
    if not isinstance(word, str) or len(choices) > _MOST_CHOICES:
        return ""
    return did_you_mean(word, (each for each in choices if type(each) is str and each.isprintable()))
