"""`graphgen verify`."""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from graphgen.cli import FINDINGS, FINE
from graphgen.cli.options import TARGET_HELP, add_build_options
from graphgen.diagnostics import refusal

if TYPE_CHECKING:
    from graphgen.review.verify.trial import Outcome, Trial

_SCRIPT_SECONDS = 600.0
_LONGEST_TIMEOUT = 86_400


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "verify",
        help="run your script on LangGraph and on the compiled program, and compare",
        description="Run SCRIPT twice, and show the first node update or result that differs. Exit 1 if one does.",
    )
    parser.add_argument("targets", metavar="TARGET", nargs="+", help=TARGET_HELP)
    parser.add_argument("--script", required=True, help="a Python file that imports the program and runs its graphs")
    parser.add_argument("--compiled", metavar="OUT", help="use this output of `graphgen compile`, not a fresh one")
    parser.add_argument("--python", default=sys.executable, help="a Python that has LangGraph (default: this one)")
    parser.add_argument(
        "--ignore",
        metavar="KEY",
        action="append",
        default=[],
        help="do not compare what is under this key or field (may be repeated)",
    )
    parser.add_argument("--in-place", action="store_true", help="run in the project's folder, not in a copy of it")
    parser.add_argument(
        "--script-timeout",
        metavar="SECONDS",
        type=float,
        default=_SCRIPT_SECONDS,
        help="stop a run of the script that takes longer (default: %(default)g)",
    )
    add_build_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from graphgen.project import discover
    from graphgen.project.files import python_file
    from graphgen.project.model import absolute
    from graphgen.review.verify.trial import Trial, copy_output, link_env_file

    project = discover(arguments.targets, arguments.env_file)
    script = python_file(absolute(arguments.script), "--script takes a Python file that runs the graphs.")
    python = shutil.which(arguments.python)
    if python is None:
        raise refusal(f"there is no program {arguments.python}", remedy="--python takes a Python that has LangGraph.")
    if not 0 < arguments.script_timeout <= _LONGEST_TIMEOUT:
        remedy = f"Give seconds, above 0 and up to {_LONGEST_TIMEOUT}."
        raise refusal(f"the script's timeout is {arguments.script_timeout:g}", remedy=remedy)
    trial = Trial(project, script, arguments.script_timeout, arguments.ignore, arguments.in_place)

    with tempfile.TemporaryDirectory(prefix="graphgen-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        link_env_file(project, scratch)
        if arguments.compiled is None:
            _compile(arguments, scratch / "compiled")
        else:
            copy_output(absolute(arguments.compiled), scratch / "compiled", project)
        expected = trial.run(str(absolute(python)), scratch / "langgraph")
        _check_baseline(expected, trial, arguments.python)
        found = trial.run(sys.executable, scratch / "graphgen", scratch / "compiled")
    if lines := list(_differences(expected, found)):
        print(*lines, sep="\n")
        return FINDINGS
    print(_agreement(expected))
    return FINE


def _compile(arguments: argparse.Namespace, output: Path) -> None:
    from graphgen.build import compile_program

    options = {name: getattr(arguments, name) for name in ("include", "exercise", "env_file", "strict", "timeout")}
    for warning in compile_program(arguments.targets, output, **options).warnings:
        print(warning, file=sys.stderr)


def _check_baseline(outcome: Outcome, trial: Trial, python: str) -> None:
    """With nothing sound to compare with, saying that the two agree would mean nothing."""
    if not outcome.log.engine:
        remedy = f"Install it (pip install langgraph), or name a Python that has it with --python.\n{outcome.printed}"
        raise refusal(f"verify needs LangGraph 1.x, which {python} cannot import", remedy=remedy)
    if outcome.status is None:
        message = f"the script was still running on LangGraph after {trial.timeout:g} s"
        raise refusal(message, trial.script, "Give it longer with --script-timeout.")
    if outcome.status:
        outside = "" if trial.in_place else " If it needs files beside the project's folder, add --in-place."
        remedy = f"It must run to its end there: catch the errors that you want compared.{outside}\n{outcome.printed}"
        raise refusal(f"the script fails on LangGraph, with exit status {outcome.status}", trial.script, remedy)
    if not outcome.log.runs:
        remedy = "Have it call invoke or stream, in its own process, on a graph that is built from `langgraph` imports."
        raise refusal("the script ran no graph on LangGraph, so there is nothing to compare", trial.script, remedy)


def _differences(expected: Outcome, found: Outcome) -> Iterator[str]:
    from graphgen.review.verify.compare import first_difference

    if difference := first_difference(expected.log, found.log):
        yield f"The first difference is in {difference.where}:"
        rows = {"LangGraph": difference.expected, "compiled": difference.found}
        rows |= {"input": difference.input, "after": difference.after}
        yield from (f"  {f'{name}:':<11}{text}" for name, text in rows.items() if text)
    if found.status != 0:
        how = "runs out of time" if found.status is None else f"fails with exit status {found.status}"
        yield f"On the compiled program, and not on LangGraph, the script {how}.\n{found.printed}".strip()
    elif difference:
        yield "If this varies from run to run, as a model's answer does, use a fixed stand-in, or --ignore KEY."


def _agreement(expected: Outcome) -> str:
    from graphgen.review.report import count

    runs = expected.log.runs
    updates = sum(len(step) for run in runs for step in run.steps)
    results = len(expected.log.records) - len(runs)
    compared = f"{count(len(runs), 'run')}, {count(updates, 'node update')}, {count(results, 'result')}"
    return f"No difference between {expected.log.engine} and the compiled program: {compared}."
