"""Arguments that several commands share."""

from __future__ import annotations

import argparse

from graphgen import limits

TARGET_HELP = (
    "file.py, file.py:name, pkg.module:name, file.ipynb or langgraph.json; name is a graph, a builder or a factory"
)


def add_trace_options(parser: argparse.ArgumentParser) -> None:
    """For a command that imports the program. They are the keywords of `discover` and `trace`."""
    parser.add_argument("--env-file", metavar="FILE", help="variables for the trace; placeholders will do for keys")
    parser.add_argument(
        "--exercise",
        metavar="SCRIPT",
        action="append",
        default=[],
        help="let nodes run, also run this script, and take every graph that it builds (may be repeated)",
    )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=limits.TRACE_SECONDS,
        help="refuse a trace that takes longer (default: %(default)g)",
    )


def add_build_options(parser: argparse.ArgumentParser) -> None:
    """For a command that compiles the program."""
    add_trace_options(parser)
    parser.add_argument(
        "--include",
        metavar="GLOB",
        action="append",
        default=[],
        help="also copy these files of the project (may be repeated)",
    )
    parser.add_argument("--strict", action="store_true", help="refuse builders that stay on the stand-in or never ran")
