"""`graphgen check`."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path, PurePath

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
    from graphgen.emit.refusals import no_graph
    from graphgen.project import discover
    from graphgen.trace import trace

    project = discover(arguments.targets, arguments.env_file)
    traced = trace(project, exercise=arguments.exercise, analyses=[checks.ANALYSIS], timeout=arguments.timeout)
    if not traced.graphs:
        raise no_graph(project, list(traced.warnings))
    reported = checks.findings(traced)
    findings, faults = [each for each in reported if each.name], [each for each in reported if not each.name]
    unread = list(dict.fromkeys(checks.unread(traced)))
    for aside in (*project.notes, *traced.warnings, *faults, *(unread if arguments.format == "json" else ())):
        print(aside, file=sys.stderr)
    print(_FORMATS[arguments.format](findings, unread, len(traced.graphs)))
    return FINDINGS if findings else COULD_NOT_RUN if faults else FINE


def _text(findings: Sequence[Diagnostic], unread: Sequence[Diagnostic], graphs: int) -> str:
    hint = [f"To silence one, end its line with: # graphgen: ignore[{each.name}]" for each in findings[:1]]
    return "\n".join([*map(str, (*findings, *unread)), _summary(findings, unread, graphs), *hint])


def _github(findings: Sequence[Diagnostic], unread: Sequence[Diagnostic], graphs: int) -> str:
    lines = []
    for each in (*findings, *unread):
        site, level = each.site or Site(""), "warning" if each.name else "notice"
        message = f"{each.message}\n{each.remedy}".strip().translate(_GITHUB_MESSAGE)
        file = _from_repository_top(site.file).translate(_GITHUB_PROPERTY)
        lines.append(f"::{level} file={file},line={site.line},title={each.name or 'not read'}::{message}")
    return "\n".join([*lines, _summary(findings, unread, graphs)])


def _from_repository_top(path: str) -> str:
    """A submodule is part of the repository around it, and a checkout that is made without git is the workspace."""
    file, workspace = Path(path).resolve(), os.environ.get("GITHUB_WORKSPACE")
    tops = [top for top in file.parents if (top / ".git").is_dir() or (workspace and top == Path(workspace).resolve())]
    tops = tops or [top for top in reversed(file.parents) if (top / ".git").is_file()]  # a worktree
    return (file.relative_to(tops[0]) if tops else PurePath(shown(path))).as_posix()


def _json(findings: Sequence[Diagnostic], unread: Sequence[Diagnostic], graphs: int) -> str:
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


def _summary(findings: Sequence[Diagnostic], unread: Sequence[Diagnostic], graphs: int) -> str:
    found = _count(len(findings), "finding")
    if unread:
        return f"{_count(len(unread), 'graph')} could not be read in full. What was read has {found}."
    return f"{found if findings else 'No findings'} in {_count(graphs, 'graph')}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


_FORMATS = {"text": _text, "github": _github, "json": _json}
