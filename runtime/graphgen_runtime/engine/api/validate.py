"""Validation: every reason why a builder's graph cannot run, each with its place and a remedy."""

from __future__ import annotations

import difflib
import inspect
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

from graphgen_runtime.engine import names
from graphgen_runtime.engine.core.shape import REDUCER
from graphgen_runtime.engine.core.specs import Site
from graphgen_runtime.engine.names import BRANCH, DEFAULT_ERROR_HANDLER, END, START

if TYPE_CHECKING:
    from graphgen_runtime.engine.api.stand_in import StateGraph

# Checkpoints and configs use these names for themselves.
RESERVED = frozenset(
    {
        names.CONF,
        names.CONFIG_KEY_CHECKPOINT_ID,
        names.CONFIG_KEY_CHECKPOINT_MAP,
        names.CONFIG_KEY_CHECKPOINT_NS,
        names.CONFIG_KEY_CHECKPOINTER,
        names.CONFIG_KEY_READ,
        names.CONFIG_KEY_SEND,
        names.CONFIG_KEY_TASK_ID,
        names.ERROR,
        names.ERROR_SOURCE_NODE,
        names.INPUT,
        names.INTERRUPT,
        names.NO_WRITES,
        names.NS_END,
        names.NS_SEP,
        names.PULL,
        names.PUSH,
        names.RESUME,
        names.TAG_HIDDEN,
    }
)
_MOST_SUGGESTIONS = 20  # each one scans every node


@dataclass(frozen=True)
class Problem:
    message: str
    site: Site
    remedy: str

    def __str__(self) -> str:
        place = f"{self.site[0]}:{self.site[1]}: " if self.site else ""
        return f"{place}{self.message}. {self.remedy}"


def raise_problems(problems: Sequence[Problem]) -> None:
    """Raise them together. Programs catch LangGraph's plain ValueError, so the data rides on one as `problems`."""
    if problems:
        error = ValueError("\n".join(map(str, problems)))
        error.problems = list(problems)  # type: ignore[attr-defined]
        raise error


def check_builder(builder: StateGraph, interrupts: Sequence[str]) -> None:
    """All the checks at once, for a builder that keeps no lines and has had none of them yet."""
    problems = [problem for schema in builder.schemas for problem in schema_problems(builder, schema, None)]
    raise_problems([*problems, *graph_problems(builder, interrupts, None)])


def schema_problems(builder: StateGraph, schema: Any, site: Site) -> Iterator[Problem]:
    if not (isinstance(schema, type) or get_args(schema)):
        warnings.warn(f"The state schema {schema!r} is not a type. Pass the class itself.", stacklevel=6)
    for key, field in builder.schemas[schema].items():
        if field.kind != REDUCER:
            continue
        try:
            signature = inspect.signature(field.live)
        except ValueError:
            message = f"Invalid reducer signature for the key {key!r}: that of {field.live!r} cannot be read"
            yield Problem(message, site, "Wrap it in a function of two arguments, (current, update).")
            continue
        if sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in signature.parameters.values()) != 2:
            message = f"Invalid reducer signature {signature} for the key {key!r}"
            yield Problem(message, site, "A reducer takes two positional arguments, (current, update).")


def graph_problems(builder: StateGraph, interrupts: Sequence[str], site: Site) -> Iterator[Problem]:
    """`site` is the call to `compile()`, which answers for whatever has no line of its own."""
    unknown = [use for use in _node_uses(builder, interrupts, site) if not _is_known(builder, use)]
    for count, use in enumerate(unknown):
        yield Problem(use.message.format(use.name), use.site, _suggestion(builder, use.name, count))
    if START not in builder.routers and not any(start == START for start, _ in builder.edges):
        yield Problem("Graph must have an entrypoint: no edge leaves START", site, 'Add one: add_edge(START, "node").')
    yield from _name_clashes(builder, site)


@dataclass(frozen=True)
class _Use:
    """One place where a call names a node."""

    name: Any
    message: str
    site: Site
    may_be: str | None = None


def _edges(builder: StateGraph) -> list[tuple[tuple[Any, str], Site]]:
    """In the order of their calls. A program may also have changed the two sets itself."""
    present = builder.edges | builder.waiting_edges
    called = [(edge, site) for edge, site in builder.edge_sites.items() if edge in present]
    return [*called, *((edge, None) for edge in sorted(present - builder.edge_sites.keys(), key=repr))]


def _node_uses(builder: StateGraph, interrupts: Sequence[str], compile_site: Site) -> Iterator[_Use]:
    starting, ending = "Found edge starting at unknown node '{}'", "Found edge ending at unknown node `{}`"
    for (start, end), site in _edges(builder):
        if isinstance(start, str):
            yield _Use(start, starting, site, START)
        else:
            yield from (_Use(source, starting, site) for source in start)
        yield _Use(end, ending, site, END)
    for source, routers in builder.routers.items():
        for router in routers:
            yield _Use(source, starting, router.site, START)
            for target in (router.ends or {}).values():
                yield _Use(target, "A router has the unknown target '{}'", router.site, END)
    for spec in builder.nodes.values():
        yield from (_Use(target, ending, spec.site, END) for target in spec.ends)
    yield from (_Use(name, "Interrupt node `{}` not found", compile_site) for name in interrupts)


def _is_known(builder: StateGraph, use: _Use) -> bool:
    if not isinstance(use.name, str):
        return False
    is_default_handler = use.name == DEFAULT_ERROR_HANDLER and "error_handler" in builder.defaults
    return use.name in builder.nodes or use.name == use.may_be or is_default_handler


def _suggestion(builder: StateGraph, name: Any, count: int) -> str:
    if name in ("START", "END"):
        return f'Use the constant {name}, not the text "{name}".'
    if isinstance(name, str) and count < _MOST_SUGGESTIONS:
        for close in difflib.get_close_matches(name, builder.nodes, n=1):
            return f'Did you mean "{close}"?'
    return "Add that node with add_node(), or correct the name."


def _name_clashes(builder: StateGraph, site: Site) -> Iterator[Problem]:
    labels: dict[str, str] = {}
    for name, spec in builder.nodes.items():
        if name in RESERVED:
            yield Problem(f"Node name '{name}' is reserved", spec.site, "Rename the node.")
        if labels.setdefault(format(name), name) is not name:
            yield Problem(f"Two nodes print as '{name}', so they would share a trigger", spec.site, "Rename one.")
    if "error_handler" in builder.defaults and DEFAULT_ERROR_HANDLER in builder.nodes:
        message = f"The default error handler needs the node name `{DEFAULT_ERROR_HANDLER}`, which already exists"
        yield Problem(message, builder.nodes[DEFAULT_ERROR_HANDLER].site, "Rename that node.")
    joins: dict[str, Any] = {}
    for (starts, end), edge_site in _edges(builder):
        if isinstance(starts, tuple) and all(isinstance(start, str) for start in starts):
            channel = names.join_channel(starts, format(end))
            if not starts:
                yield Problem(f"The join into '{end}' has no sources", edge_site, "List the nodes that it waits for.")
            elif joins.setdefault(channel, starts) != starts:
                message = f"Two joins into '{end}' would share the channel '{channel}'"
                yield Problem(message, edge_site, "Rename the node whose name has a '+'.")
    for key in builder.fields:
        is_trigger = key in joins or (key.startswith(BRANCH) and key.removeprefix(BRANCH) in labels)
        if key in RESERVED or key in (names.TASKS, START) or is_trigger:
            yield Problem(f"Channel name '{key}' is reserved", builder.site or site, "Rename that state key.")
