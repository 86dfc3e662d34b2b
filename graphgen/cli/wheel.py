"""`graphgen wheel`."""

from __future__ import annotations

import argparse
import shlex
import sys
from collections.abc import Iterator

from graphgen.cli import FINE, requirements
from graphgen.cli.options import TARGET_HELP, add_build_options
from graphgen.diagnostics import shown
from graphgen.wheel import Wheel, build_wheel


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "wheel",
        help="build the project's own wheel from its compiled source",
        description="Compile the targets, and have the project's build backend make its wheel of the result. "
        "The wheel holds the runtime, and does not require LangGraph. The project is not changed.",
    )
    parser.add_argument("targets", metavar="TARGET", nargs="+", help=TARGET_HELP)
    parser.add_argument("-o", "--output", metavar="FOLDER", default="dist", help="(default: dist)")
    parser.add_argument(
        "--no-isolation", action="store_true", help="use the backend that is installed here, and download nothing"
    )
    parser.add_argument(
        "-C",
        "--config-setting",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="pass this to the backend (may be repeated)",
    )
    requirements.add_requirements_option(parser)
    add_build_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    requirements.check_requirements_file(arguments)
    wheel = build_wheel(
        arguments.targets,
        arguments.output,
        isolated=not arguments.no_isolation,
        config_settings=arguments.config_setting,
        **{name: getattr(arguments, name) for name in ("include", "exercise", "env_file", "strict", "timeout")},
    )
    for warning in wheel.warnings:
        print(warning, file=sys.stderr)
    print(*_summary(wheel, arguments.requirements), sep="\n")
    requirements.write_requirements(arguments, wheel.build, saves_state=wheel.saves_state)
    return FINE


def _summary(wheel: Wheel, pinned: str | None) -> Iterator[str]:
    yield f"Wrote {shown(wheel.output)} ({wheel.size / 1000:,.0f} KB)"
    yield from (f"{late.site}: {late.message}" for late in wheel.build.late)
    yield f"It requires {', '.join(wheel.requires)}." if wheel.requires else "It needs only Python 3.11 or later."
    if absent := wheel.build.requirements.not_installed:
        yield f"It imports {', '.join(absent)}, which no distribution installed here supplies."
    if wheel.bring_langgraph:
        names, advice = ", ".join(wheel.bring_langgraph), "" if pinned else " add --requirements pinned.txt, and"
        yield f"pip will install LangGraph for {names}, though it is never imported. To leave it out,{advice} run:"
        yield f"  {shlex.join(('pip', 'install', '--no-deps', '-r', pinned or 'pinned.txt', shown(wheel.output)))}"
