"""`--requirements FILE`, for the commands that write a program."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from graphgen.diagnostics import refusal, shown

if TYPE_CHECKING:
    from graphgen.build import Build


def add_requirements_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--requirements",
        metavar="FILE",
        help="also write every distribution that the output needs, pinned, for pip install --no-deps -r FILE",
    )


def check_requirements_file(arguments: argparse.Namespace) -> None:
    """Call this first, so that a refusal leaves the output as it was."""
    from graphgen.emit import pinned
    from graphgen.project.model import absolute

    if arguments.requirements is not None:
        file = absolute(arguments.requirements)
        if absolute(arguments.output).is_relative_to(file):
            raise refusal("--requirements takes a file apart from the output", file, "Give a name such as pinned.txt.")
        pinned.check_replaceable(file)


def write_requirements(arguments: argparse.Namespace, build: Build, **options: bool) -> None:
    """`options` are those of `pin`."""
    from graphgen.emit import pinned

    if arguments.requirements is not None:
        file = Path(arguments.requirements).absolute()
        needed = pinned.pin(build.requirements, build.trace, **options)
        pinned.write(file, needed)
        for warning in needed.warnings(file):
            print(warning, file=sys.stderr)
        count = len(needed.lines)
        print(f"Wrote {shown(file)} ({count} distribution{'s' * (count != 1)}), for pip install --no-deps -r")


def has_stale_requirements(arguments: argparse.Namespace, build: Build, **options: bool) -> bool:
    from graphgen.emit import pinned

    if arguments.requirements is None:
        return False
    file = Path(arguments.requirements).absolute()
    if is_stale := not pinned.is_current(file, pinned.pin(build.requirements, build.trace, **options)):
        print(f"{shown(file)} is stale: run the same command without --check.", file=sys.stderr)
    return is_stale
