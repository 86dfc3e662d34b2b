"""`builder.branches`: a builder's routers in LangGraph's form, which a program may edit before it compiles."""

from __future__ import annotations

import copy
from collections import defaultdict
from typing import Any, NamedTuple

from graphgen_runtime.engine.api.actions import replacement, runnable_of
from graphgen_runtime.engine.core.specs import RouterSpec

Routers = dict[str, list[RouterSpec]]
Branches = dict[str, dict[str, "BranchSpec"]]


class BranchSpec(NamedTuple):
    path: Any
    ends: dict[Any, str] | None
    input_schema: Any = None


def branch_of(router: RouterSpec) -> BranchSpec:
    return BranchSpec(runnable_of(router.action, None, trace=True), copy.copy(router.ends), router.input_schema)


def branches_of(routers: Routers) -> Branches:
    found = {source: {router.name: branch_of(router) for router in each} for source, each in routers.items()}
    return defaultdict(dict, found)


def routers_of(branches: Branches, before: Routers) -> Routers:
    """The routers that `branches` now describes. Those that were not edited are the same objects."""
    known = {(source, router.name): router for source, routers in before.items() for router in routers}
    return {
        source: [_router(source, name, branch, known.get((source, name))) for name, branch in found.items()]
        for source, found in branches.items()
        if found
    }


def _router(source: str, name: str, branch: BranchSpec, known: RouterSpec | None) -> RouterSpec:
    if known and branch_of(known) == branch:
        return known
    router = RouterSpec(source, branch.path, {}, (), known.site if known else None)
    router.action, router.name = replacement(branch.path, name), name
    router.ends, router.input_schema = copy.copy(branch.ends), branch.input_schema
    return router
