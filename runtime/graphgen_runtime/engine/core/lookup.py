"""Finding the compiled wiring for the shape that a program has just built."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphgen_runtime.engine.core.shape import RouterShape, Shape

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.wiring import Wiring


def find_wiring(shape: Shape, candidates: Sequence[Wiring]) -> Wiring:
    for wiring in reversed(candidates):
        if fits(shape, wiring.shape()):
            return wiring
    from graphgen_runtime.engine.core.differences import shape_error

    raise shape_error(shape, candidates)


def fits(built: Shape, wired: Shape) -> bool:
    if built._replace(routers=()) != wired._replace(routers=()):
        return False
    found, known = dict(built.routers), dict(wired.routers)
    return found.keys() == known.keys() and all(
        len(found[source]) == len(known[source]) and all(map(router_fits, found[source], known[source]))
        for source in found
    )


def router_fits(built: RouterShape, wired: RouterShape) -> bool:
    """A wiring that leaves the path map to the program takes any map with the same targets."""
    if wired.routes is not None and dict(wired.routes) != dict(built.routes or ()):
        return False
    return built._replace(routes=wired.routes, by_hint=wired.by_hint) == wired
