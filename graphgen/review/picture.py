"""A picture as boxes, frames and arrows. Mermaid and DOT are printed from it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from graphgen.diagnostics import refusal
from graphgen.review.changes import Link, Section, changed_links, links_of
from graphgen.review.outline import Node, Outline, Root, Survey, printable
from graphgen_runtime.engine.core.shape import JoinShape
from graphgen_runtime.engine.names import DEFAULT_ERROR_HANDLER, END, START

BoxKind = Literal["terminal", "node", "subgraph", "handler", "router", "join"]
ArrowKind = Literal["edge", "route", "goto", "join", "error"]
Status = Literal["", "added", "removed", "changed"]

# Fill and line.
COLOURS = {
    "terminal": ("#e5e7eb", "#6b7280"),
    "node": ("#eef2ff", "#4f46e5"),
    "subgraph": ("#f8fafc", "#64748b"),
    "handler": ("#fef2f2", "#dc2626"),
    "router": ("#fefce8", "#ca8a04"),
    "join": ("#ecfeff", "#0891b2"),
    "added": ("#dcfce7", "#16a34a"),
    "removed": ("#fee2e2", "#dc2626"),
    "changed": ("#fef3c7", "#d97706"),
    "unchanged": ("#f3f4f6", "#9ca3af"),
}
INK = "#111827"

MOST_BOXES = 200_000
_LONGEST_LINE = 200
_SIGNS = {"added": "+ ", "removed": "- "}


@dataclass
class Box:
    id: str
    kind: BoxKind
    lines: list[str]  # its name, then notes
    status: Status = ""


@dataclass
class Frame:
    id: str
    title: str
    boxes: list[Box] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    # Graphviz joins an arrow to a box, and clips it at the frame.
    entry: str = ""
    exit: str = ""

    def walk(self) -> Iterator[Frame]:
        yield self
        for frame in self.frames:
            yield from frame.walk()


@dataclass
class Arrow:
    source: str
    target: str
    kind: ArrowKind
    label: str = ""
    status: Status = ""


@dataclass
class Picture:
    top: Frame = field(default_factory=lambda: Frame("", ""))
    arrows: list[Arrow] = field(default_factory=list)
    direction: Literal["TB", "LR"] = "TB"
    is_diff: bool = False  # then colour says what changed, and only form says what a box is
    uses: dict[str, int] = field(default_factory=dict)

    def new_id(self, name: str) -> str:
        """The prefix keeps it from being a keyword, and the user's text reaches labels only."""
        stem = "n_" + re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40]
        self.uses[stem] = count = self.uses.get(stem, 0) + 1
        return stem if count == 1 else f"{stem}__{count}"

    def boxes(self) -> list[Box]:
        return [box for frame in self.top.walk() for box in frame.boxes]

    def colour_of(self, box: Box) -> str:
        return box.status or ("unchanged" if self.is_diff else box.kind)


def draw_survey(survey: Survey, roots: Sequence[Root], depth: int | None) -> Picture:
    """Subgraphs are opened `depth` levels down, or all the way."""
    picture, levels = Picture(), len(survey.graphs) if depth is None else depth
    if sum(_sizes(survey, levels)[root.graph] for root in roots) > MOST_BOXES:
        raise refusal(f"the picture would have over {MOST_BOXES:,} nodes", remedy="Open fewer subgraphs with --depth.")
    for root in roots:
        frame = picture.top
        if len(roots) > 1:
            frame = Frame(picture.new_id(survey.title(root)), _line(survey.title(root)))
            picture.top.frames.append(frame)
        _Sketch(picture, frame).draw(survey.graphs[root.graph], survey, levels)
    return picture


def _sizes(survey: Survey, levels: int) -> list[int]:
    sizes = [len(outline.nodes) for outline in survey.graphs]
    for _ in range(levels):
        inside = [sum(sizes[place] for node in each.nodes for place in node.subgraphs) for each in survey.graphs]
        deeper = [min(len(each.nodes) + more, MOST_BOXES + 1) for each, more in zip(survey.graphs, inside, strict=True)]
        if deeper == sizes:
            break
        sizes = deeper
    return sizes


