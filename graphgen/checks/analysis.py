"""Running the checks, in the trace's child process."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from functools import cache
from typing import Any

from graphgen.checks.program import Program
from graphgen.checks.rules import RULES
from graphgen.checks.silence import is_silenced, read_silences
from graphgen.trace.live import LiveProgram


def analyse(live: LiveProgram) -> list[dict[str, Any]]:
    """The fields of a Diagnostic for each finding, in the order of the source. A fault here is only a note."""
    gc.disable()  # syntax trees are many small objects that all stay alive, and scanning them is wasted time
    try:
        found = list(_findings(live))
    except Exception as fault:
        found = [_note("the checks", fault, None)]
    finally:
        gc.enable()
    return sorted(found, key=lambda each: (each["site"] or (), each["name"], each["message"]))


def _findings(live: LiveProgram) -> Iterator[dict[str, Any]]:
    program, silences, seen = Program(live), cache(read_silences), set()
    for graph in live.graphs:
        if graph.maker and not graph.maker.startswith("the subclass"):  # a library's graph is not the user's to mend
            continue
        try:
            facts = program.graph(graph)
        except Exception as fault:
            yield _note("the checks of this graph", fault, graph.site)
            continue
        for name, rule in RULES.items():
            try:
                findings = list(rule(facts))
            except Exception as fault:
                yield _note(f"the check {name}", fault, graph.site)
                continue
            for site, message, remedy, subject in findings:
                if (name, site, subject) not in seen and not is_silenced(silences(site.file), site.line, name):
                    seen.add((name, site, subject))
                    yield {"message": message, "site": site, "remedy": remedy, "severity": "warning", "name": name}


def _note(what: str, fault: Exception, site: tuple[str, int] | None) -> dict[str, Any]:
    message = f"{what} could not finish ({type(fault).__name__}: {fault})"
    remedy = "This is a fault in graphgen, not in the program. Please report it."
    return {"message": message, "site": site, "remedy": remedy, "severity": "note", "name": ""}
