"""Static checks: mistakes that LangGraph compiles without a word.

They run in the trace's child process, where the graphs are alive. `reading` finds what each callable does, `graph`,
`schedule` and `writes` turn that into facts about a graph, and `rules` has one function for each check.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphgen.diagnostics import Diagnostic, Site

if TYPE_CHECKING:
    from graphgen.trace import Trace

ANALYSIS = "graphgen.checks.analysis:analyse"


def findings(traced: Trace) -> list[Diagnostic]:
    """What the checks found, in a trace that was asked for ANALYSIS. A check that broke leaves a note, with no name."""
    found = traced.analyses[ANALYSIS]
    return [Diagnostic(**{**fields, "site": fields["site"] and Site(*fields["site"])}) for fields in found]
