"""Which builders are plain as written: their calls always run, in one block, with literal edges."""

from __future__ import annotations

import ast
from bisect import bisect_right
from dataclasses import dataclass, field

from graphgen.link.scopes import ModuleIndex, Variable, end, start

EDGE_METHODS = frozenset(("add_edge", "set_entry_point", "set_finish_point"))
MAP_POSITIONS = {"add_conditional_edges": 2, "set_conditional_entry_point": 1}
BUILDER_METHODS = frozenset(("add_node", "add_sequence", "set_node_defaults", *EDGE_METHODS, *MAP_POSITIONS))

_VALUE_STATEMENTS = (ast.Expr, ast.Assign, ast.AnnAssign, ast.Return)


@dataclass
class WrittenBuilder:
    """A `StateGraph(...)` in the source, and the builder calls that certainly follow it."""

    constructor: ast.Call
    calls: list[ast.Call] = field(default_factory=list)
    obstacle: str = ""  # why it is not plain
    has_literal_maps: bool = True


class _NotPlain(Exception):
    pass


def written_builders(index: ModuleIndex) -> list[WrittenBuilder]:
    finder = _Finder(index)
    return [finder.read(call) for call in index.nodes(ast.Call) if _may_be_constructor(index, call)]


def method_of(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else ""


def path_map(call: ast.Call) -> ast.expr | None:
    position = MAP_POSITIONS.get(method_of(call))
    return None if position is None else _argument(call, position, "path_map")


def _argument(call: ast.Call, position: int, name: str) -> ast.expr | None:
    return next(iter([*call.args[position:], *(each.value for each in call.keywords if each.arg == name)]), None)


def _may_be_constructor(index: ModuleIndex, call: ast.Call) -> bool:
    named = _unsubscripted(call.func)
    names = {origin.rpartition(".")[2] for origin in index.origins(named) if origin}
    return "StateGraph" in names


def _unsubscripted(node: ast.expr) -> ast.expr:
    return node.value if isinstance(node, ast.Subscript) else node


class _Finder:
    def __init__(self, index: ModuleIndex) -> None:
        self.index = index
        self.ordered: dict[Variable, list[ast.Name]] = {}
        self.places: dict[ast.stmt, tuple[int, int]] = {}

    def read(self, constructor: ast.Call) -> WrittenBuilder:
        builder = WrittenBuilder(constructor)
        try:
            builder.calls = self._calls(constructor)
            for call in builder.calls:
                self._check_arguments(call)
        except _NotPlain as obstacle:
            builder.obstacle = str(obstacle)
        builder.has_literal_maps = all(map(self._has_literal_map, builder.calls))
        return builder

    def _calls(self, constructor: ast.Call) -> list[ast.Call]:
        index = self.index
        if index.api_name(_unsubscripted(constructor.func)) != "StateGraph":
            raise _NotPlain("its class is not imported straight from langgraph or graphgen")
        statement = index.statement(constructor)
        is_in_text = any(type(node).__name__ in ("JoinedStr", "TemplateStr") for node in index.ancestors(constructor))
        if statement not in index.simple_statements or is_in_text:
            raise _NotPlain("it is made in an f-string or in the head of a compound statement")
        chain = self._chain(constructor)
        if getattr(statement, "value", None) is not (chain or [constructor])[-1] or not assigned_by(statement):
            return chain
        match assigned_by(statement):
            case [ast.Name() as name]:
                return chain + self._calls_on(name, statement)
        if chain:
            return chain
        raise _NotPlain("it is not assigned to one simple name")

    def _chain(self, node: ast.expr) -> list[ast.Call]:
        """The builder calls that are chained onto an expression."""
        calls = []
        while isinstance(method := self.index.parent[node], ast.Attribute) and method.attr in BUILDER_METHODS:
            call = self.index.parent[method]
            if not isinstance(call, ast.Call) or call.func is not method:
                raise _NotPlain(f"{method.attr} on line {end(method)[0]} is passed on, not called")
            calls.append(node := call)
        return calls

    def _calls_on(self, name: ast.Name, assignment: ast.stmt) -> list[ast.Call]:
        """Follow the variable until it is assigned again."""
        mentions = self._in_order(self.index.variable(name))
        block = self._place(assignment)[0]
        calls: list[ast.Call] = []
        statements = [assignment]
        first_use: ast.Name | None = None
        is_used_elsewhere = False
        for position in range(bisect_right(mentions, self._moment(name), key=self._moment), len(mentions)):
            mention = mentions[position]
            statement = self.index.statement(mention)
            is_in_block = self._place(statement)[0] == block
            chain = self._chain(mention)
            if is_in_block and mention in assigned_by(statement):
                if first_use or not calls or getattr(statement, "value", None) is not calls[-1]:
                    break  # otherwise it is `builder = builder.add_node(...)`
            elif self._edits_edges(mention):
                raise _NotPlain(f"line {mention.lineno} works on its edges directly")
            elif not chain:
                first_use = first_use or mention
                is_used_elsewhere = is_used_elsewhere or not self._is_within(statement, block)
            elif not is_in_block or not _starts_value(self.index, chain[-1], statement):
                raise _NotPlain(f"{_described(chain[0])} is under a condition, in a loop or in another function")
            elif first_use:
                raise _NotPlain(f"{_described(chain[0])} comes after another use, on line {first_use.lineno}")
            else:
                calls += chain
                statements.append(statement)
                keeps_builder = all(
                    isinstance(each, ast.Name) and each.id == name.id for each in assigned_by(statement)
                )
                if getattr(statement, "value", None) is not chain[-1] or not keeps_builder:
                    first_use = mention
        # A statement between the calls may leave the block, and code outside would then see a half-built graph.
        has_gaps = self._place(statements[-1])[1] - self._place(assignment)[1] >= len(statements)
        if has_gaps and is_used_elsewhere and not self._is_whole_scope(assignment):
            raise _NotPlain("its block may be left before all its calls have run")
        return calls

    def _edits_edges(self, mention: ast.Name) -> bool:
        """As `builder.edges.discard(...)` does, which the trace does not see as a call."""
        attribute = self.index.parent[mention]
        if not isinstance(attribute, ast.Attribute) or attribute.attr not in ("edges", "waiting_edges"):
            return False
        return isinstance(attribute.ctx, ast.Store) or isinstance(self.index.parent[attribute], ast.Attribute)

    def _in_order(self, variable: Variable) -> list[ast.Name]:
        if variable not in self.ordered:
            self.ordered[variable] = sorted(variable.mentions, key=self._moment)
        return self.ordered[variable]

    def _moment(self, mention: ast.Name) -> tuple[int, int]:
        """An assignment binds its target after its value is evaluated."""
        parent = self.index.parent[mention]
        return end(parent) if mention in assigned_by(parent) else start(mention)

    def _place(self, statement: ast.stmt) -> tuple[int, int]:
        """The identity of a statement's block, and its position there."""
        if statement not in self.places:
            for _, block in ast.iter_fields(self.index.parent[statement]):
                if isinstance(block, list) and block and isinstance(block[0], ast.stmt):
                    self.places.update({each: (id(block), number) for number, each in enumerate(block)})
        return self.places[statement]

    def _is_within(self, statement: ast.stmt, block: int) -> bool:
        around = (statement, *self.index.ancestors(statement))
        return any(isinstance(each, ast.stmt) and self._place(each)[0] == block for each in around)

    def _is_whole_scope(self, statement: ast.stmt) -> bool:
        return isinstance(self.index.parent[statement], ast.Module | ast.FunctionDef | ast.AsyncFunctionDef)

    def _check_arguments(self, call: ast.Call) -> None:
        method = method_of(call)
        unpacks = any(isinstance(arg, ast.Starred) for arg in call.args) or any(not kw.arg for kw in call.keywords)
        if unpacks and (method in EDGE_METHODS or method in MAP_POSITIONS):
            raise _NotPlain(f"{_described(call)} unpacks its arguments")
        if method in EDGE_METHODS and not all(map(self._names_nodes, [*call.args, *(k.value for k in call.keywords)])):
            raise _NotPlain(f"{_described(call)} names a node by something other than a literal, START or END")

    def _names_nodes(self, node: ast.expr) -> bool:
        return all(self._is_literal(each) for each in (node.elts if isinstance(node, ast.List | ast.Tuple) else [node]))

    def _has_literal_map(self, call: ast.Call) -> bool:
        """The wiring holds a map under its source, so that must be literal too."""
        routes = path_map(call)
        if routes is None:
            return True
        source = _argument(call, 0, "source") if method_of(call) == "add_conditional_edges" else None
        if source and not self._is_literal(source):
            return False
        if isinstance(routes, ast.Dict):
            return all(part is not None and self._is_literal(part) for part in (*routes.keys, *routes.values))
        return isinstance(routes, ast.List | ast.Constant) and self._names_nodes(routes)

    def _is_literal(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Constant):
            return isinstance(node.value, str | int | None)
        return self.index.api_name(node) in ("START", "END")


def assigned_by(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Assign):
        return node.targets
    return [node.target] if isinstance(node, ast.AnnAssign) and node.value else []


def _starts_value(index: ModuleIndex, node: ast.AST, statement: ast.stmt) -> bool:
    """Whether the expression is the first thing that the statement evaluates."""
    while (parent := index.parent[node]) is not statement:
        if not isinstance(parent, ast.Attribute) and not (isinstance(parent, ast.Call) and parent.func is node):
            return False
        node = parent
    return isinstance(statement, _VALUE_STATEMENTS) and statement.value is node


def _described(call: ast.Call) -> str:
    return f"{method_of(call)} on line {end(call.func)[0]}"
