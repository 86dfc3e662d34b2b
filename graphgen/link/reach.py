"""Following a finished builder through the program, to the code that may change it.

It is followed through variables, imports, attributes, arguments, return values and its graph's `builder`. Where the
trail is lost, as in a container or a library, the rewritten builder turns into the stand-in when it is changed.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from functools import cached_property

from graphgen.diagnostics import Site
from graphgen.link.module import Module
from graphgen.link.neighbours import Neighbours
from graphgen.link.plain import BUILDER_METHODS, WrittenBuilder
from graphgen.link.scopes import ModuleIndex, Variable, assigned_by, last_name

# What an expression is. With _GIVES in front, it is a function that returns that.
_BUILDER, _GRAPH, _GIVES = "builder", "graph", "gives "
_MEMBERS = {
    **{(_BUILDER, method): _GIVES + _BUILDER for method in (*BUILDER_METHODS, "validate")},
    (_BUILDER, "compile"): _GIVES + _GRAPH,
    (_GRAPH, "with_config"): _GIVES + _GRAPH,
    (_GRAPH, "copy"): _GIVES + _GRAPH,
    (_GRAPH, "builder"): _BUILDER,
}
_EDGE_SETS = ("edges", "waiting_edges")
_SET_CHANGES = re.compile(r"add|discard|remove|pop|clear|\w*update")
_COPIES = ("copy.copy", "copy.deepcopy")
_ONLY_LOOK = ("cast", "isinstance", "issubclass", "print", "hasattr", "signature")
# A rewritten builder calls these as the source did, once it sees that they were replaced.
STILL_CALLED = ("add_node", "set_node_defaults", "validate", "compile")
_PATCH_TARGET = re.compile(r"([\w.]+\.)?StateGraph\.\w+")

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Step = tuple[Module, ast.AST | Variable, str]


@dataclass
class Changes:
    additions: list[tuple[Module, ast.Attribute]] = field(default_factory=list)  # such as `builder.add_node`
    edge_edits: list[tuple[Module, ast.Attribute]] = field(default_factory=list)  # such as `builder.edges.discard`


class Reach:
    def __init__(self, neighbours: Neighbours, claimed: Set[ast.AST]) -> None:
        """`claimed` holds the calls that are certain to be on the builder that they follow in the source."""
        self.neighbours = neighbours
        self.claimed = claimed

    def changes_to(self, module: Module, builder: WrittenBuilder) -> Changes:
        changes = Changes()
        if not self._has_other_changes:
            return changes
        ends = [each for each in (builder.constructor, *builder.calls) if not _is_discarded(module.index, each)]
        pending: list[_Step] = [(module, node, _BUILDER) for node in (*ends, *builder.uses)]
        seen = set(pending)
        if builder.variable:  # its other mentions are of another value
            seen.add((module, builder.variable, _BUILDER))
            pending += self._elsewhere(module, builder.variable, _BUILDER)
        for step in pending:
            self._note(changes, *step)
            new = [each for each in self._next(*step) if each not in seen]
            seen.update(new)
            pending += new
        return changes

    def takers(self, module: Module, variable: Variable) -> list[tuple[Module, ast.AST]]:
        if variable.owner is not module.index.tree:
            return []
        return self.neighbours.takers_of(module, variable.name)

    @cached_property
    def class_patch(self) -> Site | None:
        """A place where the program may replace a method of `StateGraph` whose calls the rewrite deletes or changes."""
        for module in self.neighbours.modules:
            index = module.index
            for node in index.nodes(ast.Attribute):
                if not isinstance(node.ctx, ast.Load) and index.api_name(node.value) == "StateGraph":
                    if node.attr not in STILL_CALLED:
                        return module.site(node.lineno)
            for call in index.nodes(ast.Call):
                if call not in self.claimed and last_name(call.func) not in _ONLY_LOOK and _names_class(index, call):
                    return module.site(call.lineno)
        return None

    def _note(self, changes: Changes, module: Module, node: ast.AST | Variable, kind: str) -> None:
        member = module.index.parent[node] if isinstance(node, ast.AST) else None
        if kind == _BUILDER and isinstance(member, ast.Attribute):
            use = module.index.parent[member]
            if member.attr in BUILDER_METHODS and use not in self.claimed:
                changes.additions.append((module, member))
            elif member.attr in _EDGE_SETS:
                if not isinstance(member.ctx, ast.Load) or _SET_CHANGES.fullmatch(getattr(use, "attr", "")):
                    changes.edge_edits.append((module, member))

    def _next(self, module: Module, node: ast.AST | Variable, kind: str) -> Iterator[_Step]:
        index = module.index
        if isinstance(node, Variable):
            yield from ((module, each, kind) for each in node.mentions)
            yield from self._elsewhere(module, node, kind)
            return
        match parent := index.parent[node]:
            case ast.Attribute(attr=member) if (kind, member) in _MEMBERS:
                yield module, parent, _MEMBERS[kind, member]
            case ast.Call(func=called) if called is node:
                if kind.startswith(_GIVES):
                    yield module, parent, kind.removeprefix(_GIVES)
            case ast.Call() | ast.keyword():
                yield from self._passed(module, parent, node, kind)
            case ast.IfExp() | ast.BoolOp() | ast.Await():
                yield module, parent, kind
            case ast.NamedExpr(target=target):
                yield from ((module, parent, kind), (module, index.variable(target), kind))
            case ast.Return() if not kind.startswith(_GIVES):
                if isinstance(function := index.function(parent), _Function):
                    yield module, index.variable(function), _GIVES + kind
            case ast.Assign(value=value) | ast.AnnAssign(value=value) if value is node:
                for holder in assigned_by(parent):
                    if isinstance(holder, ast.Name):
                        yield module, index.variable(holder), kind
                    elif isinstance(holder, ast.Attribute):
                        yield from self._members(holder.attr, kind)

    def _elsewhere(self, module: Module, variable: Variable, kind: str) -> Iterator[_Step]:
        if isinstance(variable.owner, ast.ClassDef):
            yield from self._members(variable.name, kind)
        for taker, node in self.takers(module, variable):
            yield taker, node if isinstance(node, ast.Attribute) else taker.index.variable(node), kind

    def _members(self, name: str, kind: str) -> Iterator[_Step]:
        """Whatever the object, as its class is not known."""
        return ((module, node, kind) for module, node in self._attributes.get(name, ()))

    def _passed(self, module: Module, parent: ast.AST, argument: ast.AST, kind: str) -> Iterator[_Step]:
        """The parameters that may take it, of the program's functions that have the called name."""
        call = module.index.parent[parent] if isinstance(parent, ast.keyword) else parent
        if not isinstance(call, ast.Call):
            return
        origins = set(filter(None, module.index.origins(call.func)))
        if not origins.isdisjoint(_COPIES):
            yield module, call, kind
        for name in sorted({last_name(call.func), *(origin.rpartition(".")[2] for origin in origins)}):
            for home, function in self._functions.get(name, ()):
                positional = [*function.args.posonlyargs, *function.args.args]
                if isinstance(parent, ast.keyword):
                    taking = [each for each in (*positional, *function.args.kwonlyargs) if each.arg == parent.arg]
                else:
                    is_bound = bool(positional) and positional[0].arg in ("self", "cls")
                    taking = positional[call.args.index(argument) + is_bound :][:1]  # type: ignore[arg-type]
                yield from ((home, home.index.variable(each), kind) for each in taking)

    @cached_property
    def _has_other_changes(self) -> bool:
        """Whether there is anything to find. In most programs there is not."""
        members = (each for name in (*BUILDER_METHODS, *_EDGE_SETS) for each in self._attributes.get(name, ()))
        return any(module.index.parent[node] not in self.claimed or node.attr in _EDGE_SETS for module, node in members)

    @cached_property
    def _attributes(self) -> dict[str, list[tuple[Module, ast.Attribute]]]:
        found = defaultdict(list)
        for module in self.neighbours.modules:
            for node in module.index.nodes(ast.Attribute):
                found[node.attr].append((module, node))
        return found

    @cached_property
    def _functions(self) -> dict[str, list[tuple[Module, _Function]]]:
        found = defaultdict(list)
        for module in self.neighbours.modules:
            for node in module.index.nodes(ast.FunctionDef, ast.AsyncFunctionDef):
                holder = module.index.parent[node]
                is_constructor = node.name == "__init__" and isinstance(holder, ast.ClassDef)
                found[getattr(holder if is_constructor else node, "name", "")].append((module, node))
        return found


def _is_discarded(index: ModuleIndex, call: ast.Call) -> bool:
    return isinstance(index.parent[call], ast.Expr)


def _names_class(index: ModuleIndex, call: ast.Call) -> bool:
    """As `setattr(StateGraph, ...)` and `patch("langgraph.graph.StateGraph.add_node")` do."""
    texts = [each.value for each in call.args if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    if texts and texts[0].rpartition(".")[2] in STILL_CALLED:
        return False
    return any(index.api_name(each) == "StateGraph" for each in call.args[:1]) or any(
        map(_PATCH_TARGET.fullmatch, texts)
    )
