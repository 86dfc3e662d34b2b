"""The edges that `get_graph()` shows. As in LangGraph, they are those met by a dry run that takes every declared route.

So a node that nothing is declared to reach has no edges, and a node that leads nowhere is drawn as leading to END.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import count

from graphgen_runtime.engine.core.shape import JoinShape, Shape
from graphgen_runtime.engine.names import END, START

# A cycle of plain edges never ends. LangGraph stops after this many steps, and we go on while new nodes turn up.
_STEPS = 251

Route = tuple[str, str | None]  # target, label
Link = tuple[str, str, bool, str | None]  # source, target, conditional, label


def walk(shape: Shape, routes: Mapping[str, Collection[Route]]) -> list[Link]:
    """One link for each pair of nodes, in the order of drawing. `routes` holds each node's declared choices."""
    run = _DryRun(shape, routes)
    ran, ready = set(), {START}
    for step in count():
        if not ready or step >= _STEPS and ready <= run.visited:
            break
        ran, ready = ready, run.step(ready)

    chosen: dict[tuple[str, str], Link] = {}
    for link in sorted(run.links, key=lambda link: (*link[:3], link[3] or "")):
        chosen.setdefault(link[:2], link)
    sources, targets = {source for source, _ in chosen}, {target for _, target in chosen}
    links = list(chosen.values())
    if dead_ends := targets - sources - {END}:
        links += [(name, END, False, None) for name in sorted(dead_ends)]
    elif len(ran) == 1 and END not in targets:
        links.append((ran.pop(), END, True, None))
    return links


class _DryRun:
    def __init__(self, shape: Shape, routes: Mapping[str, Collection[Route]]) -> None:
        name_of = {node.label: node.name for node in shape.nodes}
        self.routes = routes
        self.deferred = {node.name for node in shape.nodes if node.defer}
        self.edges: dict[str, list[str]] = defaultdict(list)
        for source, target in shape.edges:
            if target != END:
                self.edges[source].append(name_of[target])
        self.arrived: dict[JoinShape, set[str]] = {join: set() for join in shape.joins if join.target != END}
        self.visited: set[str] = set()
        self.waiting: set[str] = set()  # deferred nodes that were triggered
        self.pointing_at: dict[str, set[Link]] = defaultdict(set)  # links that count once their target runs
        self.links: set[Link] = set()

    def step(self, names: set[str]) -> set[str]:
        """Run the nodes, and return those that run next."""
        written = [link for name in names for link in self.leaving(name)]
        triggered = {target for _, target, _, _ in written}
        for join, arrived in self.arrived.items():
            if join.target in names and arrived == set(join.sources):
                arrived.clear()
            arrived.update(names.intersection(join.sources))
            written += [(source, join.target, False, None) for source in names.intersection(join.sources)]
            if arrived == set(join.sources):
                triggered.add(join.target)
        for link in written:
            self.pointing_at[link[1]].add(link)

        self.waiting |= triggered & self.deferred
        ready = triggered - self.deferred
        if not ready:
            ready, self.waiting = self.waiting, set()
        for name in ready:
            self.links |= self.pointing_at.pop(name, set())
        declared = (target for name in names for target, _ in self.routes.get(name, ()))
        for name in ready.difference(declared, (target for _, target, _, _ in written)):
            self.links.update((source, name, True, None) for source in names)  # it waited for these to finish
        return ready

    def leaving(self, name: str) -> list[Link]:
        """A node's routes are taken on its first visit only, and hide a plain edge to the same place."""
        routes = () if name in self.visited else self.routes.get(name, ())
        self.visited.add(name)
        self.links.update((name, END, True, label) for target, label in routes if target == END)
        routed = {target for target, _ in routes}
        links: list[Link] = [(name, target, True, label) for target, label in routes if target != END]
        return links + [(name, target, False, None) for target in self.edges[name] if target not in routed]
