"""`graphgen compile`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from graphgen.cli import FINDINGS, FINE, requirements
from graphgen.cli.options import TARGET_HELP, add_build_options
from graphgen.diagnostics import shown, some_of

if TYPE_CHECKING:
    from graphgen.build import Build


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "compile",
        help="turn a program into one that runs on generated code",
        description="Import the targets, which runs their imports, and write the program with its graphs compiled.",
    )
    parser.add_argument("targets", metavar="TARGET", nargs="+", help=TARGET_HELP)
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="file.py for one module, or a folder")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 with a diff if OUT is stale")
    requirements.add_requirements_option(parser)
    add_build_options(parser)
    parser.add_argument("--jit", action="store_true", help="rewrite no builder, so that any may take a new shape")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from graphgen.build import compile_program

    if not arguments.check:
        requirements.check_requirements_file(arguments)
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
    listed = {"saves_state": True, "with_runtime": True}  # the runtime's distribution requires msgpack
    if not arguments.check:
        advice = _what_it_needs(build, is_pinned=arguments.requirements is not None)
        print(*_what_was_written(build), *advice, sep="\n")
        requirements.write_requirements(arguments, build, **listed)
    elif build.diff:
        print(build.diff, end="")
        print(f"{shown(build.output)} is stale: run the same command without --check.", file=sys.stderr)
        return FINDINGS
    elif requirements.has_stale_requirements(arguments, build, **listed):
        return FINDINGS
    else:
        print(f"{shown(build.output)} is up to date.")
    return FINE


def _what_was_written(build: Build) -> Iterator[str]:
    graphs = [f"{plan.name} ({_count(len(plan.nodes) - 1, 'node')})" for plan in build.plans]
    yield f"Compiled {_count(len(graphs), 'graph')}" + (f": {some_of(graphs)}" if graphs else "")
    if build.output.suffix == ".py":
        yield f"Wrote {shown(build.output)}"
    else:
        yield f"Wrote {_count(len(build.files), 'file')} to {shown(build.output)}: {some_of(list(build.files))}"
        modules = list(dict.fromkeys(target.module for target in build.project.targets if not target.setting))
        yield f"From that folder, import or run {some_of(modules)}"
    if build.removed:
        yield f"Removed {_count(len(build.removed), 'stale file')}: {some_of(list(build.removed))}"
    for stayed in build.stayed:
        yield f"{stayed.site}: this builder stays on the stand-in: {stayed.reason}"
    if build.setup.jit:
        yield "With --jit every builder stays on the stand-in."
    for late in build.late:
        yield f"{late.site}: {'' if 'wired late' in late.message else 'wired late: '}{late.message}"
    if build.late or build.stayed:
        yield "A shape that the trace did not see is wired when it is built. To compile it ahead, use --exercise."


def _what_it_needs(build: Build, *, is_pinned: bool) -> Iterator[str]:
    needs = build.requirements
    names = ["graphgen-runtime", *map(str, needs.distributions)]
    yield f"It needs {', '.join(names)}. To install {'them' if needs.distributions else 'it'} without LangGraph:"
    yield from (f"  {command}" for command in needs.shell_commands())
    if needs.not_installed:
        yield f"It also imports {', '.join(needs.not_installed)}, which no distribution installed here supplies."
    if needs.only_declared:
        others = ", ".join(needs.only_declared)
        yield f"The project also lists {others}. Nothing was seen to load them: add any that it needs."
    if needs.distributions and not is_pinned:
        yield "To pin all that these require too, and the project's other dependencies, add --requirements FILE."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
