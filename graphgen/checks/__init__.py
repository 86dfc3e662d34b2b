"""Static checks: mistakes that LangGraph compiles without a word.

They run in the trace's child process, on what `graphgen.analysis` finds. `rules` has one function for each check.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from graphgen.diagnostics import Diagnostic, Site

if TYPE_CHECKING:
    from graphgen.trace import Trace

ANALYSIS = "graphgen.checks.run:analyse"


def findings(traced: Trace) -> list[Diagnostic]:
    """What the checks found, in a trace that was asked for ANALYSIS. A check that broke leaves a note, with no name."""
    return list(map(_diagnostic, traced.analyses[ANALYSIS]["findings"]))


def unread(traced: Trace) -> list[Diagnostic]:
    """A note for each graph that the checks could not read, or could read only in part."""
    return list(map(_diagnostic, traced.analyses[ANALYSIS]["unread"]))


def _diagnostic(fields: dict[str, Any]) -> Diagnostic:
    return Diagnostic(**{**fields, "site": fields["site"] and Site(*fields["site"])})
