"""Rendering: Plans printed through the templates as wiring."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from graphgen.plan import Node, Plan, Router, Schema
from graphgen.render.text import Names, comment, literal, node_label
from graphgen_runtime.engine.core.task import SUPPLIERS
from graphgen_runtime.engine.names import END, ERROR_HANDLER_PREFIX, ROOT, START

# Generated functions use these as locals, so no generated global may have one of the names.
_LOCALS = ("task", "live", "run", "state", "update", "reducers", "step", "key", "value", "join", "answer")
# Past this many keys, joins or routes, a step would slow down with each. They go into a table that is made once.
_HANDFUL = 8


@dataclass(frozen=True)
class Rendered:
    code: str
    names: tuple[str, ...]  # the global that holds each Plan's Wiring


def render_wiring(
    plans: Sequence[Plan],
    *,
    setup: Sequence[tuple[str, str]] = (),
    reserved: Iterable[str] = frozenset(),
    inline: bool = False,
) -> Rendered:
    """Wiring for all the plans, unformatted. With `inline` it can share a module that uses the `reserved` names.

    `setup` holds the runtime's functions to call first, each with the text of its arguments.
    """
    names = Names([*reserved, *_LOCALS])
    prefix = "_" if inline else ""
    used = {*_imports(plans), *(function for function, _ in setup)}
    imports = {
        name: names.allocate(prefix + name) for name in sorted(used, key=lambda name: (not name.isupper(), name))
    }
    wirings = [names.allocate(f"_{plan.name}_wiring" if inline else plan.name) for plan in plans]
    graphs = [_Globals(plan, wiring, names) for plan, wiring in zip(plans, wirings, strict=True)]

    def node(name: str) -> str:
        return imports["START"] if name == START else imports["END"] if name == END else literal(name)

    code = _template().render(graphs=graphs, imports=imports, setup=setup, node_literal=node)
    return Rendered(code, tuple(wirings))


def _imports(plans: Sequence[Plan]) -> Iterator[str]:
    for plan in plans:
        yield from ("START", "Live", "Run", "Steps", "Task", "Wiring", "schema")
        if any(END in _targets(router) for node in plan.nodes for router in node.routers):
            yield "END"
        if plan.keys_of("reducer"):
            yield "UNSET"


def _targets(router: Router) -> Sequence[str]:
    return router.targets or [label for _, label in router.routes or ()]


class _Globals:
    """The names of one Plan's globals. They follow the nodes' names, so that a change to the graph renames nothing."""

    def __init__(self, plan: Plan, wiring: str, names: Names) -> None:
        self.plan = plan
        self.wiring = wiring
        self.is_root = [key.name for key in plan.keys] == [ROOT]
        stem = wiring.removesuffix("_wiring") or wiring

        def constant(words: str) -> str:
            return names.allocate(f"{stem}_{words}".upper())

        self.loop = names.allocate(f"{stem}_supersteps")
        # A name that is an identifier as it stands has the first claim to that spelling.
        nodes = sorted(plan.nodes, key=lambda node: not node.name.isidentifier())
        words = {node.name: _word(node) for node in nodes}
        self.functions = {name: names.allocate(f"{stem}__{word}") for name, word in words.items()}
        self.schemas: dict[Schema, str] = {}
        for schema, role in _schemas(plan, words):
            if schema is not None and schema not in self.schemas:
                self.schemas[schema] = constant(role)
        self.joins = {join: constant(f"join_{join.triggers}") for join in plan.joins if join.triggers is not None}

        # The tables, each None or absent where the code spells its entries out
        routers = (router for node in nodes for router in node.routers)
        self.routes = {
            router.call.name: constant(f"{router.call.name}_routes")
            for router in routers
            if len(router.routes or router.targets or ()) > _HANDFUL
        }
        self.is_wide = len(plan.keys_of("value", "reducer")) > _HANDFUL
        self.value_keys = constant("value_keys") if self.is_wide and plan.keys_of("value") else None
        self.join_targets = constant("join_targets") if len(self.joins) > _HANDFUL else None
        self.deferred = constant("deferred") if len(plan.deferred) > _HANDFUL else None


def _word(node: Node) -> str:
    if node.is_handler and node.name.startswith(ERROR_HANDLER_PREFIX):
        return f"{node.name.removeprefix(ERROR_HANDLER_PREFIX)}_on_error"
    return node.name.strip("_") if node.name == START or node.is_handler else node.name


def _schemas(plan: Plan, words: dict[str, str]) -> Iterator[tuple[Schema | None, str]]:
    yield from ((plan.state, "state"), (plan.input, "input"), (plan.output, "output"))
    for node in plan.nodes:
        yield node.reads, f"{words[node.name]}_reads"
        yield from ((router.reads, f"{router.call.name}_reads") for router in node.routers)


def _goto_label(label: str | None) -> str:
    return "a node that it works out when it runs" if label is None else node_label(label)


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
        literal=literal, comment=comment, label=_goto_label, supplier=lambda name: SUPPLIERS.get(name, name)
    )
    return environment.get_template("module.py.j2")
