"""`graphgen compile`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from graphgen.cli import FINDINGS, FINE
from graphgen.cli.options import TARGET_HELP, add_build_options
from graphgen.diagnostics import shown

if TYPE_CHECKING:
    from graphgen.build import Build

_MOST_FILES_LISTED = 12


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "compile",
        help="turn a program into one that runs on generated code",
        description="Import the targets, which runs their imports, and write the program with its graphs compiled.",
    )
    parser.add_argument("targets", metavar="TARGET", nargs="+", help=TARGET_HELP)
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="file.py for one module, or a folder")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 with a diff if OUT is stale")
    add_build_options(parser)
    parser.add_argument("--jit", action="store_true", help="compile unseen shapes at run time, which needs graphgen")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from graphgen.build import compile_program

    build = compile_program(
        arguments.targets,
        arguments.output,
        include=arguments.include,
        exercise=arguments.exercise,
        env_file=arguments.env_file,
        jit=arguments.jit,
        strict=arguments.strict,
        timeout=arguments.timeout,
        check=arguments.check,
    )
    for warning in build.warnings:
        print(warning, file=sys.stderr)
    if not arguments.check:
        print(*_what_was_written(build), *_what_it_needs(build), sep="\n")
    elif build.diff:
        print(build.diff, end="")
        print(f"{shown(build.output)} is stale: run the same command without --check.", file=sys.stderr)
        return FINDINGS
    else:
        print(f"{shown(build.output)} is up to date.")
    return FINE


def _what_was_written(build: Build) -> Iterator[str]:
    graphs = [f"{plan.name} ({_count(len(plan.nodes) - 1, 'node')})" for plan in build.plans]
    yield f"Compiled {_count(len(graphs), 'graph')}" + (f": {_some(graphs)}" if graphs else "")
    if build.output.suffix == ".py":
        yield f"Wrote {shown(build.output)}"
    else:
        yield f"Wrote {_count(len(build.files), 'file')} to {shown(build.output)}: {_some(list(build.files))}"
        modules = list(dict.fromkeys(target.module for target in build.project.targets))
        yield f"From that folder, import or run {_some(modules)}"
    if build.removed:
        yield f"Removed {_count(len(build.removed), 'stale file')}: {_some(list(build.removed))}"
    for stayed in build.stayed:
        yield f"{stayed.site}: this builder stays on the stand-in: {stayed.reason}"
    if build.stayed:
        yield "The stand-in accepts only the shapes that were traced. Add others with --exercise or --jit."
    if build.setup.jit:
        yield "With --jit every builder stays on the stand-in, and a new shape is compiled when it is built."


def _what_it_needs(build: Build) -> Iterator[str]:
    needs = build.requirements
    names = ["graphgen" if build.setup.jit else "graphgen-runtime", *map(str, needs.distributions)]
    yield f"It needs {', '.join(names)}. To install {'them' if needs.distributions else 'it'} without LangGraph:"
    yield from (f"  {command}" for command in needs.shell_commands())
    if needs.not_installed:
        yield f"It also imports {', '.join(needs.not_installed)}, which no distribution installed here supplies."
    if needs.only_declared:
        yield f"The project also lists {_some(list(needs.only_declared))}. No import names them: add any that it needs."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_FILES_LISTED
    return ", ".join(names[:_MOST_FILES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
