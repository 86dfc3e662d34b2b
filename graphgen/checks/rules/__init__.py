"""The checks. Each is a function from a graph's facts to what it finds, and reports only what is certain."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from graphgen.analysis.graph import Graph
from graphgen.checks.rules import pauses, routes, schemas, updates
from graphgen.checks.rules.finding import Finding

RULES: dict[str, Callable[[Graph], Iterable[Finding]]] = {
    "write-conflict": updates.write_conflict,
    "send-conflict": updates.send_conflict,
    "unknown-key": updates.unknown_key,
    "lost-assignment": updates.lost_assignment,
    "unknown-target": routes.unknown_target,
    "unreachable": routes.unreachable,
    "no-exit": routes.no_exit,
    "dead-join": routes.dead_join,
    "runs-twice": routes.runs_twice,
    "goto-and-edge": routes.goto_and_edge,
    "handler-ends-run": routes.handler_ends_run,
    "doubled-items": updates.doubled_items,
    "ignored-reducer": schemas.ignored_reducer,
    "ignored-default": schemas.ignored_default,
    "mutating-reducer": schemas.mutating_reducer,
    "no-checkpointer": pauses.no_checkpointer,
    "caught-interrupt": pauses.caught_interrupt,
    "effect-before-interrupt": pauses.effect_before_interrupt,
    "unused-cache": pauses.unused_cache,
    "config-not-passed": schemas.config_not_passed,
    "lossy-type": schemas.lossy_type,
}
