"""A diff in words: for a terminal, and as a comment on a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from graphgen.review.changes import Section
from graphgen.review.mermaid import mermaid
from graphgen.review.outline import printable
from graphgen.review.picture import draw_changes
from graphgen.review.stranded import Census

# GitHub takes a comment of 65,536 characters, and Mermaid draws 500 arrows.
_COMMENT_CHARACTERS = 60_000
_THREADS_CHARACTERS = 15_000
_PICTURE_CHARACTERS = 15_000
_MOST_ARROWS = 300
_WHOLE_PICTURE = 40
_MOST_ROWS = 100
_LONGEST_CELL = 400

_WORDS = {"+": "added", "-": "removed", "~": "changed"}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_text(sections: Sequence[Section], census: Census | None) -> str:
    lines = []
    for section in sections:
        lines.append(printable(section.pair.title))
        for change in section.changes:
            lines.append(f"  {change.sign} {change.text}")
            lines += [f"      ! can break stored threads: {change.hazard}"] if change.hazard else []
        lines.append("")
    lines.append(_summary(sections))
    if census:
        lines += ["", _census_summary(census)]
        lines += [f"  {printable(thread)}: {reason}" for thread, reason in _threads(census)]
        lines += _census_notes(census)
    return "".join(f"{line}\n" for line in lines)


def as_markdown(sections: Sequence[Section], census: Census | None) -> str:
    threads = "\n\n".join(_threads_in_markdown(census)) if census else ""
    parts, room = ["## Graph changes", _summary(sections)], _COMMENT_CHARACTERS - len(threads)
    for place, section in enumerate(sections):
        text = "\n\n".join(_section_in_markdown(section))
        if (room := room - len(text)) < 0:
            parts.append(f"There is no room for {count(len(sections) - place, 'more graph')}. Run `graphgen diff`.")
            break
        parts.append(text)
    return "\n\n".join(filter(None, (*parts, threads))) + "\n"


def _summary(sections: Sequence[Section]) -> str:
    changes = [change for section in sections for change in section.changes]
    hazards = sum(change.hazard is not None for change in changes)
    if not changes:
        return "No changes."
    return f"{count(len(changes), 'change')}" + (
        f", of which {hazards:,} can break stored threads." if hazards else "."
    )


def _census_summary(census: Census) -> str:
    stored = count(census.total, "stored thread")
    return f"{len(census.stranded):,} of {stored} would be stranded{':' if census.stranded else '.'}"


def _threads(census: Census) -> Iterator[tuple[str, str]]:
    yield from ((thread, "; ".join(reasons)) for thread, reasons in census.stranded.items())


def _census_notes(census: Census) -> Iterator[str]:
    if census.stuck_next_turn:
        finished = count(census.stuck_next_turn, "finished thread")
        yield f"Given another turn, {finished} would pause at an interrupt_before on every resume."
    if census.foreign:
        yield f"Not checked: {count(census.foreign, 'thread')} that no graph of the old program wrote."
    if census.unreadable:
        yield f"Not checked: {count(len(census.unreadable), 'thread')} that could not be read."


def _section_in_markdown(section: Section) -> Iterator[str]:
    yield f"### {_code(printable(section.pair.title))}"
    changes = sorted(section.changes, key=lambda change: change.hazard is None)
    rows = (
        (
            _WORDS[change.sign],
            _with_code(change.text),
            f"⚠️ **can break:** {_escaped(change.hazard)}" if change.hazard else "",
        )
        for change in changes
    )
    yield from _table(("", "Change", "Stored threads"), rows, len(changes), _COMMENT_CHARACTERS // 3)
    picture = draw_changes(section, _WHOLE_PICTURE)
    if len(picture.arrows) > _MOST_ARROWS or len(text := mermaid(picture)) > _PICTURE_CHARACTERS:
        yield "This change is too large to draw here."
    elif picture.top.boxes:
        yield f"```mermaid\n{text}```"


def _threads_in_markdown(census: Census) -> Iterator[str]:
    yield "### Stored threads"
    yield _census_summary(census)
    if census.stranded:
        rows = ((_code(printable(thread)), _with_code(reason)) for thread, reason in _threads(census))
        yield from _table(("Thread", "Why"), rows, len(census.stranded), _THREADS_CHARACTERS)
    yield from _census_notes(census)


def _table(head: tuple[str, ...], rows: Iterator[tuple[str, ...]], total: int, room: int) -> Iterator[str]:
    lines = [f"| {' | '.join(head)} |", f"|{' --- |' * len(head)}"]
    for row in islice(rows, _MOST_ROWS):
        line = "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        if (room := room - len(line)) < 0:
            break
        lines.append(line)
    yield "\n".join(lines)
    if more := total - (len(lines) - 2):
        yield f"And {more:,} more. Run `graphgen diff` to see them all."


def _with_code(sentence: str) -> str:
    """Quoted names as code, and the rest escaped, so that no name becomes a link, a tag or a mention."""
    if len(sentence) > _LONGEST_CELL:
        sentence = sentence[:_LONGEST_CELL] + "…"
    parts = re.split(r'"([^"]+)"(?![^\s,:;\]])', sentence.replace(" -> ", " → "))
    return "".join(_code(part) if place % 2 else _escaped(part) for place, part in enumerate(parts))


def _code(text: str) -> str:
    text = text[:_LONGEST_CELL]
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{text}{padding}{fence}"


def _escaped(text: str) -> str:
    """GitHub finds mentions and addresses even in escaped text, so a word that could be one becomes code."""
    parts = re.split(r"(\S*(?:[@#:]\S|www\.)\S*)", text)
    plain = re.compile(r"[\\`*\[\]<>&~$!]|(?<!\w)_|_(?![^\W_])")
    return "".join(_code(part) if place % 2 else plain.sub(r"\\\g<0>", part) for place, part in enumerate(parts))
