"""What differs between two versions of a graph, in the user's own names."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from graphgen.review.hazards import Change, Hazard, Sign
from graphgen.review.outline import Node, Outline, quoted
from graphgen.review.pairing import Pair, Pairing
from graphgen.review.state_changes import state_changes
from graphgen_runtime.engine.core.shape import JoinShape
from graphgen_runtime.engine.names import END, START

_MOST_NAMED = 12
_NO_GRAPH = Outline(name="", nodes=(Node(name=START, label=START),), joins=(), keys=())


@dataclass(frozen=True)
class Section:
    changes: tuple[Change, ...]
    pair: Pair


class Link(NamedTuple):
    kind: Literal["edge", "route", "goto"]
    source: str
    target: str
    answer: str = ""


def compare(pairing: Pairing) -> list[Section]:
    """A section for each graph and subgraph that differs."""
    sections, roots = [], set(pairing.roots.values())
    for pair in pairing.pairs.values():
        changes = [*_graph_changes(pair), *_node_changes(pair), *_link_changes(pair), *_join_changes(pair)]
        changes += state_changes(pair)
        if not pair.is_stored:
            changes = [replace(change, hazard=None) for change in changes]
        elif pair not in roots:
            inner = Hazard.NODE_GONE_IN_SUBGRAPH
            changes = [replace(each, hazard=inner) if each.hazard is Hazard.NODE_GONE else each for each in changes]
        sections += [Section(tuple(changes), pair)] if changes else []
    for root in pairing.removed:
        pair = Pair(pairing.old.title(root), pairing.old.graphs[root.graph], _NO_GRAPH)
        sections.append(Section((Change("-", _whole(pair.old), Hazard.GRAPH_GONE),), pair))
    for root in pairing.added:
        pair = Pair(pairing.new.title(root), _NO_GRAPH, pairing.new.graphs[root.graph])
        sections.append(Section((Change("+", _whole(pair.new)),), pair))
    return sections


def _whole(outline: Outline) -> str:
    names = list(map(quoted, outline.steps))
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return f"graph with the node{'s' * (len(names) > 1)} {', '.join(names[:_MOST_NAMED])}{more}" if names else "graph"


def _graph_changes(pair: Pair) -> Iterator[Change]:
    if pair.old_id:
        yield Change("~", f"graph id {quoted(pair.old_id)} is renamed to {quoted(pair.title)}")
    if pair.is_bound and pair.old.memory != pair.new.memory:
        old, new = ({"call": None, "thread": True, "none": False}[side.memory] for side in (pair.old, pair.new))
        yield Change("~", f"checkpointer={old} becomes checkpointer={new}", Hazard.SUBGRAPH_RESTARTS)


def _node_changes(pair: Pair) -> Iterator[Change]:
    for old in pair.old.nodes:
        if old.name not in pair.nodes:
            yield Change("-", _introduced(old, pair.old), Hazard.NODE_GONE if old.handles is None else None)
    for new in pair.new.nodes:
        if new.name not in pair.old_names:
            yield Change("+", _introduced(new, pair.new), Hazard.NODE_SKIPPED if new.name in pair.inserted else None)
    joined = {join.target for join in pair.old.joins}
    for new in pair.new.nodes:
        if new.name in pair.old_names:
            old = pair.old.by_name[pair.old_names[new.name]]
            altered = [*_shape_changes(old, new, old.name in joined), *_router_changes(old, new, pair)]
            altered += _binding_changes(old, new, _subject(new, pair.new)) if pair.is_bound else ()
            yield from (replace(change, node=new.name) for change in altered)
            yield from _added_and_removed_routers(old, new, pair)


def _subject(node: Node, outline: Outline) -> str:
    if node.name == START:
        return "the router after START"
    return f"node {quoted(node.name)}" if node.handles is None else outline.spoken(node.name).removeprefix("the ")


def _introduced(node: Node, outline: Outline) -> str:
    traits = {
        str(node.function): node.handles is not None and node.function,
        "a subgraph": node.subgraphs,
        "deferred": node.defer,
        "calls interrupt()": node.questions,
        "interrupt_before": node.pauses_before,
        "interrupt_after": node.pauses_after,
        "has a computed goto": node.has_computed_goto,
        **{f"{option.name}={option.shown}": True for option in node.options},
        "its router may choose any node": node.is_open,
    }
    said = ", ".join(trait for trait, holds in traits.items() if holds)
    return _subject(node, outline) + (f" ({said})" if said else "")


def _shape_changes(old: Node, new: Node, is_joined: bool) -> Iterator[Change]:
    name = quoted(new.name)
    if old.name != new.name and new.handles is None:
        yield Change("~", f"node {quoted(old.name)} is renamed to {name}", Hazard.NODE_GONE)
    elif old.label != new.label and new.handles is None:
        yield Change("~", f"node {name} is stored as {quoted(new.label)}, not {quoted(old.label)}", Hazard.NODE_GONE)
    if old.defer != new.defer:
        hazard = Hazard.DEFER_ON_JOIN if is_joined else Hazard.DEFER_ON if new.defer else None
        yield Change("~", f"node {name} is {'now' if new.defer else 'no longer'} deferred", hazard)


def _binding_changes(old: Node, new: Node, subject: str) -> Iterator[Change]:
    if len(old.subgraphs) != len(new.subgraphs):
        has_fewer = len(new.subgraphs) < len(old.subgraphs)
        text = f"{subject} runs {_count_subgraphs(new)}, not {_count_subgraphs(old)}"
        yield Change("~", text, Hazard.SUBGRAPH_RESTARTS if has_fewer else None)
    elif old.function and new.function and old.function.is_replaced_by(new.function) and not new.subgraphs:
        yield Change("~", f"{subject} runs {new.function}, not {old.function}")
    elif old.is_read and not new.is_read:
        yield Change("~", f"{subject} can no longer be read in full, and may have other gotos and pauses")
    if first_moved_question(old, new) is not None:
        yield Change("~", f"{subject} makes its interrupt() calls in another order", Hazard.ANSWERS_MISPLACED)
    elif len(old.questions) != len(new.questions):
        calls = f"{len(new.questions)} interrupt() call{'s' * (len(new.questions) != 1)}"
        yield Change("~", f"{subject} has {calls}, not {len(old.questions)}")
    elif old.questions != new.questions:
        yield Change("~", f"{subject} asks something else with interrupt()")
    if old.has_computed_goto != new.has_computed_goto:
        yield Change("+" if new.has_computed_goto else "-", f"computed goto in {subject}")
    yield from _option_changes(old, new, subject)
    for when, was, now in (
        ("before", old.pauses_before, new.pauses_before),
        ("after", old.pauses_after, new.pauses_after),
    ):
        if was != now:
            yield Change("+" if now else "-", f"interrupt_{when} on {subject}")


def _option_changes(old: Node, new: Node, subject: str) -> Iterator[Change]:
    had, has = ({option.name: option for option in node.options} for node in (old, new))
    for name, option in (had | has).items():
        if name not in had or name not in has:
            yield Change("+" if name in has else "-", f"{name}={option.shown} on {subject}")
        elif had[name].digest != option.digest:
            is_shown = had[name].shown != option.shown
            said = f"{name}={option.shown}, not {had[name].shown}" if is_shown else f"another value for {name}"
            yield Change("~", f"{subject} has {said}")


def _count_subgraphs(node: Node) -> str:
    return {0: "no subgraph", 1: "a subgraph"}.get(len(node.subgraphs), f"{len(node.subgraphs)} subgraphs")


def first_moved_question(old: Node, new: Node) -> int | None:
    """Answers are stored by position. This is the first position whose question has moved, or given way to another."""
    for place, (was, now) in enumerate(zip(old.questions, new.questions, strict=False)):
        if was != now and (was in new.questions or now in old.questions):
            return place
    return None


def _router_changes(old: Node, new: Node, pair: Pair) -> Iterator[Change]:
    subject = f"router after {pair.new.spoken(new.name)}"
    for was, now in zip(old.routers, new.routers, strict=False):
        if was.function and now.function and was.function.is_replaced_by(now.function):
            yield Change("~", f"{subject} is {now.function}, not {was.function}")
        if pair.is_bound and was.is_open != now.is_open:
            targets = ", ".join(dict.fromkeys(quoted(target) for _, target in now.routes)) or "no node"
            yield Change("~", f"{subject} {'may now choose any node' if now.is_open else f'now leads to {targets}'}")


def _added_and_removed_routers(old: Node, new: Node, pair: Pair) -> Iterator[Change]:
    subject = f"router after {pair.new.spoken(new.name)}"
    sign: Sign = "+" if len(new.routers) > len(old.routers) else "-"
    for router in (*old.routers[len(new.routers) :], *new.routers[len(old.routers) :]):
        named = f" ({router.function})" if router.function else ""
        yield Change(sign, f"{subject}{named}{', which may choose any node' * router.is_open}")


def links_of(outline: Outline) -> Iterator[Link]:
    for node in outline.nodes:
        yield from (Link("edge", node.name, target) for target in node.edges)
        yield from (Link("route", node.name, to, answer) for router in node.routers for answer, to in router.routes)
        yield from (Link("goto", node.name, target) for target in node.gotos)


def changed_links(pair: Pair) -> tuple[list[Link], list[Link]]:
    """The removed links and the added ones, all by the nodes' new names."""

    def is_known(link: Link, own: Node, other: Node | None) -> bool:
        """A router that is open on the other side may well have this route there too."""
        if link.kind == "goto":
            return pair.is_bound
        is_hidden = other is not None and other.is_open and not (own.is_open and pair.is_bound)
        return link.kind == "edge" or not is_hidden

    def comparable(link: Link, renamed: dict[str, str]) -> Link:
        source, target = (renamed.get(name, name) for name in (link.source, link.target))
        return Link(link.kind, source, target, link.answer if pair.is_bound else "")

    sides = []
    for own, other, names in ((pair.old, pair.new, pair.nodes), (pair.new, pair.old, pair.old_names)):
        found = {}
        for link in links_of(own):
            counterpart = other.by_name[names[link.source]] if link.source in names else None
            is_certain = is_known(link, own.by_name[link.source], counterpart)
            found[comparable(link, pair.nodes if names is pair.nodes else {})] = is_certain
        sides.append(found)
    old, new = sides
    return [link for link in old if old[link] and link not in new], [
        link for link in new if new[link] and link not in old
    ]


