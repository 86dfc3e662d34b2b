"""What changes in one module, as data. Statements and calls are named by their order, which `ast` and LibCST share."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from graphgen.link.needed import unneeded_imports
from graphgen.link.plain import EDGE_METHODS, MAP_POSITIONS, WrittenBuilder, path_map
from graphgen.link.scopes import ModuleIndex, end, method_of

_BINDER_METHODS = {
    "add_node": "bind",
    "add_sequence": "bind_sequence",
    "set_node_defaults": "bind_defaults",
    "add_conditional_edges": "bind_router",
    "set_conditional_entry_point": "bind_router",
}


@dataclass(frozen=True)
class Enter:
    """The constructor becomes this dotted name."""

    entry: str


@dataclass(frozen=True)
class Bind:
    method: str
    from_start: bool = False  # START becomes the first argument
    drop_map_at: int | None = None


@dataclass(frozen=True)
class Delete:
    """The call becomes its receiver."""


CallEdit = Enter | Bind | Delete


@dataclass
class Edits:
    # statement -> call, in the order of the closing parentheses -> edit
    calls: dict[int, dict[int, CallEdit]] = field(default_factory=dict)
    # statement -> positions of the imported names that nothing uses any more
    unused_imports: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    # What the edits of `calls` leave nothing of, but for comments
    dropped_maps: set[ast.expr] = field(default_factory=set)
    emptied: set[ast.stmt] = field(default_factory=set)


def plan_edits(
    index: ModuleIndex, builders: Iterable[tuple[WrittenBuilder, str]], exported: Container[str] = ()
) -> Edits:
    """Rewrite each plain builder to its entry. The imports of the names in `exported` stay."""
    edits = Edits()
    changes: dict[ast.Call, CallEdit] = {}
    removed: set[ast.AST] = set()
    needed_elsewhere: Container[str] = ()
    for builder, entry in builders:
        needed_elsewhere = builder.needed_elsewhere
        changes[builder.constructor] = Enter(entry)
        removed.add(builder.constructor.func)
        for call in builder.calls:
            method, routes = method_of(call), path_map(call) if builder.has_literal_maps else None
            if method in EDGE_METHODS:
                changes[call] = Delete()
                removed.update(call.args, call.keywords)
            else:
                position = MAP_POSITIONS[method] if routes else None
                changes[call] = Bind(_BINDER_METHODS[method], method == "set_conditional_entry_point", position)
                edits.dropped_maps.update([routes] if routes else ())
    if not changes:
        return edits

    calls_in: defaultdict[ast.stmt, list[ast.Call]] = defaultdict(list)
    for call in sorted(index.nodes(ast.Call), key=end):
        if not index.is_in_text(call):  # Python 3.11 misplaces what is inside
            calls_in[index.statement(call)].append(call)
    for statement, calls in calls_in.items():
        if found := {position: changes[call] for position, call in enumerate(calls) if call in changes}:
            edits.calls[index.simple_statements[statement]] = found
            if _is_only_edges(statement, changes):
                edits.emptied.add(statement)

    for statement, position, name in unneeded_imports(index, removed | edits.dropped_maps):
        if name not in exported and name not in needed_elsewhere:
            edits.unused_imports[index.simple_statements[statement]].add(position)
    return edits


def _is_only_edges(statement: ast.stmt, changes: dict[ast.Call, CallEdit]) -> bool:
    node = statement.value if isinstance(statement, ast.Expr) else None
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and changes.get(node) == Delete():
        node = node.func.value
    return isinstance(node, ast.Name)
