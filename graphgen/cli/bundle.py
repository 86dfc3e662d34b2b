"""`graphgen bundle`."""

from __future__ import annotations

import argparse
import shlex
import sys
from collections.abc import Iterator

from graphgen.bundle import Bundle, bundle_program
from graphgen.bundle.layers import ALL, LAYERS
from graphgen.cli import FINE, requirements
from graphgen.cli.options import TARGET_HELP, add_build_options
from graphgen.cli.pack import add_pack_options, run_pack, wants_packing
from graphgen.diagnostics import shown


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "bundle",
        help="compile a program, and pack it with the runtime that it needs",
        description="Compile the targets, and write them with the runtime layers that they can use. "
        "`python OUT` runs the first target as a script; with OUT on sys.path, the targets can be imported.",
    )
    parser.add_argument("targets", metavar="TARGET", nargs="+", help=TARGET_HELP)
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="file.pyz, file.zip or a folder")
    parser.add_argument(
        "--with",
        dest="layers",
        metavar="LAYER",
        action="append",
        default=[],
        help=f"also hold this layer, for code outside the bundle (may be repeated): {', '.join(LAYERS)} or {ALL}",
    )
    requirements.add_requirements_option(parser)
    add_pack_options(parser)
    add_build_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    requirements.check_requirements_file(arguments)
    if wants_packing(arguments):
        return run_pack(arguments)
    bundle = bundle_program(
        arguments.targets,
        arguments.output,
        layers=[name for given in arguments.layers for name in given.split(",")],
        include=arguments.include,
        exercise=arguments.exercise,
        env_file=arguments.env_file,
        strict=arguments.strict,
        timeout=arguments.timeout,
    )
    for warning in bundle.warnings:
        print(warning, file=sys.stderr)
    print(*_summary(bundle), sep="\n")
    requirements.write_requirements(arguments, bundle.build, saves_state=bundle.saves_state)
    return FINE


def _summary(bundle: Bundle) -> Iterator[str]:
    from importlib.metadata import version

    yield f"Wrote {shown(bundle.output)} ({bundle.size / 1000:,.0f} KB)"
    yield f"Runtime layers: {', '.join(('core', *bundle.layers))}"
    yield from (f"{late.site}: {late.message}" for late in bundle.build.late)
    needs = bundle.build.requirements
    # The bundle's own copy of msgpack has no C extension.
    msgpack = [f"msgpack=={version('msgpack')}"] if bundle.saves_state else []
    if needs.distributions:
        yield f"It needs {', '.join(map(str, needs.distributions))}. To install what it needs without LangGraph:"
        (_runtime, *first), *others = needs.commands
        first = sorted({*first, *msgpack})
        yield from (f"  {shlex.join(('pip', 'install', *arguments))}" for arguments in (first, *others) if arguments)
    elif not needs.not_installed:
        yield "It needs only Python 3.11 or later."
        yield from (f"It saves state, which is quicker with: pip install {each}" for each in msgpack)
    if needs.not_installed:
        yield f"It imports {', '.join(needs.not_installed)}, which no distribution installed here supplies."
