"""What changes in one module, as data. Statements and calls are named by their order, which `ast` and LibCST share."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from graphgen.link.plain import EDGE_METHODS, MAP_POSITIONS, WrittenBuilder, method_of, path_map
from graphgen.link.scopes import ModuleIndex, end

_BINDER_METHODS = {
    "add_node": "bind",
    "add_sequence": "bind_sequence",
    "set_node_defaults": "bind_defaults",
    "add_conditional_edges": "bind_router",
    "set_conditional_entry_point": "bind_router",
}
# A string that may name a variable: an annotation, or an entry of `__all__`.
_NAMING_TEXT = re.compile(r"[\w.]+(\s*[\[,|][\s\w.\[\],|]*)?")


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
    calls: defaultdict[int, dict[int, CallEdit]] = field(default_factory=lambda: defaultdict(dict))
    # statement -> positions of the imported names that nothing uses any more
    unused_imports: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))


def plan_edits(index: ModuleIndex, builders: Iterable[tuple[WrittenBuilder, str]], exported: Container[str]) -> Edits:
    """Rewrite each plain builder to its entry. `exported` holds the names that other modules may take from this one."""
    changes: dict[ast.Call, CallEdit] = {}
    removed: list[ast.AST] = []
    for builder, entry in builders:
        changes[builder.constructor] = Enter(entry)
        removed.append(builder.constructor.func)
        for call in builder.calls:
            method, routes = method_of(call), path_map(call) if builder.has_literal_maps else None
            if method in EDGE_METHODS:
                changes[call] = Delete()
                removed += [*call.args, *call.keywords]
            else:
                position = MAP_POSITIONS[method] if routes else None
                changes[call] = Bind(_BINDER_METHODS[method], method == "set_conditional_entry_point", position)
                removed += [routes] if routes else []

    edits = Edits()
    if not changes:
        return edits
    for statement, number in index.simple_statements.items():
        for position, call in enumerate(_calls_in(statement)):
            if call in changes:
                edits.calls[number][position] = changes[call]

    gone = {node for tree in removed for node in ast.walk(tree)}
    quoted = _quoted_names(index)
    for statement in index.nodes(ast.Import, ast.ImportFrom):
        for position, alias in enumerate(statement.names):
            name, mentions = alias.asname or alias.name, index.variable(alias).mentions
            is_api = bool(mentions) and index.api_name(mentions[0]) is not None
            if is_api and gone.issuperset(mentions) and "." not in name and name not in quoted and name not in exported:
                edits.unused_imports[index.simple_statements[statement]].add(position)
    return edits


def _calls_in(statement: ast.stmt) -> list[ast.Call]:
    calls, stack = [], list[ast.AST]([statement])
    while stack:
        node = stack.pop()
        if isinstance(node, ast.Call):
            calls.append(node)
        if type(node).__name__ not in ("JoinedStr", "TemplateStr"):  # Python 3.11 misplaces what is inside
            stack += ast.iter_child_nodes(node)
    return sorted(calls, key=end)


def _quoted_names(index: ModuleIndex) -> set[str]:
    texts = (
        node.value for node in index.nodes(ast.Constant) if not isinstance(index.parent[node], ast.Call | ast.Dict)
    )
    return {
        word
        for text in texts
        if isinstance(text, str) and _NAMING_TEXT.fullmatch(text)
        for word in re.split(r"\W", text)
    }
