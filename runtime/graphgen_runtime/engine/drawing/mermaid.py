"""Mermaid text, character for character as `get_graph().draw_mermaid()` gives it on LangGraph."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.optional import needs_langchain

if TYPE_CHECKING:
    from graphgen_runtime.engine.drawing.graph import Edge, Graph, Node

STYLES = {"default": "fill:#f2f0ff,line-height:1.2", "first": "fill-opacity:0", "last": "fill:#bfb6fc"}
_SCALARS = (str, int, float, bool)
_ENTITIES = {ord(char): f"#{ord(char)};" for char in "#[](){}<>|"} | {ord('"'): "#quot;"}


def mermaid(
    graph: Graph, styled: bool, curve: str, styles: Mapping[str, str], words_per_line: int, frontmatter: Any
) -> str:
    # A subgraph's nodes have ids of the form `subgraph:node`, and an edge belongs to the box that holds both ends.
    nodes: dict[str, list[str]] = defaultdict(list)
    edges: dict[str, list[Edge]] = defaultdict(list)
    roles = {node.id: role for role, node in (("first", graph.first_node()), ("last", graph.last_node())) if node}
    for node in graph.nodes.values() if styled else ():
        nodes[node.id.rpartition(":")[0]].append(_node_line(node, roles.get(node.id)))
    for edge in graph.edges:
        pairs = zip(edge.source.split(":"), edge.target.split(":"), strict=False)
        edges[":".join(left for left, right in pairs if left == right)].append(edge)

    def contents(box: str) -> Iterator[str]:
        held = edges.get(box, [])
        framed = box and not (len(held) == 1 and held[0].source == held[0].target)
        if framed:
            yield f"subgraph {box.rpartition(':')[2]}"
        if framed or not box:
            yield from nodes.pop(box, ())
        yield from (_edge_line(edge, words_per_line) for edge in held)
        for inner in edges:
            if inner and inner.rpartition(":")[0] == box:
                yield from contents(inner)
        if framed:
            yield "end"

    lines = list(contents(""))
    for box, members in nodes.items():
        if ":" not in box and box not in edges:
            lines += [f"subgraph {box}", *members, "end"]
    if styled:
        lines += [f"classDef {name} {style}" for name, style in styles.items()]
    header = f"---\n{_settings(curve, frontmatter)}---\n" if styled else ""
    return header + "graph TD;\n" + "".join(f"\t{line}\n" for line in lines)


def _settings(curve: str, frontmatter: dict[str, Any] | None) -> str:
    if not frontmatter:
        return f"config:\n  flowchart:\n    curve: {curve}\n"
    with needs_langchain("draw_mermaid(frontmatter_config=)"):
        from graphgen_runtime.engine.bridge.views import as_yaml
    config = frontmatter.get("config", {})
    return as_yaml({**frontmatter, "config": {**config, "flowchart": {**config.get("flowchart", {}), "curve": curve}}})


def _node_line(node: Node, role: str | None) -> str:
    label = node.name.split(":")[-1]
    if label and label[0] in "*_`" and label[-1] in "*_`":  # Mermaid would read these as Markdown
        label = f"<p>{label}</p>"
    shown = ((key, _as_text(value)) for key, value in (node.metadata or {}).items())
    if notes := "\n".join(f"{key} = {text}".translate(_ENTITIES) for key, text in shown if text is not None):
        label += f"<hr/><small><em>{notes}</em></small>"
    return f"{_identifier(node.id)}([{label}]):::{role}" if role else f"{_identifier(node.id)}({label})"


def _as_text(value: Any) -> str | None:
    items = value if isinstance(value, (list, tuple, set)) else [value]
    if not all(isinstance(item, _SCALARS) for item in items):
        return None
    return ", ".join(sorted(map(str, items)) if isinstance(items, set) else map(str, items))


def _edge_line(edge: Edge, words_per_line: int) -> str:
    if edge.data is None:
        arrow = "-.->" if edge.conditional else "-->"
    else:
        label, words = edge.data, str(edge.data).split()
        if len(words) > words_per_line:
            rows = (" ".join(words[at : at + words_per_line]) for at in range(0, len(words), words_per_line))
            label = "&nbsp<br>&nbsp".join(rows)
        arrow = f"-. &nbsp;{label}&nbsp; .->" if edge.conditional else f"-- &nbsp;{label}&nbsp; -->"
    return f"{_identifier(edge.source)} {arrow} {_identifier(edge.target)};"


def _identifier(id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", lambda found: f"\\{ord(found[0]):x}", id)
