"""`graphgen bundle --pack`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from graphgen.cli import FINE
from graphgen.diagnostics import refusal, shown
from graphgen.pack import Packed, pack_program


def add_pack_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pack",
        action="store_true",
        help="also hold the program's libraries, laid out to start soon, for this Python and platform alone",
    )
    parser.add_argument(
        "--eager",
        metavar="PACKAGE",
        action="append",
        default=[],
        help="with --pack: keep this package as ordinary files, whose imports do not wait (may be repeated)",
    )
    parser.add_argument(
        "--library",
        metavar="NAME",
        action="append",
        default=[],
        help="with --pack: also hold this installed distribution (may be repeated)",
    )


def wants_packing(arguments: argparse.Namespace) -> bool:
    """Settings of the other kind of bundle may stand in pyproject.toml, since --pack and --no-pack choose."""
    typed = [name for name, value in vars(arguments).items() if value and name not in arguments.from_settings]
    if arguments.pack and "layers" in typed:
        raise refusal("a packed folder holds every layer of the runtime", remedy="Leave --with out.")
    for option in ("eager", "library"):
        if option in typed and not arguments.pack:
            raise refusal(f"--{option} is an option of --pack", remedy="Add --pack.")
    return arguments.pack


def run_pack(arguments: argparse.Namespace) -> int:
    options = {name: getattr(arguments, name) for name in ("include", "exercise", "env_file", "strict", "timeout")}
    packed = pack_program(
        arguments.targets, arguments.output, eager=arguments.eager, libraries=arguments.library, **options
    )
    for warning in packed.warnings:
        print(warning, file=sys.stderr)
    print(*_summary(packed), sep="\n")
    if arguments.requirements is not None:
        _write_held(Path(arguments.requirements).absolute(), packed)
    return FINE


def _write_held(file: Path, packed: Packed) -> None:
    """The folder needs nothing installed. The list is for scanners of licences and advisories."""
    from graphgen.emit import pinned

    pinned.write(file, pinned.Pinned(packed.pins, absent=()))
    print(f"Wrote {shown(file)}, which lists what the folder holds")


def _summary(packed: Packed) -> Iterator[str]:
    outcome, python = packed.outcome, f"Python {sys.version_info.major}.{sys.version_info.minor}"
    yield f"Wrote {shown(packed.output)} ({packed.size / 1e6:,.1f} MB in {packed.files:,} files)"
    yield f"It holds {len(packed.pins)} distributions, and needs only {python} on this platform."
    if packed.left_out:
        yield f"Imported here as an option, and left out unless --library adds it: {', '.join(packed.left_out)}"
    yield f"Imports wait for first use in {outcome.waiting:,} of {outcome.modules:,} modules."
    if outcome.eager:
        yield "These modules stay eager:"
        yield from _by_reason(outcome.eager)
    if outcome.has_old_pydantic:
        yield "Schemas are built on import: deferring them needs pydantic 2.14 or later."
    elif outcome.undeferred:
        yield "These modules build their schemas on import:"
        yield from _by_reason(outcome.undeferred)
    yield from (f"{late.site}: {late.message}" for late in packed.build.late)


def _by_reason(reasons: Mapping[str, str]) -> Iterator[str]:
    """Modules of one package that do the same share a line."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name, why in reasons.items():
        package, dot, last = name.rpartition(".")
        groups.setdefault((package + dot, why), []).append(last)
    for (prefix, why), names in groups.items():
        yield (
            f"  {prefix}{{{','.join(names)}}} {why}" if prefix and names[1:] else f"  {prefix}{', '.join(names)} {why}"
        )
