"""Scope analysis: which variable each name is, and which import a variable came from.

It walks with a stack of its own, so that neither a long chain of calls nor a long `elif` overflows Python's.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

API_PACKAGES = ("langgraph", "graphgen")

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(eq=False)
class Variable:
    origins: set[str | None] = field(default_factory=set)  # the dotted name of each import; None for other bindings
    mentions: list[ast.Name] = field(default_factory=list)


@dataclass(eq=False)
class _Scope:
    node: ast.AST
    outer: _Scope | None
    bound: list[tuple[str, str | None]] = field(default_factory=list)
    mentions: list[ast.Name] = field(default_factory=list)
    globals: set[str] = field(default_factory=set)
    nonlocals: set[str] = field(default_factory=set)
    variables: defaultdict[str, Variable] = field(default_factory=lambda: defaultdict(Variable))

    @cached_property
    def locals(self) -> set[str]:
        return {name for name, _ in self.bound} - self.globals - self.nonlocals


class ModuleIndex:
    """One module's tree, with the parent of each node and the variable of each name."""

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.parent: dict[ast.AST, ast.AST] = {}
        self.identifiers: set[str] = set()
        self.star_imports: list[str] = []
        self._by_type: defaultdict[type, list[ast.AST]] = defaultdict(list)
        self._variables: dict[ast.AST, Variable] = {}
        self._scopes = [_Scope(tree, None)]
        self._aliases: list[tuple[ast.alias, str, _Scope]] = []
        self._collect()
        self._bind()

    def nodes(self, *kinds: type) -> list:
        """Every node of these types, in the order of the source."""
        return sorted((node for kind in kinds for node in self._by_type[kind]), key=start)

    def variable(self, node: ast.Name | ast.alias) -> Variable:
        return self._variables[node]

    def origins(self, node: ast.expr) -> set[str | None]:
        """What a name or dotted name may be, such as {"langgraph.graph.END"}. None stands for anything not imported."""
        suffix = ""
        while isinstance(node, ast.Attribute):
            suffix = f".{node.attr}{suffix}"
            node = node.value
        if not isinstance(node, ast.Name):
            return {None}
        origins = self.variable(node).origins or {f"{module}.{node.id}" for module in self.star_imports} or {None}
        return {origin and origin + suffix for origin in origins}

    def api_name(self, node: ast.expr) -> str | None:
        """The name, such as "END", if the expression is certain to be that name of LangGraph's."""
        names = {
            origin.rpartition(".")[2] if origin and origin.partition(".")[0] in API_PACKAGES else None
            for origin in self.origins(node)
        }
        return names.pop() if len(names) == 1 else None

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parent:
            node = self.parent[node]
            yield node

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(each for each in self.ancestors(node) if isinstance(each, ast.stmt))

    def function(self, node: ast.AST) -> ast.AST | None:
        return next((each for each in self.ancestors(node) if isinstance(each, _FUNCTIONS)), None)

    @cached_property
    def simple_statements(self) -> dict[ast.stmt, int]:
        """The statements that hold no others, numbered in order. LibCST's small statements are the same list."""
        kinds = [k for k in self._by_type if issubclass(k, ast.stmt) and not {"body", "cases"} & set(k._fields)]
        return {statement: number for number, statement in enumerate(self.nodes(*kinds))}

    def _collect(self) -> None:
        stack: list[tuple[ast.AST, _Scope]] = [(self.tree, self._scopes[0])]
        while stack:
            node, scope = stack.pop()
            self._by_type[type(node)].append(node)
            self._note_bindings(node, scope)
            inner = scope
            if isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
                self._scopes.append(inner := _Scope(node, scope))
            if isinstance(node, _FUNCTIONS):
                inner.bound += [(arg.arg, None) for arg in ast.iter_child_nodes(node.args) if isinstance(arg, ast.arg)]
            for name, value in ast.iter_fields(node):
                # Defaults, decorators, annotations and bases belong to the scope around a definition.
                child_scope = inner if name == "body" or isinstance(node, _COMPREHENSIONS) else scope
                for child in value if isinstance(value, list) else (value,):
                    if isinstance(child, ast.AST) and not isinstance(child, ast.expr_context):
                        self.parent[child] = node
                        stack.append((child, child_scope))

    def _note_bindings(self, node: ast.AST, scope: _Scope) -> None:
        match node:
            case ast.Name(id=name, ctx=context):
                if not isinstance(context, ast.Load):
                    while isinstance(self.parent[node], ast.NamedExpr) and isinstance(scope.node, _COMPREHENSIONS):
                        scope = scope.outer or scope
                    scope.bound.append((name, None))
                scope.mentions.append(node)
            case ast.Import(names=aliases):
                for alias in aliases:
                    top = alias.name.partition(".")[0]
                    self._note_import(alias, alias.asname or top, alias.name if alias.asname else top, scope)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                module = "." * level + (module or "")
                for alias in aliases:
                    if alias.name == "*":
                        self.star_imports.append(module)
                    self._note_import(alias, alias.asname or alias.name, f"{module}.{alias.name}", scope)
            case ast.Global(names=names):
                scope.globals.update(names)
            case ast.Nonlocal(names=names):
                scope.nonlocals.update(names)
            case ast.MatchMapping(rest=str(name)):
                scope.bound.append((name, None))
            case ast.stmt(name=str(name)) | ast.ExceptHandler(name=str(name)) | ast.pattern(name=str(name)):  # type: ignore[misc]
                scope.bound.append((name, None))

    def _note_import(self, alias: ast.alias, name: str, origin: str, scope: _Scope) -> None:
        scope.bound.append((name, origin))
        self._aliases.append((alias, name, scope))

    def _bind(self) -> None:
        for scope in self._scopes:
            for name, origin in scope.bound:
                self._look_up(name, scope).origins.add(origin)
            for node in scope.mentions:
                self._variables[node] = variable = self._look_up(node.id, scope)
                variable.mentions.append(node)
        for alias, name, scope in self._aliases:
            self._variables[alias] = self._look_up(name, scope)

    def _look_up(self, name: str, first: _Scope) -> Variable:
        self.identifiers.add(name)
        scope = first
        while scope.outer and name not in scope.globals:
            if name in scope.locals and (scope is first or not isinstance(scope.node, ast.ClassDef)):
                return scope.variables[name]
            scope = scope.outer
        return self._scopes[0].variables[name]


def start(node: ast.AST) -> tuple[int, int]:
    return node.lineno, node.col_offset  # type: ignore[attr-defined]


def end(node: ast.AST) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset  # type: ignore[attr-defined]


def call_lines(call: ast.Call) -> range:
    """The lines that a frame may report while it makes this call."""
    last = end(call.func)[0]
    is_link = isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Call)
    return range(last if is_link else call.lineno, last + 1)