def _link_changes(pair: Pair) -> Iterator[Change]:
    def sentence(link: Link, outline: Outline, names: dict[str, str]) -> str:
        source, target = (outline.spoken(names.get(name, name)) for name in (link.source, link.target))
        return f"{link.kind} {source} -> {target}" + (f" on {link.answer}" if link.answer else "")

    removed, added = changed_links(pair)
    yield from (Change("-", sentence(link, pair.old, pair.old_names)) for link in removed)
    yield from (Change("+", sentence(link, pair.new, {})) for link in added)


def _join_changes(pair: Pair) -> Iterator[Change]:
    """Arrivals are stored under a name that spells out the join, so any other join starts empty."""
    kept = {join.channel for join in pair.old.joins} & {join.channel for join in pair.new.joins}
    added: dict[str, list[JoinShape]] = {}
    for new in pair.new.joins:
        added.setdefault(new.target, []).extend([new] * (new.channel not in kept))
    for old in (join for join in pair.old.joins if join.channel not in kept):
        is_stored = old.target != END
        if successors := added.get(pair.nodes.get(old.target, old.target)):
            text = f"join {spoken_join(old)} becomes {spoken_join(successors.pop(0))}"
            yield Change("~", text, Hazard.ARRIVALS_FORGOTTEN if is_stored else None)
        else:
            yield Change("-", f"join {spoken_join(old)}", Hazard.JOIN_GONE if is_stored else None)
    for new in (join for joins in added.values() for join in joins):
        may_have_run = new.target != END and not pair.old_names.keys().isdisjoint(new.sources)
        yield Change("+", f"join {spoken_join(new)}", Hazard.ARRIVALS_FORGOTTEN if may_have_run else None)


def spoken_join(join: JoinShape) -> str:
    return f"[{', '.join(map(quoted, join.sources))}] -> {quoted(join.target)}"
