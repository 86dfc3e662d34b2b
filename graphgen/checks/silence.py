"""`# graphgen: ignore[name, ...]`, at the end of a line or alone on the line above it."""

from __future__ import annotations

import io
import re
import tokenize
from collections import defaultdict
from collections.abc import Mapping

from graphgen.diagnostics import notebook_source

_COMMENT = re.compile(r"#\s*graphgen:\s*ignore(?:\s*\[([^\]]*)\]|(?![\w-]|\s*\[))")
_EVERY_CHECK = "*"


def read_silences(file: str) -> dict[int, set[str]]:
    """The names of the checks that are silenced on each line."""
    silences: dict[int, set[str]] = defaultdict(set)
    try:
        cells = notebook_source(file)
        with io.StringIO(cells) if cells else tokenize.open(file) as source:
            has_any = _COMMENT.search(source.read())
            source.seek(0)
            tokens = list(tokenize.generate_tokens(source.readline)) if has_any else []
    except (OSError, SyntaxError, UnicodeError, tokenize.TokenError):
        return {}
    for token in tokens:
        if token.type == tokenize.COMMENT and (match := _COMMENT.search(token.string)):
            is_alone = token.line.lstrip().startswith("#")
            names = [_EVERY_CHECK] if match[1] is None else match[1].split(",")
            silences[token.start[0] + is_alone].update(name.strip() for name in names)
    return silences


def is_silenced(silences: Mapping[int, set[str]], line: int, name: str) -> bool:
    return not silences.get(line, set()).isdisjoint((name, _EVERY_CHECK))
