"""Rendering: Plans printed through the templates as wiring."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from graphgen.plan import Plan, Schema
from graphgen.render.text import Names, comment, literal, node_label
from graphgen_runtime.constants import END, ERROR_HANDLER_PREFIX, START
from graphgen_runtime.engine.core.shape import join_channel

# Generated functions use these as locals, so no generated global may have one of the names.
_LOCALS = ("task", "live", "run", "state", "update", "reduce", "tasks", "choice")
_ACCESSORS = {"error": "node_error"}


@dataclass(frozen=True)
class Rendered:
    code: str
    names: tuple[str, ...]  # the global that holds each Plan's Wiring


def render_wiring(plans: Sequence[Plan], *, reserved: Iterable[str] = frozenset(), inline: bool = False) -> Rendered:
    """Wiring for all the plans, unformatted. With `inline` it can share a module that uses the `reserved` names."""
    names = Names([*reserved, *_LOCALS])
    prefix = "_" if inline else ""
    imports = {name: names.allocate(prefix + name) for name in sorted(_imports(plans))}
    wirings = [names.allocate(f"_{plan.name}_wiring" if inline else plan.name) for plan in plans]
    graphs = [_Globals(plan, wiring, names) for plan, wiring in zip(plans, wirings, strict=True)]

    def node(name: str) -> str:
        return imports["START"] if name == START else imports["END"] if name == END else literal(name)

    code = _template().render(graphs=graphs, imports=imports, node_literal=node)
    return Rendered(code, tuple(wirings))


def _imports(plans: Sequence[Plan]) -> set[str]:
    used = {"START", "Wiring"}
    for plan in plans:
        targets = {join.target for join in plan.joins}
        for node in plan.nodes:
            targets.update(node.edges, *(router.targets or () for router in node.routers))
        if END in targets:
            used.add("END")
        if any(key.kind == "reducer" for key in plan.keys):
            used.add("UNSET")
    return used


class _Globals:
    """The names of one Plan's globals. They follow the nodes' names, so that a change to the graph renames nothing."""

    def __init__(self, plan: Plan, wiring: str, names: Names) -> None:
        self.plan = plan
        self.wiring = wiring
        stem = wiring.removesuffix("_wiring") or wiring
        self.apply = names.allocate(f"{stem}_apply")
        self.loop = names.allocate(f"{stem}_supersteps")
        # A name that is an identifier as it stands has the first claim to that spelling.
        nodes = sorted(plan.nodes, key=lambda node: not node.name.isidentifier())
        words = {node.name: _word(node.name, node.is_handler) for node in nodes}
        self.functions = {name: names.allocate(f"{stem}__{word}") for name, word in words.items()}
        self.schemas: dict[Schema, str] = {}
        for schema, role in _schemas(plan, words):
            if schema not in self.schemas:
                self.schemas[schema] = names.allocate(f"{stem}_{role}".upper())
        self.joins = {
            join: names.allocate(f"{stem}_join_{words.get(join.target, 'end')}".upper()) for join in plan.joins
        }
        self.renamed_joins = {join for join in plan.joins if join.channel != join_channel(join.sources, join.target)}
        self.routers = {
            router.call.key: names.allocate(f"{stem}_{words[node.name]}_{router.call.key.partition(':')[2]}".upper())
            for node in nodes
            for router in node.routers
        }


def _word(name: str, is_handler: bool) -> str:
    if is_handler and name.startswith(ERROR_HANDLER_PREFIX):
        return f"{name.removeprefix(ERROR_HANDLER_PREFIX)}_on_error"
    return name.strip("_") if name == START or is_handler else name


def _schemas(plan: Plan, words: dict[str, str]) -> Iterator[tuple[Schema, str]]:
    yield from ((plan.state, "state"), (plan.input, "input"), (plan.output, "output"))
    for node in plan.nodes:
        yield node.reads, f"{words[node.name]}_reads"
        yield from ((router.reads, f"{words[node.name]}_router_reads") for router in node.routers)


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("graphgen.templates", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(
        literal=literal, comment=comment, label=node_label, accessor=lambda name: _ACCESSORS.get(name, name)
    )
    return environment.get_template("module.py.j2")
