"""The parts of a graph, as the checks see them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from graphgen.checks.code import Code
from graphgen.checks.reading.outcomes import Outcome
from graphgen.diagnostics import Site
from graphgen_runtime.engine.core.specs import NodeSpec, RouterSpec

if TYPE_CHECKING:
    from graphgen.checks.graph import Graph


@dataclass(eq=False)
class Chooser:
    """What picks the next nodes at run time: a router, or a node's own `goto`s."""

    source: str
    code: Code
    site: Site
    router: RouterSpec | None = None
    is_open: bool = False  # it may lead to any node at all
    may_send: bool = False  # it may make Sends that were not read

    @property
    def outcome(self) -> Outcome:
        return self.code.outcome

    @property
    def path_map(self) -> dict[Any, str] | None:
        return self.router.ends if self.router else None


@dataclass(eq=False)
class Node:
    name: str
    spec: NodeSpec
    site: Site
    code: Code
    subgraph: Graph | None
    routers: list[Chooser] = field(default_factory=list)

    @property
    def is_blind(self) -> bool:
        return self.code.is_blind or any(router.code.is_blind for router in self.routers)


class Link(NamedTuple):
    source: str
    target: str
    kind: Literal["edge", "choice", "send", "handler"]
    chooser: Chooser | None = None


class Join(NamedTuple):
    sources: tuple[str, ...]
    target: str
    site: Site
