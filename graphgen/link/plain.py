"""Which builders are plain as written: their calls always run, in one block, with literal edges."""

from __future__ import annotations

import ast
from bisect import bisect_right
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from graphgen.link.scopes import ModuleIndex, Variable, assigned_by, end, method_of, start
from graphgen.link.window import Window
from graphgen_runtime import constants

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
    computed_sequence: str = ""  # an `add_sequence` whose edges the source does not show
    has_literal_maps: bool = True
    edges: set[tuple[object, object]] = field(default_factory=set)  # a join's start is a tuple
    variable: Variable | None = None
    uses: list[ast.Name] = field(default_factory=list)  # of its variable, other than for these calls
    window: Window | None = None  # None if it is one chain, which nothing can see half built
    needed_elsewhere: Container[str] = ()  # the globals of its module that other modules may need


class _NotPlain(Exception):
    pass


def written_builders(index: ModuleIndex) -> list[WrittenBuilder]:
    finder = _Finder(index)
    return [finder.read(call) for call in index.nodes(ast.Call) if _may_be_constructor(index, call)]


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
        self.captures: dict[tuple[Variable, ast.AST | None], list[ast.Name]] = {}
        self.places: dict[ast.stmt, tuple[int, int]] = {}
        self.blocks: dict[int, list[ast.stmt]] = {}

    def read(self, constructor: ast.Call) -> WrittenBuilder:
        builder = WrittenBuilder(constructor)
        try:
            self._find_calls(builder)
            for call in builder.calls:
                builder.edges.update(self._edges(call, builder))
            if builder.window and (witness := builder.window.witness(builder.uses)):
                raise _NotPlain(witness)
        except _NotPlain as obstacle:
            builder.obstacle = str(obstacle)
        builder.has_literal_maps = all(map(self._has_literal_map, builder.calls))
        return builder

    def _find_calls(self, builder: WrittenBuilder) -> None:
        index, constructor = self.index, builder.constructor
        if index.api_name(_unsubscripted(constructor.func)) != "StateGraph":
            raise _NotPlain("its class is not imported straight from langgraph or graphgen")
        statement = index.statement(constructor)
        if statement not in index.simple_statements or index.is_in_text(constructor):
            raise _NotPlain("it is made in an f-string or in the head of a compound statement")
        builder.calls = self._chain(constructor)
        if getattr(statement, "value", None) is (builder.calls or [constructor])[-1]:
            match assigned_by(statement):
                case [ast.Name() as name]:
                    builder.calls += self._calls_on(builder, name, statement)
                case [_, *_] if not builder.calls:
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

    def _calls_on(self, builder: WrittenBuilder, name: ast.Name, assignment: ast.stmt) -> list[ast.Call]:
        """Follow the variable until it is assigned again."""
        builder.variable = self.index.variable(name)
        mentions = self._in_order(builder.variable)
        block = self._place(assignment)[0]
        calls: list[ast.Call] = []
        last = assignment
        first_use: ast.Name | None = None
        for position in range(bisect_right(mentions, self._moment(name), key=self._moment), len(mentions)):
            mention = mentions[position]
            statement = self.index.statement(mention)
            is_in_block = self._place(statement)[0] == block
            chain = self._chain(mention)
            if is_in_block and mention in assigned_by(statement):
                if first_use or not calls or getattr(statement, "value", None) is not calls[-1]:
                    break  # otherwise it is `builder = builder.add_node(...)`
            elif not chain:
                first_use = first_use or mention
                builder.uses.append(mention)
            elif not is_in_block or not _starts_value(self.index, chain[-1], statement):
                raise _NotPlain(f"{_described(chain[0])} is under a condition, in a loop or in another function")
            elif first_use:
                raise _NotPlain(f"{_described(chain[0])} comes after another use, on line {first_use.lineno}")
            else:
                calls += chain
                last = statement
                keeps_builder = all(
                    isinstance(each, ast.Name) and each.id == name.id for each in assigned_by(statement)
                )
                if getattr(statement, "value", None) is not chain[-1] or not keeps_builder:
                    first_use = mention
        # A function sees the variable wherever it is defined.
        builder.uses += self._captures(builder.variable, self.index.function(name))
        if calls:
            between = self.blocks[block][self._place(assignment)[1] : self._place(last)[1] + 1]
            builder.window = Window(self.index, name, between, builder.calls + calls, self.blocks[block][-1])
        return calls

    def _captures(self, variable: Variable, function: ast.AST | None) -> list[ast.Name]:
        if (variable, function) not in self.captures:
            found = [each for each in variable.mentions if self.index.function(each) is not function]
            self.captures[variable, function] = found
        return self.captures[variable, function]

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
                    self.blocks[id(block)] = block
                    self.places.update({each: (id(block), number) for number, each in enumerate(block)})
        return self.places[statement]

    def _edges(self, call: ast.Call, builder: WrittenBuilder) -> Iterator[tuple[object, object]]:
        """Those that the call adds, which must be the same in every run."""
        method = method_of(call)
        unpacks = any(isinstance(arg, ast.Starred) for arg in call.args) or any(not kw.arg for kw in call.keywords)
        if unpacks and (method in EDGE_METHODS or method in MAP_POSITIONS):
            raise _NotPlain(f"{_described(call)} unpacks its arguments")
        if method in EDGE_METHODS and not all(map(self._names_nodes, [*call.args, *(k.value for k in call.keywords)])):
            raise _NotPlain(f"{_described(call)} names a node by something other than a literal, START or END")
        if method == "add_edge":
            yield self._value(_argument(call, 0, "start_key")), self._value(_argument(call, 1, "end_key"))
        elif method == "set_entry_point":
            yield constants.START, self._value(_argument(call, 0, "key"))
        elif method == "set_finish_point":
            yield self._value(_argument(call, 0, "key")), constants.END
        elif method == "add_sequence":
            steps = self._only_value(_argument(call, 0, "nodes"))
            names = list(map(self._step_name, steps.elts)) if isinstance(steps, ast.List | ast.Tuple) else [None]
            if None in names:
                wanted = "a list of functions, or of pairs with literal names"
                builder.computed_sequence = f"{_described(call)} is not given {wanted}"
            else:
                yield from pairwise(names)

    def _only_value(self, node: ast.expr | None) -> ast.expr | None:
        """What a name was assigned, if this is its one other mention. Any other expression is itself."""
        match self.index.variable(node) if isinstance(node, ast.Name) else None:
            case Variable(bindings=[target], mentions=[_, _]) if target in assigned_by(self.index.parent[target]):
                return getattr(self.index.parent[target], "value", None)
        return node

    def _step_name(self, step: ast.expr) -> object:
        if isinstance(step, ast.Tuple) and step.elts and self._is_literal(step.elts[0]):
            return self._value(step.elts[0])
        match self.index.variable(step).bindings if isinstance(step, ast.Name) else ():
            case [ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.alias(name=name)]:
                return name
        return None

    def _value(self, literal: ast.expr | None) -> object:
        if isinstance(literal, ast.List | ast.Tuple):
            return tuple(map(self._value, literal.elts))
        if isinstance(literal, ast.Constant):
            return literal.value
        return literal and getattr(constants, self.index.api_name(literal) or "")

    def _names_nodes(self, node: ast.expr) -> bool:
        return all(self._is_literal(each) for each in (node.elts if isinstance(node, ast.List | ast.Tuple) else [node]))

    def _has_literal_map(self, call: ast.Call) -> bool:
        """The wiring holds a map under its source, so that must be literal too."""
        source = _argument(call, 0, "source") if method_of(call) == "add_conditional_edges" else None
        if source and not self._is_literal(source):
            return False
        routes = path_map(call)
        if routes is None:
            return True
        if isinstance(routes, ast.Dict):
            return all(part is not None and self._is_literal(part) for part in (*routes.keys, *routes.values))
        return isinstance(routes, ast.List | ast.Constant) and self._names_nodes(routes)

    def _is_literal(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Constant):
            return isinstance(node.value, str | int | None)
        return self.index.api_name(node) in ("START", "END")


def _starts_value(index: ModuleIndex, node: ast.AST, statement: ast.stmt) -> bool:
    """Whether the expression is the first thing that the statement evaluates."""
    while (parent := index.parent[node]) is not statement:
        if not isinstance(parent, ast.Attribute) and not (isinstance(parent, ast.Call) and parent.func is node):
            return False
        node = parent
    return isinstance(statement, _VALUE_STATEMENTS) and statement.value is node


def _described(call: ast.Call) -> str:
    return f"{method_of(call)} on line {end(call.func)[0]}"
