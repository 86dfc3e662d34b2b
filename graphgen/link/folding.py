"""Keeps from LibCST what link does not change, and most of what it deletes.

LibCST's tree takes several hundred times the memory of the text, and 0.1 ms for each route or edge.
"""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from contextlib import suppress
from itertools import accumulate, groupby, pairwise

from graphgen.link.edits import Edits
from graphgen.link.scopes import ModuleIndex

_FEWEST_ITEMS = 8  # of a dict or list that is worth folding
_LINE_END = re.compile(rb"\r\n?|\n")

_Cut = tuple[int, int, bytes]  # where it starts and ends in the source, and what takes its place


class Folded:
    """A module's source, with a name in place of each run of top-level statements, and each large dict or list, that
    stays as it is. Of a large path map or a run of edges that goes, only the comments are left."""

    def __init__(self, source: bytes, index: ModuleIndex, changing: Set[ast.stmt], edits: Edits) -> None:
        self.marker = "graphgen_text"
        while self.marker.encode() in source:
            self.marker += "_"
        self._original, self._index = source, index
        self._lines = source.splitlines(keepends=True)
        self._offsets = [0, 0, *accumulate(map(len, self._lines))]  # by line number
        self._sharers = Counter(line for each in index.simple_statements for line in {each.lineno, each.end_lineno})
        self._hidden: list[bytes] = []
        self._is_utf8 = False
        with suppress(SyntaxError):  # LibCST reports it
            self._is_utf8 = tokenize.detect_encoding(io.BytesIO(source).readline)[0].startswith("utf-8")
        # For each simple statement of `self.source`, its number in the module; None for a fold.
        self.numbers: list[int | None] = []

        edge_cuts = dict(self._edge_cuts(edits.emptied))
        shown = changing - edge_cuts.keys()
        cuts = [*edge_cuts.values(), *self._statement_cuts(changing, edge_cuts.keys())]
        cuts += self._collection_cuts(shown, edits.dropped_maps)
        pieces, done = [], 0
        for first, last, text in sorted(cuts):
            pieces += [source[done:first], text]
            done = last
        self.source = b"".join([*pieces, source[done:]])

    def unfold(self, rewritten: bytes, inserted: bytes = b"") -> bytes:
        """Put the hidden text back, and `inserted` where the bare marker stands."""
        marks = self.marker.encode() + rb"(\d*)"
        return re.sub(marks, lambda mark: self._hidden[int(mark[1])] if mark[1] else inserted, rewritten)

    def _hide(self, first: int, last: int) -> _Cut:
        self._hidden.append(self._original[first:last])
        return first, last, f"{self.marker}{len(self._hidden) - 1}".encode()

    def _statement_cuts(self, changing: Set[ast.stmt], cut: Set[ast.stmt]) -> Iterator[_Cut]:
        index, tops = self._index, self._index.tree.body
        inside: defaultdict[ast.AST, list[ast.stmt]] = defaultdict(list)
        for statement in index.simple_statements:
            top: ast.AST = statement
            while index.parent[top] is not index.tree:
                top = index.parent[top]
            inside[top].append(statement)
        sharers = Counter(line for top in tops for line in {top.lineno, top.end_lineno})

        def can_hide(top: ast.stmt) -> bool:
            # The first statement may be the docstring, and its line may hold a BOM. Imports place the wiring.
            if top is tops[0] or isinstance(top, ast.Import | ast.ImportFrom) or not changing.isdisjoint(inside[top]):
                return False
            begins_line = _first_line(top) == top.lineno or self._lines[_first_line(top) - 1].startswith(b"@")
            return begins_line and sharers[top.lineno] == sharers[top.end_lineno] == 1

        for is_hidden, group in groupby(tops, can_hide):
            run = list(group)
            if is_hidden:
                last = run[-1].end_lineno or 0
                end = self._offsets[last] + len(self._lines[last - 1].rstrip(b"\r\n"))
                self.numbers.append(None)
                yield self._hide(self._offsets[_first_line(run[0])], end)
            else:
                self.numbers += [index.simple_statements[s] for top in run for s in inside[top] if s not in cut]

    def _edge_cuts(self, emptied: Set[ast.stmt]) -> Iterator[tuple[ast.stmt, _Cut]]:
        """The statements of edges in the middle of a paragraph of them. The first and last keep its layout."""
        alone = [each for each in self._index.simple_statements if each in emptied and self._has_own_lines(each)]
        joined = [(first, second) for first, second in pairwise(alone) if self._is_one_paragraph(first, second)]
        for (_, statement), (following, _) in pairwise(joined):
            first, last = self._offsets[statement.lineno], self._offsets[(statement.end_lineno or 0) + 1]
            if statement is following and self._is_readable(first, last):
                indent = self._original[first : first + statement.col_offset]
                yield statement, (first, last, self._comment_lines(first, last, indent))

    def _has_own_lines(self, statement: ast.stmt) -> bool:
        is_continued = self._lines[(statement.end_lineno or 0) - 1].rstrip().endswith(b"\\")
        return self._sharers[statement.lineno] == self._sharers[statement.end_lineno] == 1 and not is_continued

    def _is_one_paragraph(self, first: ast.stmt, second: ast.stmt) -> bool:
        between = range(first.end_lineno or 0, second.lineno - 1)
        is_adjacent = all(self._lines[number].lstrip().startswith(b"#") for number in between)
        return is_adjacent and first.col_offset == second.col_offset

    def _collection_cuts(self, statements: Set[ast.stmt], dropped: Set[ast.expr]) -> Iterator[_Cut]:
        index, done = self._index, 0
        for node in index.nodes(ast.Dict, ast.List):
            items = node.values if isinstance(node, ast.Dict) else node.elts
            if len(items) < _FEWEST_ITEMS or node.lineno == 1 or index.is_in_text(node):
                continue
            first, last = self._offsets[node.lineno] + node.col_offset, self._offsets[node.end_lineno]
            last += node.end_col_offset
            if first < done or index.statement(node) not in statements:
                continue
            if not self._is_readable(self._offsets[node.lineno], last):
                continue
            if node in dropped:
                comments = self._comment_lines(first, last, b"")
                yield first, (done := last), b"[%b%b]" % (self._line_end(first) if comments else b"", comments)
            elif self._can_hide(node, first, last):
                yield self._hide(first, done := last)

    def _can_hide(self, node: ast.expr, first: int, last: int) -> bool:
        """Calls are counted, a deleted edge's comments must stay, and a name must not run into a keyword."""
        before, after = self._original[first - 1 : first], self._original[last : last + 1]
        is_in_edge = isinstance(node, ast.List) and b"#" in self._original[first:last]
        has_calls = any(isinstance(each, ast.Call) for each in ast.walk(node))
        return not (before.isalnum() or after.isalnum() or is_in_edge or has_calls)

    def _is_readable(self, first: int, last: int) -> bool:
        """The columns of `ast` count UTF-8 bytes."""
        return self._is_utf8 or self._original[first:last].isascii()

    def _comment_lines(self, first: int, last: int, indent: bytes) -> bytes:
        text = self._original[first:last]
        if b"#" not in text:
            return b""
        lines = io.StringIO(text.decode(errors="surrogateescape").lstrip(), newline=None)
        comments = (each.string for each in tokenize.generate_tokens(lines.readline) if each.type == tokenize.COMMENT)
        ending = self._line_end(first)
        return b"".join(indent + comment.encode(errors="surrogateescape") + ending for comment in comments)

    def _line_end(self, offset: int) -> bytes:
        found = _LINE_END.search(self._original, offset)
        return found[0] if found else b"\n"


def _first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
