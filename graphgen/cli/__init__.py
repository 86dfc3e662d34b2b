"""The `graphgen` command. Exit status: 0 fine, 1 findings or a difference, 2 could not run."""

from __future__ import annotations

import argparse
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from graphgen import __version__
from graphgen.cli import settings
from graphgen.cli.progress import on_terminal
from graphgen.diagnostics import PROGRESS, CompileError

# Modules of this package. Each has `add_parser(commands)`, and imports what is heavy only inside its `run`.
COMMANDS = [
    "compile",
    "check",
    "diff",
    "draw",
    "verify",
    "bundle",
    "wheel",
    "serve",
]

FINE, FINDINGS, COULD_NOT_RUN = 0, 1, 2
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # names and paths may hold what the terminal's encoding lacks
            stream.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser("graphgen", description="An ahead-of-time compiler for LangGraph state graphs.")
    parser.add_argument("--version", action="version", version=f"graphgen {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        import_module(f"{__name__}.{name}").add_parser(commands)
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)  # syntax trees are many long-lived objects, which each collection walks again
    progress = PROGRESS.set(on_terminal if sys.stderr.isatty() else PROGRESS.get())
    try:
        arguments = settings.parse(parser, commands.choices, argv)
        return int(arguments.run(arguments))
    except CompileError as error:
        print(error, file=sys.stderr)
        return COULD_NOT_RUN
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        gc.set_threshold(*thresholds)
        PROGRESS.reset(progress)
