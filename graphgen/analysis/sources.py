"""The program's own files as syntax trees, and the way from a live object to its lines."""

from __future__ import annotations

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from types import CodeType
from typing import Any

from graphgen.diagnostics import Site, notebook_source
from graphgen.project.model import absolute
from graphgen.trace.live import LiveProgram

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def last_name(node: ast.AST) -> str:
    """`c` for both `c` and `a.b.c`."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def parameters(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


class SourceFile:
    def __init__(self, path: str, tree: ast.Module) -> None:
        self.path = path
        self.nodes: list[tuple[ast.AST, ast.AST]] = [(tree, tree)]  # each with the scope that it is in
        self.functions: dict[tuple[int, str], list[Function]] = defaultdict(list)  # as a code object names them
        self.classes: dict[str, list[ast.ClassDef]] = defaultdict(list)
        self.calls: dict[str, list[ast.Call]] = defaultdict(list)
        for node, scope in self.nodes:
            if isinstance(node, ast.Call):
                self.calls[last_name(node.func)].append(node)
            elif isinstance(node, ast.ClassDef):
                self.classes[node.name].append(node)
                scope = node
            elif isinstance(node, Function):
                decorators = getattr(node, "decorator_list", ())
                first_line = decorators[0].lineno if decorators else node.lineno
                self.functions[first_line, getattr(node, "name", "<lambda>")].append(node)
                scope = node
            self.nodes += [(child, scope) for child in ast.iter_child_nodes(node) if child._fields]


class Sources:
    def __init__(self, program: LiveProgram) -> None:
        self.project = program.project
        self.modules = program.modules
        self._files: dict[str, SourceFile | None] = {}
        self._definitions: dict[int, tuple[str, Function] | None] = {}

    @cached_property
    def files(self) -> list[SourceFile]:
        return [file for path in sorted(set(self.modules.values())) if (file := self.file(str(path)))]

    def file(self, filename: str) -> SourceFile | None:
        """None for a library's file, and for one that cannot be read."""
        if filename not in self._files:
            path = absolute(filename)
            try:
                source = (notebook_source(str(path)) or path.read_bytes()) if self.project.owns(path) else None
                self._files[filename] = None if source is None else SourceFile(str(path), ast.parse(source))
            except (OSError, SyntaxError, ValueError, RecursionError):
                self._files[filename] = None
        return self._files[filename]

    def definition(self, code: CodeType) -> tuple[str, Function] | None:
        """The file and the `def` or `lambda` that a code object came from."""
        if id(code) not in self._definitions:  # equal code objects may come from different files
            file = self.file(code.co_filename)
            found = file.functions.get((code.co_firstlineno, code.co_name), []) if file else []
            if len(found) > 1:
                found = _innermost_around(code, found)
            names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
            matches = len(found) == 1 and [each.arg for each in parameters(found[0])] == names
            self._definitions[id(code)] = (file.path, found[0]) if file and matches else None
        return self._definitions[id(code)]

    def calls_at(self, site: Site, name: str) -> list[ast.Call]:
        file = self.file(site.file)
        return [call for call in (file.calls.get(name, ()) if file else ()) if covers(call, site.line)]

    def key_site(self, schema: Any, key: str, used_at: Site) -> Site:
        """The line that declares a key, in the schema or a base of it. Failing that, where the schema is used."""
        for file, definition in self._definitions_of(schema, used_at):
            for statement in definition.body:
                if isinstance(statement, ast.AnnAssign) and last_name(statement.target) == key:
                    return Site(file.path, statement.lineno)
        return used_at

    def _definitions_of(self, schema: Any, used_at: Site) -> Iterator[tuple[SourceFile, ast.ClassDef]]:
        # A TypedDict forgets its bases, so they are looked up by the names in its `class` line.
        pending = [schema]
        for cls in pending:
            path = self.modules.get(getattr(cls, "__module__", ""))
            file = self.file(str(path)) if path and isinstance(cls, type) else None
            if file and (namesakes := file.classes.get(cls.__name__)):
                above = [each for each in namesakes if each.lineno <= used_at.line] or namesakes
                definition = max(above, key=lambda each: each.lineno)
                yield file, definition
                bases = (vars(sys.modules[cls.__module__]).get(last_name(base)) for base in definition.bases)
                pending += [base for base in bases if isinstance(base, type) and base not in pending]


def covers(node: ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def _innermost_around(code: CodeType, lambdas: list[Function]) -> list[Function]:
    """Of the lambdas that start on one line, the one whose body holds the code's instructions."""
    spans = {
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if column is not None and (line, column) != (end_line, end_column)
    }
    # The final `return` may be placed at the whole lambda.
    around = [each for each in lambdas if spans and all(_holds(each.body, span) for span in spans - {_span(each)})]
    exact = [each for each in around if _span(each.body) in spans]
    return sorted(exact or around, key=lambda each: each.col_offset)[-1:]


def _span(node: Any) -> tuple[Any, Any]:
    return (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)


def _holds(node: Any, span: tuple[Any, Any]) -> bool:
    return isinstance(node, ast.expr) and _span(node)[0] <= span[0] and span[1] <= _span(node)[1]