def draw_changes(section: Section, most_boxes: int) -> Picture:
    """Both versions in one. If that is too large to read, only what changed and what touches it."""
    picture, pair = Picture(is_diff=True), section.pair
    sketch = _Sketch(picture, picture.top)
    altered = {change.node for change in section.changes}
    for node in pair.new.nodes:
        was = pair.old_names.get(node.name)
        sketch.node(node, "added" if was is None else "changed" if node.name in altered else "")
        if was not in (None, node.name) and node.handles is None:
            sketch.boxes[node.name].lines.insert(1, _line(f"was {was}"))
    for node in pair.old.nodes:
        if node.name not in pair.nodes:
            sketch.node(
                node.model_copy(update={"handles": pair.nodes.get(node.handles or "", node.handles)}), "removed"
            )
    for was, name in pair.nodes.items():
        had, has = pair.old.by_name[was], pair.new.by_name[name]
        if bool(had.routers) != bool(has.routers):
            sketch.router(has if has.routers else had, "added" if has.routers else "removed", name)
    removed, added = changed_links(pair)
    is_added = set(added)
    for link in links_of(pair.new):
        sketch.link(link, "added" if link in is_added else "")
    for link in removed:
        sketch.link(link, "removed")
    old_joins, new_joins = ({join.channel for join in side.joins} for side in (pair.old, pair.new))
    for join in pair.new.joins:
        sketch.join(join, "" if join.channel in old_joins else "added")
    for join in (join for join in pair.old.joins if join.channel not in new_joins):
        sources = tuple(pair.nodes.get(name, name) for name in join.sources)
        sketch.join(join._replace(sources=sources, target=pair.nodes.get(join.target, join.target)), "removed")
    sketch.finish()
    if len(picture.top.boxes) > most_boxes:
        _keep_near_changes(picture)
    return picture


def _keep_near_changes(picture: Picture) -> None:
    marked = {box.id for box in picture.top.boxes if box.status}
    picture.arrows = [each for each in picture.arrows if each.status or each.source in marked or each.target in marked]
    shown = marked | {end for arrow in picture.arrows for end in (arrow.source, arrow.target)}
    picture.top.boxes = [box for box in picture.top.boxes if box.id in shown]


