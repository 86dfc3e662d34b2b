"""Late wiring: for a shape that the build never saw, functions that do what the generated ones would.

They call the same `Task` and `Run`, so the graph runs on the same stepper, and only its speed differs.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from functools import lru_cache

from graphgen_runtime.engine.api.node_function import NodeFunction
from graphgen_runtime.engine.core.shape import Shape, router_key
from graphgen_runtime.engine.core.wiring import Join, Wiring
from graphgen_runtime.engine.names import END, ROOT, START

_MOST_NAMED = 5
_has_logged = False


# Agent libraries build the same shape for each request.
@lru_cache(maxsize=256)
def wire_late(shape: Shape) -> Wiring:
    global _has_logged
    if not _has_logged:
        _has_logged = True
        names = [repr(node.name) for node in shape.nodes[:_MOST_NAMED]] + ["..."] * (len(shape.nodes) > _MOST_NAMED)
        logging.getLogger("graphgen").warning(
            "The graph with the nodes %s was not compiled ahead, so it is wired now. To compile it, "
            "give graphgen a target that builds it, or run a script that does with --exercise.",
            ", ".join(names),
        )
    return LateWiring(shape)


class LateWiring(Wiring):
    def __init__(self, shape: Shape) -> None:
        super().__init__("late")
        self._shape, self.handlers = shape, shape.handlers()
        labels = {node.name: node.label for node in shape.nodes} | {END: END}
        self.joins = [
            Join(each.sources).lead_to(each.target, labels[each.target], each.channel) for each in shape.joins
        ]
        triggered, arrivals = defaultdict[str, list[str]](list), defaultdict[str, list[Join]](list)
        for source, label in shape.edges:
            triggered[source] += [label] if label != END else []
        for join in self.joins:
            for source in dict.fromkeys(join.sources) if join.target != END else ():
                arrivals[source].append(join)
        routers, awaiting = dict(shape.routers), shape.awaiting()
        is_root = [key for key, _ in shape.keys] == [ROOT]
        for name, takes in ((START, ()), *((node.name, node.takes) for node in shape.nodes)):
            routing = [(router_key(name, index), router) for index, router in enumerate(routers.get(name, ()))]
            call = None if name == START else (name, takes)
            node = NodeFunction(call, is_root, triggered[name], arrivals[name], routing)
            self.functions[name] = node.awaiting if name in awaiting else node.plain
