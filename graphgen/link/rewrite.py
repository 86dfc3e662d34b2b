"""Applies Edits to a module's bytes. LibCST keeps every other byte: encoding, line ends, spacing and comments."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import libcst as cst
from libcst.helpers import get_full_name_for_node

from graphgen.diagnostics import refusal
from graphgen.link.calls import CallRewriter, comments_in, dotted_name, lost_comments, without
from graphgen.link.edits import Edits
from graphgen.link.folding import Folded
from graphgen.link.imports import runtime_module
from graphgen.link.module import Module
from graphgen_runtime.aliases import RUNTIME

# The body of a line that has lost its statements. LibCST would drop an empty one, with the comments above it.
_EMPTIED = (cst.Pass(),)
# `lazy import` has classes of its own, with the same fields, in the versions of LibCST that can read it.
_IMPORTS: Any = (cst.Import, getattr(cst, "LazyImport", cst.Import))
_FROM_IMPORTS: Any = (cst.ImportFrom, getattr(cst, "LazyImportFrom", cst.ImportFrom))


@dataclass(frozen=True)
class Insertion:
    """Generated text for a module. It is never parsed, as wiring can be large."""

    text: str
    after_imports: bool = False  # otherwise right after the docstring and `__future__`
    header: Sequence[str] = ()  # comment lines for the top of the file


def rewrite(module: Module, edits: Edits, insertion: Insertion | None) -> bytes:
    index = module.index
    changing = {each for each, n in index.simple_statements.items() if n in edits.calls or _imports_api(each)}
    folded = Folded(module.source, index, changing, edits)
    try:
        tree = cst.parse_module(folded.source)
    except cst.ParserSyntaxError as error:
        message = f"LibCST cannot read this file: {' '.join(error.message.split())}"
        raise refusal(message, module.path, "Upgrade libcst, or build the graph in a module of its own.") from None
    except (SyntaxError, UnicodeError):  # Python itself lets such bytes pass in a comment
        raise refusal("this file is not in the encoding that it declares", module.path, "Save it as UTF-8.") from None
    tree = tree.visit(_Rewriter(edits, iter(folded.numbers)))
    if insertion is None:
        return folded.unfold(tree.bytes)
    # Escapes mean the same in literals, and do for comments.
    code = _with_placeholder(tree, folded.marker, insertion).code.encode(tree.encoding, "backslashreplace")
    text = insertion.text.rstrip("\n").replace("\n", tree.default_newline)
    return folded.unfold(code, text.encode(tree.encoding.removesuffix("-sig"), "backslashreplace"))


def _imports_api(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Import):
        return any(runtime_module(alias.name) for alias in statement.names)
    return isinstance(statement, ast.ImportFrom) and bool(runtime_module(statement.module or ""))


class _Rewriter(cst.CSTTransformer):
    def __init__(self, edits: Edits, numbers: Iterator[int | None]) -> None:
        self.edits = edits
        self.numbers = numbers
        self.orphans: list[cst.Comment] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, cst.BaseExpression | cst.SimpleStatementLine | cst.SimpleStatementSuite)

    def leave_SimpleStatementSuite(
        self, original_node: cst.SimpleStatementSuite, updated_node: cst.SimpleStatementSuite
    ) -> cst.SimpleStatementSuite:
        return updated_node.with_changes(body=self._statements(updated_node.body))

    def leave_SimpleStatementLine(
        self, original_node: cst.SimpleStatementLine, updated_node: cst.SimpleStatementLine
    ) -> cst.SimpleStatementLine:
        """A line that is left with no statement keeps only comments, which `_close_gaps` hands to the next line."""
        body = self._statements(updated_node.body)
        if not body:
            self.orphans += comments_in(updated_node.trailing_whitespace)
        lines = [*updated_node.leading_lines, *self._take_orphans()]
        return updated_node.with_changes(body=body or _EMPTIED, leading_lines=lines)

    def leave_IndentedBlock(self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock) -> cst.BaseSuite:
        return updated_node.with_changes(**_close_gaps(updated_node.body, updated_node.footer))

    def leave_Module(self, original_node: cst.Module, updated_node: cst.Module) -> cst.Module:
        return updated_node.with_changes(
            **_close_gaps(updated_node.body, [*self._take_orphans(), *updated_node.footer])
        )

    def _take_orphans(self) -> list[cst.EmptyLine]:
        orphans, self.orphans = self.orphans, []
        return [cst.EmptyLine(comment=comment) for comment in orphans]

    def _statements(self, body: Sequence[cst.BaseSmallStatement]) -> list[cst.BaseSmallStatement]:
        kept = [changed for statement in body if (changed := self._statement(statement))]
        if kept and kept[-1].semicolon is not body[-1].semicolon:
            kept[-1] = kept[-1].with_changes(semicolon=body[-1].semicolon)
        return kept

    def _statement(self, statement: cst.BaseSmallStatement) -> cst.BaseSmallStatement | None:
        number = next(self.numbers)
        if number is None:
            return statement
        if isinstance(statement, (_IMPORTS, _FROM_IMPORTS)):
            return self._import(statement, self.edits.unused_imports.get(number))
        if number not in self.edits.calls:
            return statement
        rewriter = CallRewriter(self.edits.calls[number])
        changed = cst.ensure_type(statement.visit(rewriter), cst.BaseSmallStatement)  # type: ignore[type-abstract]
        if isinstance(changed, cst.Expr) and isinstance(changed.value, cst.Name):  # it held only edges
            self.orphans += comments_in(statement)
            return None
        self.orphans += rewriter.comments_left_over()
        return changed

    def _import(self, statement: Any, unused: set[int] | None) -> cst.BaseSmallStatement | None:
        if unused and not isinstance(statement.names, cst.ImportStar):
            names = without(statement.names, unused)
            self.orphans += lost_comments(statement.names, names) if names else comments_in(statement)
            if not names:
                return None
            statement = statement.with_changes(names=names)
        if isinstance(statement, _IMPORTS):
            return statement.with_changes(names=[new for alias in statement.names for new in _import_aliases(alias)])
        if statement.module is None or statement.relative:
            return statement
        module = runtime_module(get_full_name_for_node(statement.module) or "")
        return statement.with_changes(module=dotted_name(module)) if module else statement


def _import_aliases(alias: cst.ImportAlias) -> list[cst.ImportAlias]:
    module = runtime_module(alias.evaluated_name)
    if module is None:
        return [alias]
    if alias.asname:
        return [alias.with_changes(name=dotted_name(module))]
    # `import langgraph.errors` binds the name `langgraph`.
    top = cst.AsName(cst.Name(alias.evaluated_name.partition(".")[0]))
    package = alias.with_changes(name=cst.Name(RUNTIME), asname=top)
    return [package] if module == RUNTIME else [cst.ImportAlias(dotted_name(module)), package]


def _close_gaps(body: Sequence[cst.BaseStatement], footer: Sequence[cst.EmptyLine]) -> dict[str, list]:
    """Remove emptied lines. Their comments stay, and so does the blank line that began their paragraph."""
    kept: list[cst.BaseStatement] = []
    carried: list[cst.EmptyLine] = []
    for statement in body:
        lines = statement.leading_lines  # type: ignore[attr-defined]
        while carried and lines and not carried[-1].comment and not lines[0].comment:
            carried.pop()
        carried += lines
        if not isinstance(statement, cst.SimpleStatementLine) or statement.body is not _EMPTIED:
            kept.append(statement.with_changes(leading_lines=carried) if carried else statement)
            carried = []
    while carried and not carried[-1].comment:
        carried.pop()
    return {"body": kept, "footer": [*carried, *footer]}


def _with_placeholder(module: cst.Module, placeholder: str, insertion: Insertion) -> cst.Module:
    body = list(module.body)
    position = 0 if module.get_docstring() is None else 1
    while position < len(body) and _goes_first(body[position], insertion.after_imports):
        position += 1
    is_block = "\n" in insertion.text.strip()
    line = cst.SimpleStatementLine([cst.Expr(cst.Name(placeholder))])
    above = [cst.EmptyLine()] if position else []
    if position < len(body):
        lines = list(body[position].leading_lines)
        blank = next((n for n, each in enumerate(lines) if each.comment), len(lines))
        if is_block:
            lines = [cst.EmptyLine(), cst.EmptyLine(), *lines[blank:]]
        elif _goes_first(body[position], imports=True):  # join the imports' paragraph
            above, lines = lines[:blank], lines[blank:]
        body[position] = body[position].with_changes(leading_lines=lines)
    body.insert(position, line.with_changes(leading_lines=above))

    # A shebang and a coding line count only on the first two lines.
    comments = [each.comment.value if each.comment else "" for each in module.header[:2]]
    fixed = max((n for n, text in enumerate(comments, 1) if text.startswith("#!") or "coding" in text), default=0)
    added = [cst.EmptyLine(comment=cst.Comment(text)) for text in insertion.header]
    return module.with_changes(body=body, header=[*module.header[:fixed], *added, *module.header[fixed:]])


def _goes_first(line: cst.BaseStatement, imports: bool) -> bool:
    if not isinstance(line, cst.SimpleStatementLine):
        return False
    first = line.body[0]
    if isinstance(first, cst.ImportFrom) and first.module and get_full_name_for_node(first.module) == "__future__":
        return True
    return imports and all(isinstance(each, (_IMPORTS, _FROM_IMPORTS)) for each in line.body)
