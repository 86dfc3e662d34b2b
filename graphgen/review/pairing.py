"""Which graph, node and key of the new program stands for which of the old one. A rename is a guess."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from graphgen.analysis import paths
from graphgen.review.kinds import ClassName
from graphgen.review.outline import Key, Node, Outline, Root, Survey
from graphgen_runtime.engine.names import END

# Graphs that share neither an id nor a name are the same graph if they share this part of their nodes.
_ALIKE = 0.5


@dataclass(eq=False)
class Pair:
    """One graph, before and after."""

    title: str
    old: Outline
    new: Outline
    lost_classes: frozenset[ClassName] = frozenset()  # the old program's classes that the new one does not offer
    is_stored: bool = True  # false for a subgraph with checkpointer=False
    old_id: str = ""  # its key in langgraph.json, if that has changed
    subgraphs: dict[tuple[str, int], Pair] = field(default_factory=dict)  # by old node and old subgraph

    @cached_property
    def nodes(self) -> dict[str, str]:
        """The new name of each old node that is still there."""
        return _match_nodes(self.old, self.new)

    @cached_property
    def keys(self) -> dict[str, str]:
        return _match_keys(self.old.keys, self.new.keys)

    @cached_property
    def old_names(self) -> dict[str, str]:
        return {new: old for old, new in self.nodes.items()}

    @property
    def is_bound(self) -> bool:
        return self.old.is_bound and self.new.is_bound

    @cached_property
    def inserted(self) -> dict[str, set[str]]:
        """Each added node that stands between two old ones, with those that it precedes, by their new names."""
        added = self.new.steps.keys() - self.old_names.keys()
        among_added = {name: self.new.successors[name] & added for name in added}
        found: dict[str, set[str]] = defaultdict(set)
        for source, renamed in self.nodes.items():
            onward = self.new.successors[renamed]
            targets = {self.nodes[name] for name in self.old.successors[source] if name in self.nodes}
            cut_off = targets - onward
            # An open router that took the place of an edge may lead to any of them.
            is_open = cut_off and self.new.by_name[renamed].is_open
            detour = added if is_open else paths.reach(onward & added, among_added)
            for name in _leading_to(self.new, detour, targets, cut_off):
                found[name] |= targets
        return dict(found)


class Pairing:
    def __init__(self, old: Survey, new: Survey) -> None:
        self.old, self.new = old, new
        self.pairs: dict[tuple[int, int, bool], Pair] = {}  # a subgraph that several nodes use is compared once
        self.roots: dict[Root, Pair] = {}  # by the old root
        self.lost_classes = frozenset(
            name for name in old.classes - new.classes if _moved(name, old, new) not in new.classes
        )
        matches = dict(_match_roots(old, new))
        for before, after in ((root, matches[root]) for root in old.roots if root in matches):
            self.roots[before] = pair = self._pair(new.title(after), before.graph, after.graph, True)
            if before.graph_id and after.graph_id not in ("", before.graph_id):
                pair.old_id = before.graph_id
        self.removed = [root for root in old.roots if root not in matches]
        self.added = [root for root in new.roots if root not in matches.values()]

    def _pair(self, title: str, old: int, new: int, is_stored: bool) -> Pair:
        if (old, new, is_stored) in self.pairs:
            return self.pairs[old, new, is_stored]
        pair = Pair(title, self.old.graphs[old], self.new.graphs[new], self.lost_classes, is_stored)
        self.pairs[old, new, is_stored] = pair
        for name, renamed in pair.nodes.items():
            for before, after in zip(
                pair.old.by_name[name].subgraphs, pair.new.by_name[renamed].subgraphs, strict=False
            ):
                stores = is_stored and self.old.graphs[before].memory != "none"
                pair.subgraphs[name, before] = self._pair(f"{title} > {renamed}", before, after, stores)
        return pair


def _moved(name: ClassName, old: Survey, new: Survey) -> ClassName:
    """`diff v1.py v2.py` compares two versions of one module, whatever their files are called."""
    module, cls = name
    if any(root.graph_id for root in old.roots):  # a langgraph.json names the modules as they are deployed
        return name
    if module == old.module:
        return new.module, cls
    top, dot, below = module.partition(".")
    return (f"{new.module.partition('.')[0]}{dot}{below}", cls) if top == old.module.partition(".")[0] else name


def _match_roots(old: Survey, new: Survey) -> Iterator[tuple[Root, Root]]:
    def likeness(before: Root, after: Root) -> tuple[bool, bool, float, tuple[bool, bool]]:
        first, second = old.graphs[before.graph], new.graphs[after.graph]
        shared = len(first.steps.keys() & second.steps.keys()) / max(len(first.steps), len(second.steps), 1)
        has_same_id = bool(before.graph_id) and before.graph_id == after.graph_id
        # In a langgraph.json, most graphs are called `graph`.
        has_same_name = first.name == second.name and not (before.graph_id and after.graph_id)
        return has_same_id, has_same_name, shared, (before.module == after.module, first.nodes == second.nodes)

    scored = [(likeness(before, after), before, after) for before in old.roots for after in new.roots]
    left, right = set(old.roots), set(new.roots)
    for (has_same_id, has_same_name, shared, _), before, after in sorted(scored, key=lambda s: s[0], reverse=True):
        if before in left and after in right and (has_same_id or has_same_name or shared >= _ALIKE or len(scored) == 1):
            left.remove(before)
            right.remove(after)
            yield before, after


def _match_nodes(old: Outline, new: Outline) -> dict[str, str]:
    """A removed node and an added one are the same if they alone run one function, or have the same neighbours."""
    matched = {name: name for name in old.by_name if name in new.by_name}

    def match_by(before: Callable[[Node], Hashable], after: Callable[[Node], Hashable]) -> None:
        taken = set(matched.values())
        removed = ((before(node), name) for name, node in old.steps.items() if name not in matched)
        added = ((after(node), name) for name, node in new.steps.items() if name not in taken)
        matched.update(_alone_alike(removed, added))

    def neighbours(outline: Outline, renamed: dict[str, str]) -> Callable[[Node], Hashable]:
        sources = defaultdict(set)
        for source, targets in outline.successors.items():
            for target in targets:
                sources[target].add(source)

        def known(names: set[str]) -> frozenset[str | None]:
            return frozenset(END if name == END else renamed.get(name) for name in names)

        return lambda node: (known(sources[node.name]), known(outline.successors[node.name]))

    if len(matched) < min(len(old.nodes), len(new.nodes)):
        match_by(_own_function(old), _own_function(new))
        match_by(neighbours(old, matched), neighbours(new, {name: name for name in matched.values()}))
    handlers = {node.handles: node.name for node in new.nodes if node.handles is not None}
    for node in old.nodes:
        if node.handles in matched and matched[node.handles] in handlers:
            matched[node.name] = handlers[matched[node.handles]]
    return matched


def _own_function(outline: Outline) -> Callable[[Node], Hashable]:
    """The code of a node's function. Closures of one factory share theirs, and then it says nothing."""
    digests = {name: node.function.digest for name, node in outline.steps.items() if node.function}
    uses = Counter(digests.values())
    return lambda node: digest if (digest := digests.get(node.name)) and uses[digest] == 1 else None


