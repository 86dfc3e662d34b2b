"""`graphgen draw`."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from graphgen.cli import FINE
from graphgen.cli.options import TARGET_HELP, add_trace_options
from graphgen.diagnostics import refusal, shown

if TYPE_CHECKING:
    from graphgen.review.outline import Root, Survey

_FORMATS = {".mmd": "mermaid", ".mermaid": "mermaid", ".dot": "dot", ".gv": "dot", ".svg": "svg", ".png": "png"}


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "draw",
        help="draw a program's graphs as Mermaid, DOT, SVG or PNG",
        description="Import the targets, and draw their graphs. SVG and PNG need Graphviz. No web service is called.",
    )
    parser.add_argument("targets", metavar="TARGET", nargs="+", help=f"{TARGET_HELP}; or a compiled output")
    parser.add_argument("-o", "--output", metavar="FILE", help="write here, in the format that the suffix names")
    parser.add_argument("--format", choices=tuple(dict.fromkeys(_FORMATS.values())), help="(default: mermaid)")
    parser.add_argument("--graph", metavar="NAME", help="draw only the graph with this name or langgraph.json id")
    parser.add_argument("--depth", metavar="N", type=int, help="open subgraphs this many levels down (default: all)")
    parser.add_argument("--horizontal", action="store_true", help="lay it out from left to right")
    add_trace_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from graphgen.review import graphviz
    from graphgen.review.loading import Subject, find_project
    from graphgen.review.mermaid import mermaid
    from graphgen.review.picture import draw_survey

    output = None if arguments.output is None else Path(arguments.output)
    format = _format(arguments.format, output)
    if arguments.depth is not None and arguments.depth < 0:
        raise refusal(f"the depth is {arguments.depth}", remedy="Give 0 or more.")
    project = find_project(arguments.targets, arguments.env_file)
    if format in ("svg", "png"):
        graphviz.find_graphviz()
    survey = Subject(project, arguments.exercise, arguments.timeout).survey()
    picture = draw_survey(survey, _chosen(survey, arguments.graph), arguments.depth)
    picture.direction = "LR" if arguments.horizontal else "TB"
    if format in ("svg", "png"):
        data = graphviz.image(picture, format)
    else:
        data = (mermaid if format == "mermaid" else graphviz.dot)(picture).encode()
    if output:
        _write(output, data)
        print(f"Wrote {shown(output)}")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)  # UTF-8, which both formats are read as, whatever the terminal's encoding
    return FINE


def _format(given: str | None, output: Path | None) -> str:
    if output is None:
        if given == "png" and sys.stdout.isatty():
            raise refusal("a PNG cannot be printed to a terminal", remedy="Add -o graph.png.")
        return given or "mermaid"
    # Only a picture's suffix is taken, so a slip such as `-o agent.py` cannot replace a source.
    named = _FORMATS.get(output.suffix.lower())
    if named is None or given not in (None, named):
        suffixes = [suffix for suffix, format in _FORMATS.items() if given in (None, format)]
        raise refusal("this name does not fit the format", output, f"End it in one of {' '.join(suffixes)}")
    return named


def _chosen(survey: Survey, name: str | None) -> list[Root]:
    from graphgen.review.outline import Root

    if name is None:
        return list(survey.roots)
    every = [*survey.roots, *(Root(graph=place) for place in range(len(survey.graphs)))]
    chosen = {root.graph: root for root in every if name in (survey.title(root), survey.name(root))}
    if not chosen:
        names = ", ".join(dict.fromkeys(map(survey.title, every)))
        raise refusal(f'there is no graph named "{name}"', remedy=f"Choose from: {names}.")
    return list(chosen.values())


def _write(file: Path, data: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".graphgen-", dir=file.parent) as scratch:
            Path(scratch, file.name).write_bytes(data)
            os.replace(Path(scratch, file.name), file)
    except OSError as error:
        raise refusal(f"cannot write the picture: {error.strerror}", file, "Check the path.") from None
