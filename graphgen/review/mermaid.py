"""A picture as a Mermaid flowchart."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from graphgen.review.picture import COLOURS, INK, Arrow, Frame, Picture

_FORMS = {
    "terminal": '(["{}"])',
    "node": '("{}")',
    "subgraph": '[["{}"]]',
    "handler": '[/"{}"/]',
    "router": '{{{{"{}"}}}}',
    "join": '(("{}"))',
}
_ARROWS = {"edge": "-->", "route": "-.->", "goto": "-.->", "join": "==>", "error": "-.-x"}
# Labels are read as HTML, Markdown, TeX and icon names, so all but plain words is written as entities. The lexer
# also takes any line with "direction TB" in it for that statement, even inside quotes.
_PLAIN = re.compile(r"[^\W_]+(?:[-_.'][^\W_]+)*|(?<!^)(?<!direction)(?<! ) (?!$)|[,?]|(?<=\w)\(\)")


def mermaid(picture: Picture) -> str:
    lines = [*_contents(picture.top, picture.direction), *map(_arrow, picture.arrows), *_styles(picture)]
    return f"flowchart {picture.direction.replace('TB', 'TD')}\n" + "".join(f"    {line}\n" for line in lines)


def _text(text: str) -> str:
    escaped = re.sub(f"({_PLAIN.pattern})|.", lambda found: found[1] or f"#{ord(found[0])};", text, flags=re.S)
    return escaped or "#32;"


def _contents(frame: Frame, direction: str) -> Iterator[str]:
    for box in frame.boxes:
        yield box.id + _FORMS[box.kind].format("<br>".join(map(_text, box.lines)))
    for inner in frame.frames:
        yield f'subgraph {inner.id} ["{_text(inner.title)}"]'
        yield from (f"    {line}" for line in (f"direction {direction}", *_contents(inner, direction)))
        yield "end"


def _arrow(arrow: Arrow) -> str:
    label = f'|"{_text(arrow.label)}"|' if arrow.label else ""
    return f"{arrow.source} {_ARROWS[arrow.kind]}{label} {arrow.target}"


def _styles(picture: Picture) -> Iterator[str]:
    members = defaultdict(list)
    for box in picture.boxes():
        members[picture.colour_of(box)].append(box.id)
    for frame in list(picture.top.walk())[1:]:
        members["subgraph"].append(frame.id)
    for colour, ids in members.items():
        fill, line = COLOURS[colour]
        dashes = ",stroke-dasharray:4 3" * (colour == "removed")
        yield f"classDef is_{colour} fill:{fill},stroke:{line},color:{INK}{dashes}"
        yield f"class {','.join(ids)} is_{colour}"
    places = defaultdict(list)
    for place, arrow in enumerate(picture.arrows):
        places[arrow.status or ("handler" if arrow.kind == "error" and not picture.is_diff else "")].append(str(place))
    for colour in filter(None, places):
        yield f"linkStyle {','.join(places[colour])} stroke:{COLOURS[colour][1]},stroke-width:2px"
