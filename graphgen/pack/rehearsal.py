"""Imports the packed program as a deployment would, with nothing else on its path."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from graphgen.build import Build
from graphgen.diagnostics import Diagnostic, refusal
from graphgen.pack.program import Import
from graphgen.pack.trial import Trial


class Rehearsal(NamedTuple):
    loaded: list[str]
    notes: list[Diagnostic]


def rehearse(trial: Trial, build: Build, imports: Sequence[Import], left_out: Collection[str]) -> Rehearsal:
    """Only its import statements are run if its import may do what a trace stops at, such as calling a model."""
    trace = build.trace
    is_safe = not (trace.stops or trace.ran_on or trace.scripts)
    targets = [target.module for target in build.project.targets if is_safe and target.module in trace.modules]
    statements = [(each.module, each.name) for each in imports if each.is_plain]
    waiting = trial.ask("start", waits=True, targets=targets, imports=statements)
    if not waiting["error"]:
        return Rehearsal(waiting["loaded"], [])
    plain = trial.ask("start", targets=targets, imports=statements)
    if not plain["error"]:
        remedy = "Keep the library at fault as it is, with --eager PACKAGE."
        raise refusal("the program's import fails when its libraries' imports wait", remedy=_with(remedy, waiting))
    if plain["lacks_module"]:
        options = f" The trace imported these, which nothing requires: {', '.join(sorted(left_out))}."
        remedy = f"Declare what it lacks, or add it with --library NAME.{options if left_out else ''}"
        raise refusal("the program's import fails once it is packed", remedy=_with(remedy, plain))
    remedy = "It may count on a file of the project, or on running only once. Check that the packed program starts."
    message = "the program's import failed in a copy of the packed folder"
    return Rehearsal(waiting["loaded"], [Diagnostic(message, None, _with(remedy, plain), "warning")])


def _with(remedy: str, answer: dict[str, list[str]]) -> str:
    return "\n".join([remedy, *(f"    | {line}" for line in answer["error"])])
