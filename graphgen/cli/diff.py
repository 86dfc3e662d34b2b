"""`graphgen diff`."""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack

from graphgen.cli import COULD_NOT_RUN, FINDINGS, FINE
from graphgen.cli.options import add_trace_options
from graphgen.diagnostics import Diagnostic, Site, refusal

_MOST_UNREADABLE = 5


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "diff",
        usage="%(prog)s [options] OLD NEW\n       %(prog)s [options] [--base GIT_REF [TARGET...]]",
        help="say how the graphs changed, and what that does to stored threads",
        description="Import two versions of a program, and compare their graphs. Exit 1 if they differ.",
    )
    parser.add_argument("programs", metavar="OLD NEW", nargs="+", help="each is a target or a compiled output")
    parser.add_argument(
        "--base", metavar="GIT_REF", help="compare the working tree with this commit (with no target: HEAD)"
    )
    parser.add_argument("--threads", metavar="DB", help="list the threads of this SQLite file that would be stranded")
    parser.add_argument("--format", choices=("text", "markdown"), default="text")
    parser.add_argument(
        "--fail-on",
        choices=("change", "breaking", "stranded"),
        default="change",
        help="exit 1 for any change (the default), for one that can break threads, or for a stranded thread",
    )
    add_trace_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from concurrent.futures import ThreadPoolExecutor

    from graphgen.project.model import absolute
    from graphgen.review import report
    from graphgen.review.changes import compare
    from graphgen.review.database import open_threads
    from graphgen.review.loading import Subject, find_project
    from graphgen.review.pairing import Pairing
    from graphgen.review.revision import at_revision
    from graphgen.review.stranded import take_census

    def subject(written: list[str]) -> Subject:
        return Subject(find_project(written, arguments.env_file), arguments.exercise, arguments.timeout)

    if "programs" in arguments.from_settings:
        arguments.base = "HEAD" if arguments.base is None else arguments.base
    elif "base" in arguments.from_settings and len(arguments.programs) == 2:  # OLD and NEW were typed
        arguments.base = None
    _check(arguments)
    with ExitStack() as stack:
        if arguments.base is None:
            survey_old, new = subject(arguments.programs[:1]).survey, subject(arguments.programs[1:])
        else:
            new = subject(arguments.programs)
            survey_old = stack.enter_context(at_revision(arguments.base, arguments.programs, new)).survey
        database = None if arguments.threads is None else absolute(arguments.threads)
        if database:
            with open_threads(database):  # before the program's imports can create it
                pass
        old = stack.enter_context(ThreadPoolExecutor(1)).submit(survey_old)
        new_survey = new.survey()
        pairing = Pairing(old.result(), new_survey)
    sections, census = compare(pairing), None
    if database:
        with open_threads(database) as threads:
            census = take_census(pairing, threads)
    print((report.as_markdown if arguments.format == "markdown" else report.as_text)(sections, census), end="")

    if census and census.unreadable:
        for thread, why in list(census.unreadable.items())[:_MOST_UNREADABLE]:
            print(Diagnostic(f"cannot check the thread {thread!r}: {why}", Site(str(database))), file=sys.stderr)
        return COULD_NOT_RUN
    is_stranding = bool(census and census.stranded)
    is_breaking = any(change.hazard for section in sections for change in section.changes)
    found = {"change": bool(sections), "breaking": is_breaking, "stranded": False}[arguments.fail_on]
    return FINDINGS if found or is_stranding else FINE


def _check(arguments: argparse.Namespace) -> None:
    if arguments.base is None and len(arguments.programs) != 2:
        raise refusal("diff compares two versions", remedy="Give OLD and NEW, or --base GIT_REF and the targets.")
    if arguments.fail_on == "stranded" and arguments.threads is None:
        raise refusal("--fail-on stranded needs threads to look at", remedy="Add --threads DB.")
