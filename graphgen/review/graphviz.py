"""A picture as DOT, and as an image through the installed Graphviz."""

from __future__ import annotations

import html
import shutil
import subprocess
from collections.abc import Iterator

from graphgen.diagnostics import refusal
from graphgen.review.picture import COLOURS, INK, Arrow, Box, Frame, Picture

MOST_BOXES = 2_000  # layout takes minutes beyond this, and nobody could read the result
_LAYOUT_SECONDS = 120
_GREY = "#4b5563"

_FORMS = {
    "terminal": 'shape=oval, height=0.3, margin="0.06,0.03", fontsize=10',
    "node": 'shape=box, style="rounded,filled"',
    "subgraph": "shape=box, peripheries=2",
    "handler": 'shape=parallelogram, margin="0,0.02"',
    "router": 'shape=hexagon, height=0.3, margin="0.02,0.03", fontsize=10',
    "join": "shape=circle, width=0.35, margin=0, fontsize=10",
}
_LINES = {
    "edge": [],
    "route": ["style=dashed"],
    "goto": ["style=dotted", "penwidth=1.4"],
    "join": ["penwidth=2.2", f'color="{COLOURS["join"][1]}"'],
    "error": ["style=dashed", "arrowhead=empty", f'color="{COLOURS["handler"][1]}"'],
}


def dot(picture: Picture) -> str:
    frames = {frame.id: frame for frame in picture.top.walk()}
    lines = [
        f"rankdir={picture.direction}",
        'graph [compound=true, fontname="Helvetica", fontsize=12, nodesep=0.45, ranksep=0.38, pad=0.15]',
        f'node [fontname="Helvetica", fontsize=12, fontcolor="{INK}", style=filled, height=0.4, margin="0.15,0.06"]',
        f'edge [fontname="Helvetica", fontsize=10, color="{_GREY}", fontcolor="{_GREY}", arrowsize=0.7]',
        *_contents(picture.top, picture),
        *(_arrow(arrow, frames) for arrow in picture.arrows),
    ]
    return "digraph {\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def find_graphviz() -> str:
    found = shutil.which("dot")
    if found is None:
        remedy = "Install it (apt install graphviz, brew install graphviz), or draw Mermaid or DOT, which need nothing."
        raise refusal("SVG and PNG need Graphviz, and its `dot` is not on PATH", remedy=remedy)
    return found


def image(picture: Picture, format: str) -> bytes:
    remedy = "Draw one graph with --graph, open fewer subgraphs with --depth, or write DOT and lay it out yourself."
    if len(picture.boxes()) > MOST_BOXES:
        raise refusal(f"an image can have at most {MOST_BOXES:,} nodes", remedy=remedy)
    command = [find_graphviz(), f"-T{format}", *["-Gdpi=144"] * (format == "png")]
    try:
        done = subprocess.run(command, input=dot(picture).encode(), capture_output=True, timeout=_LAYOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise refusal(f"Graphviz had not finished after {_LAYOUT_SECONDS} s", remedy=remedy) from None
    except OSError as error:
        raise refusal(f"cannot run {command[0]}: {error.strerror}", remedy="Install Graphviz again.") from None
    if done.returncode or not done.stdout:
        raise refusal("Graphviz failed", remedy=done.stderr.decode(errors="replace").strip()[-600:])
    return done.stdout


def _text(text: str) -> str:
    """Graphviz expands entities and backslash escapes in a label, even a quoted one."""
    return html.escape(text, quote=False).replace("\\", "\\\\").replace('"', '\\"')


def _contents(frame: Frame, picture: Picture) -> Iterator[str]:
    yield from (_box(box, picture) for box in frame.boxes)
    fill, line = COLOURS["subgraph"]
    for inner in frame.frames:
        style = f'label="{_text(inner.title)}", labeljust=l, style="rounded,filled", fillcolor="{fill}", color="{line}"'
        yield f"subgraph cluster_{inner.id} {{"
        yield from (f"    {each}" for each in (f"graph [{style}]", *_contents(inner, picture)))
        yield "}"


def _box(box: Box, picture: Picture) -> str:
    fill, line = COLOURS[picture.colour_of(box)]
    label = "\\n".join(map(_text, box.lines))
    return f'{box.id} [label="{label}", {_FORMS[box.kind]}, fillcolor="{fill}", color="{line}"]'


def _arrow(arrow: Arrow, frames: dict[str, Frame]) -> str:
    source, target, settings = arrow.source, arrow.target, list(_LINES[arrow.kind])
    is_loop = source == target  # Graphviz cannot clip both ends at one frame
    if source in frames:
        settings += [f"ltail=cluster_{source}"] * (not is_loop)
        source = frames[source].exit
    if target in frames:
        settings += [f"lhead=cluster_{target}", "minlen=2"] * (not is_loop)
        target = frames[target].entry
    if arrow.label:
        settings.append(f'label=" {_text(arrow.label)} "')
    return f"{source} -> {target}" + (f" [{', '.join(settings)}]" if settings else "")
