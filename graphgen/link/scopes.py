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

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(eq=False)
class Variable:
    name: str
    owner: ast.AST  # the module, class, function or comprehension
    bindings: list[ast.AST] = field(default_factory=list)  # each target, import, parameter or definition
    origins: set[str | None] = field(default_factory=set)  # the dotted name of each import; None for other bindings
    mentions: list[ast.Name] = field(default_factory=list)


@dataclass(eq=False)
class _Scope:
    node: ast.AST
    outer: _Scope | None
    bound: list[tuple[str, str | None, ast.AST]] = field(default_factory=list)
    mentions: list[ast.Name] = field(default_factory=list)
    globals: set[str] = field(default_factory=set)
    nonlocals: set[str] = field(default_factory=set)
    variables: dict[str, Variable] = field(default_factory=dict)

    @cached_property
    def locals(self) -> set[str]:
        return {name for name, _, _ in self.bound} - self.globals - self.nonlocals

    def variable(self, name: str) -> Variable:
        if name not in self.variables:
            self.variables[name] = Variable(name, self.node)
        return self.variables[name]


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
        self._ordered: dict[tuple[type, ...], list] = {}
        self._collect()
        self._bind()

    def nodes(self, *kinds: type) -> list:
        """Every node of these types, in the order of the source."""
        if kinds not in self._ordered:
            self._ordered[kinds] = sorted((node for kind in kinds for node in self._by_type[kind]), key=start)
        return self._ordered[kinds]

    def variable(self, node: ast.AST) -> Variable:
        """The variable that a name mentions, or that an import, a parameter or a definition binds."""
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
        while not isinstance(node := self.parent[node], ast.stmt):
            pass
        return node

    def function(self, node: ast.AST) -> ast.AST | None:
        return next((each for each in self.ancestors(node) if isinstance(each, FUNCTIONS)), None)

    def is_in_text(self, node: ast.AST) -> bool:
        """Whether it is inside an f-string or a t-string."""
        return node in self._in_text

    @cached_property
    def _in_text(self) -> set[ast.AST]:
        kinds = [kind for kind in self._by_type if kind.__name__ in ("JoinedStr", "TemplateStr")]
        return {node for text in self.nodes(*kinds) for node in ast.walk(text)}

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
            if type(node) is ast.Constant:  # most of a large module
                continue
            self._note_bindings(node, scope)
            inner = scope
            if isinstance(node, (*FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
                self._scopes.append(inner := _Scope(node, scope))
            if isinstance(node, FUNCTIONS):
                parameters = (each for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg))
                inner.bound += [(each.arg, None, each) for each in parameters]
            for name, value in ast.iter_fields(node):
                # Defaults, decorators, annotations and bases belong to the scope around a definition.
                child_scope = inner if name == "body" or isinstance(node, _COMPREHENSIONS) else scope
                if name == "iter" and node in getattr(scope.node, "generators", ())[:1]:
                    child_scope = scope.outer or scope  # and so does what a comprehension iterates over first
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
                    scope.bound.append((name, None, node))
                scope.mentions.append(node)
            case ast.Import(names=aliases):
                for alias in aliases:
                    top = alias.name.partition(".")[0]
                    scope.bound.append((alias.asname or top, alias.name if alias.asname else top, alias))
            case ast.ImportFrom(module=module, names=aliases, level=level):
                module = "." * level + (module or "")
                for alias in aliases:
                    if alias.name == "*":
                        self.star_imports.append(module)
                    scope.bound.append((alias.asname or alias.name, f"{module}.{alias.name}", alias))
            case ast.Global(names=names):
                scope.globals.update(names)
            case ast.Nonlocal(names=names):
                scope.nonlocals.update(names)
            case ast.MatchMapping(rest=str(name)):
                scope.bound.append((name, None, node))
            case ast.stmt(name=str(name)) | ast.ExceptHandler(name=str(name)) | ast.pattern(name=str(name)):  # type: ignore[misc]
                scope.bound.append((name, None, node))

    def _bind(self) -> None:
        for scope in self._scopes:
            for name, origin, binding in scope.bound:
                self._variables[binding] = variable = self._look_up(name, scope)
                variable.origins.add(origin)
                variable.bindings.append(binding)
            for node in scope.mentions:
                self._variables[node] = variable = self._look_up(node.id, scope)
                variable.mentions.append(node)

    def _look_up(self, name: str, first: _Scope) -> Variable:
        self.identifiers.add(name)
        scope = first
        while scope.outer and name not in scope.globals:
            if name in scope.locals and (scope is first or not isinstance(scope.node, ast.ClassDef)):
                return scope.variable(name)
            scope = scope.outer
        return self._scopes[0].variable(name)


def start(node: ast.AST) -> tuple[int, int]:
    return node.lineno, node.col_offset  # type: ignore[attr-defined]


def end(node: ast.AST) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset  # type: ignore[attr-defined]


def last_name(node: ast.expr) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", "")


def method_of(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else ""


def assigned_by(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Assign):
        return node.targets
    return [node.target] if isinstance(node, ast.AnnAssign) and node.value else []


def call_lines(call: ast.Call) -> range:
    """The lines that a frame may report while it makes this call."""
    last = end(call.func)[0]
    is_link = isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Call)
    return range(last if is_link else call.lineno, last + 1)
