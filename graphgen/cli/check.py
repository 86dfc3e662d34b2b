"""`graphgen check`."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import PurePath

from graphgen.cli import COULD_NOT_RUN, FINDINGS, FINE
from graphgen.cli.options import TARGET_HELP, add_trace_options
from graphgen.diagnostics import Diagnostic, Site, shown

# From GitHub's workflow commands. A property also ends at ":" and ",".
_GITHUB_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_GITHUB_PROPERTY = _GITHUB_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "check",
        help="find mistakes that LangGraph compiles without a word",
        description="Import the targets, which runs their imports, and check their graphs. No node is run.",
        epilog="To silence a finding, end its line with: # graphgen: ignore[NAME]",
    )
    parser.add_argument("targets", metavar="TARGET", nargs="+", help=TARGET_HELP)
    parser.add_argument("--format", choices=list(_FORMATS), default="text", help="how to print (default: text)")
    add_trace_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from graphgen import checks
    from graphgen.emit.objections import no_graph
    from graphgen.project import discover
    from graphgen.trace import trace

    project = discover(arguments.targets, arguments.env_file)
    traced = trace(project, exercise=arguments.exercise, analyses=[checks.ANALYSIS], timeout=arguments.timeout)
    if not traced.graphs:
        raise no_graph(project, list(traced.warnings))
    reported = checks.findings(traced)
    findings, faults = [each for each in reported if each.name], [each for each in reported if not each.name]
    for aside in (*project.notes, *traced.warnings, *faults):
        print(aside, file=sys.stderr)
    print(_FORMATS[arguments.format](findings, len(traced.graphs)))
    return FINDINGS if findings else COULD_NOT_RUN if faults else FINE


def _text(findings: Sequence[Diagnostic], graphs: int) -> str:
    hint = [f"To silence one, end its line with: # graphgen: ignore[{each.name}]" for each in findings[:1]]
    return "\n".join([*map(str, findings), _summary(findings, graphs), *hint])


def _github(findings: Sequence[Diagnostic], graphs: int) -> str:
    lines = []
    for finding in findings:
        fields = _fields(finding)
        message = f"{finding.message}\n{finding.remedy}".translate(_GITHUB_MESSAGE)
        file = str(fields["file"]).translate(_GITHUB_PROPERTY)
        lines.append(f"::warning file={file},line={fields['line']},title={finding.name}::{message}")
    return "\n".join([*lines, _summary(findings, graphs)])


def _json(findings: Sequence[Diagnostic], graphs: int) -> str:
    return json.dumps([_fields(finding) for finding in findings], indent=2)


def _fields(finding: Diagnostic) -> dict[str, str | int]:
    site = finding.site or Site("")
    return {
        "name": finding.name,
        "file": PurePath(shown(site.file)).as_posix(),
        "line": site.line,
        "source": site.source(),
        "message": finding.message,
        "remedy": finding.remedy,
    }


def _summary(findings: Sequence[Diagnostic], graphs: int) -> str:
    found = {0: "No findings", 1: "1 finding"}.get(len(findings), f"{len(findings):,} findings")
    return f"{found} in {graphs:,} graph{'' if graphs == 1 else 's'}."


_FORMATS = {"text": _text, "github": _github, "json": _json}
