"""Saying how a shape differs from the nearest one that was compiled."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.shape import NodeShape, Reads, RouterShape, Shape, router_fits
from graphgen_runtime.errors import ShapeError

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.wiring import Wiring

_MOST_SHOWN = 20
_REMEDY = (
    "Compile again so that this graph is built while tracing: name its factory as a target, or pass --exercise with "
    "a script that builds it. If the shapes cannot be listed ahead of time, compile with --jit."
)


def shape_error(built: Shape, candidates: Sequence[Wiring]) -> ShapeError:
    if not candidates:
        nodes = ", ".join(repr(node.name) for node in built.nodes[:_MOST_SHOWN])
        return ShapeError(f"No wiring was compiled for the graph with the nodes {nodes}.\n{_REMEDY}")
    compared = ((wiring.name, list(_differences(built, wiring.shape()))) for wiring in candidates)
    name, differences = min(compared, key=lambda pair: len(pair[1]))
    lines = differences[:_MOST_SHOWN]
    if len(differences) > _MOST_SHOWN:
        lines.append(f"and {len(differences) - _MOST_SHOWN} more")
    listed = "".join(f"  - {line}\n" for line in lines)
    heading = f"This graph was not compiled. It differs from the nearest compiled graph, {name!r}:"
    return ShapeError(f"{heading}\n{listed}{_REMEDY}", differences)


def _differences(built: Shape, wired: Shape) -> Iterator[str]:
    now, then = _parts(built.as_wired()), _parts(wired.as_wired())
    for part in {**now, **then}:
        if part not in then:
            yield f"{part} is new"
        elif part not in now:
            yield f"{part} is missing"
        elif now[part] != then[part]:
            if not (isinstance(now[part], RouterShape) and router_fits(now[part], then[part])):
                yield f"{part} {_change(now[part], then[part])}"


def _parts(shape: Shape) -> dict[str, Any]:
    parts: dict[str, Any] = {f"node {node.name!r}": node for node in shape.nodes}
    parts |= {f"edge {start!r} -> {end!r}": None for start, end in shape.edges}
    parts |= {f"join {list(join.sources)} -> {join.target!r}": join.channel for join in shape.joins}
    for source, routers in shape.routers:
        parts |= {f"router {number} after {source!r}": router for number, router in enumerate(routers, 1)}
    parts |= {f"key {key!r}": kind for key, kind in shape.keys}
    return parts | {f"the {role} schema": getattr(shape, role) for role in ("state", "input", "output")}


def _change(now: Any, then: Any) -> str:
    if not isinstance(now, (NodeShape, RouterShape, Reads)):
        return f"is a {now}, and was compiled as a {then}"
    changed = [(field, a, b) for field, a, b in zip(now._fields, now, then, strict=True) if a != b]
    return "; ".join(f"has {field}={a!r}, and was compiled with {b!r}" for field, a, b in changed)
