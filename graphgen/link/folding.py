"""Keeps from LibCST what link does not change. Its tree takes several hundred times the memory of the text."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Container
from itertools import groupby

from graphgen.link.scopes import ModuleIndex


class Folded:
    """A module's source, with one name in place of each run of top-level statements that stay as they are."""

    def __init__(self, source: bytes, index: ModuleIndex, changing: Container[ast.stmt]) -> None:
        self.marker = "graphgen_text"
        while self.marker.encode() in source:
            self.marker += "_"
        self._hidden: list[bytes] = []
        # For each simple statement of `self.source`, its number in the module; None for a fold.
        self.numbers: list[int | None] = []

        inside: dict[ast.AST, list[ast.stmt]] = {top: [] for top in index.tree.body}
        for statement in index.simple_statements:
            inside[next(each for each in (statement, *index.ancestors(statement)) if each in inside)].append(statement)
        lines = source.splitlines(keepends=True)
        sharers = Counter(line for top in index.tree.body for line in {top.lineno, top.end_lineno})

        def can_hide(top: ast.stmt) -> bool:
            has_own_lines = sharers[top.lineno] == sharers[top.end_lineno] == 1
            begins_line = _first_line(top) == top.lineno or lines[_first_line(top) - 1].startswith(b"@")
            # The first statement may be the docstring, and its line may hold a BOM. Imports place the wiring.
            is_landmark = top is index.tree.body[0] or isinstance(top, ast.Import | ast.ImportFrom)
            return has_own_lines and begins_line and not is_landmark and not any(s in changing for s in inside[top])

        pieces, done = [], 0
        for is_hidden, group in groupby(index.tree.body, can_hide):
            run = list(group)
            if not is_hidden:
                self.numbers += [index.simple_statements[each] for top in run for each in inside[top]]
                continue
            first, last = _first_line(run[0]) - 1, run[-1].end_lineno or 0
            text = b"".join(lines[first:last])
            hidden = text.rstrip(b"\r\n")
            pieces += [*lines[done:first], f"{self.marker}{len(self._hidden)}".encode(), text[len(hidden) :]]
            self._hidden.append(hidden)
            self.numbers.append(None)
            done = last
        self.source = b"".join([*pieces, *lines[done:]])

    def unfold(self, rewritten: bytes, inserted: bytes = b"") -> bytes:
        """Put the hidden text back, and `inserted` where the bare marker stands."""
        marks = self.marker.encode() + rb"(\d*)"
        return re.sub(marks, lambda mark: self._hidden[int(mark[1])] if mark[1] else inserted, rewritten)


def _first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