class _Sketch:
    """One graph's part of a picture."""

    def __init__(self, picture: Picture, frame: Frame) -> None:
        self.picture, self.frame = picture, frame
        self.ids: dict[str, str] = {}
        self.boxes: dict[str, Box] = {}
        self.routers: dict[str, Box] = {}
        self.routed: list[tuple[Node, str, Status]] = []
        self.handlers: list[tuple[Node, Status]] = []
        self.arrows: dict[tuple[str, str, str, str], Arrow] = {}

    def draw(self, outline: Outline, survey: Survey, levels: int) -> None:
        for node in outline.nodes:
            if node.subgraphs and levels:
                self._open(node, survey, levels - 1)
            else:
                self.node(node)
        for link in links_of(outline):
            self.link(link)
        for join in outline.joins:
            self.join(join)
        for link in _guesses(outline):
            self.link(link)
        self.finish()
        last = self.ids.get(END) or self.ids[_last(outline)]
        self.frame.entry = self.frame.entry or self.ids[START]
        self.frame.exit = next((frame.exit for frame in self.frame.frames if frame.id == last), last)

    def _open(self, node: Node, survey: Survey, levels: int) -> None:
        frame = Frame(self.picture.new_id(node.name), " · ".join(_lines(node)))
        self.frame.frames.append(frame)
        for place in node.subgraphs:
            _Sketch(self.picture, frame).draw(survey.graphs[place], survey, levels)
        self.ids[node.name] = frame.id
        self._attach(node, "")

    def node(self, node: Node, status: Status = "") -> None:
        kind: BoxKind = "handler" if node.handles is not None else "subgraph" if node.subgraphs else "node"
        box = self._box(node.name, "terminal" if node.name == START else kind, _lines(node), status)
        self.boxes[node.name], self.ids[node.name] = box, box.id
        self._attach(node, status if status in _SIGNS else "")

    def _attach(self, node: Node, status: Status) -> None:
        if node.routers:
            self.routed.append((node, node.name, status))
        if node.handles not in (None, DEFAULT_ERROR_HANDLER):
            self.handlers.append((node, status))

    def router(self, node: Node, status: Status, source: str) -> None:
        if source not in self.routers:
            names = ", ".join(str(router.function or "router") for router in node.routers).replace("a lambda", "lambda")
            box = self._box(f"{source} router", "router", [_line(names), *["to any node"] * node.is_open], status)
            self.routers[source] = box
            self._arrow(self.ids[source], box.id, "edge", status)

    def link(self, link: Link, status: Status = "") -> None:
        while self.routed:
            node, source, its_status = self.routed.pop(0)
            self.router(node, its_status, source)
        source = self.routers[link.source].id if link.kind == "route" else self.ids[link.source]
        self._arrow(source, self._id(link.target), link.kind, status, "goto" if link.kind == "goto" else link.answer)

    def join(self, join: JoinShape, status: Status = "") -> None:
        box = self._box(f"join {join.target}", "join", ["all"], status)
        for source in join.sources:
            self._arrow(self.ids[source], box.id, "join", status)
        self._arrow(box.id, self._id(join.target), "join", status)

    def finish(self) -> None:
        for node, source, status in self.routed:
            self.router(node, status, source)
        for node, status in self.handlers:
            self._arrow(self.ids[node.handles or ""], self.ids[node.name], "error", status, "error")
        for arrow in self.arrows.values():
            arrow.label = _line(arrow.label)
        self.picture.arrows += self.arrows.values()

    def _id(self, name: str) -> str:
        if name not in self.ids:  # END is drawn only if something leads to it
            self.ids[name] = self._box(name, "terminal", ["END" if name == END else _line(name)], "").id
        return self.ids[name]

    def _box(self, name: str, kind: BoxKind, lines: list[str], status: Status) -> Box:
        box = Box(self.picture.new_id(name), kind, [_SIGNS.get(status, "") + lines[0], *lines[1:]], status)
        self.frame.boxes.append(box)
        return box

    def _arrow(self, source: str, target: str, kind: ArrowKind, status: Status, label: str = "") -> None:
        """Answers that lead to one node share an arrow."""
        arrow = self.arrows.setdefault((source, target, kind, status), Arrow(source, target, kind, "", status))
        arrow.label = ", ".join(filter(None, (arrow.label[: _LONGEST_LINE + 1], label)))


def _lines(node: Node) -> list[str]:
    name = "START" if node.name == START else node.name
    if node.handles is not None:
        name = "handler" if node.function is None or not node.function.name.isidentifier() else node.function.name
    notes = {
        "on any error": node.handles == DEFAULT_ERROR_HANDLER,
        "deferred": node.defer,
        "pauses before": node.pauses_before,
        "interrupt()": node.questions,
        "computed goto": node.has_computed_goto,
        "pauses after": node.pauses_after,
    }
    return [_line(name), *(note for note, holds in notes.items() if holds)]


def _line(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + "…")


def _last(outline: Outline) -> str:
    """Where a graph ends that has no edge to END."""
    return next((name for name in outline.steps if not outline.successors[name]), START)


def _guesses(outline: Outline) -> list[Link]:
    """If one router is open, a node with no other way in is most likely among its choices."""
    sources = [node.name for node in outline.nodes if node.is_open]
    reached = {target for targets in outline.successors.values() for target in targets}
    return [Link("route", sources[0], name, "?") for name in outline.steps if len(sources) == 1 and name not in reached]