def _match_keys(old: Sequence[Key], new: Sequence[Key]) -> dict[str, str]:
    """A removed key and an added one are the same if they are declared alike, and are alone in that or in one place."""
    names = {key.name for key in new}
    matched = {key.name: key.name for key in old if key.name in names}

    def unmatched(keys: Sequence[Key], taken: set[str], by_place: bool) -> Iterator[tuple[Hashable, str]]:
        for place, key in enumerate(keys):
            if key.name not in taken:
                yield (key.holder, key.channel, key.kind, place if by_place else None), key.name

    for by_place in (True, False):
        sides = unmatched(old, set(matched), by_place), unmatched(new, set(matched.values()), by_place)
        matched.update(_alone_alike(*sides))
    return matched


def _alone_alike(old: Iterable[tuple[Hashable, str]], new: Iterable[tuple[Hashable, str]]) -> dict[str, str]:
    groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, entries in enumerate((old, new)):
        for trait, name in entries:
            groups[trait][side].append(name)
    groups.pop(None, None)
    return {before[0]: after[0] for before, after in groups.values() if len(before) == len(after) == 1}


def _leading_to(outline: Outline, detour: Iterable[str], targets: set[str], cut_off: set[str]) -> Iterable[str]:
    """Those of `detour` that lead on to a target. One with no known way out does, if a target has lost its way in."""
    ways = {name: outline.successors[name] for name in detour}
    last = (
        name
        for name, onward in ways.items()
        if onward & targets or (cut_off and (not onward or outline.by_name[name].is_open))
    )
    return paths.reach(last, paths.reverse(ways))
