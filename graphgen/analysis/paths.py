"""Algorithms on a directed graph. None recurses, and each takes time in proportion to the graph."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)

_MOST_PASSES = 6  # ordinary loops settle in two


def reach(starts: Iterable[T], successors: Mapping[T, Iterable[T]]) -> dict[T, None]:
    """The starts and all that they lead to, nearest first."""
    seen = dict.fromkeys(starts)
    queue = list(seen)
    for node in queue:
        for successor in successors.get(node, ()):
            if successor not in seen:
                seen[successor] = None
                queue.append(successor)
    return seen


def reverse(successors: Mapping[T, Iterable[T]]) -> dict[T, list[T]]:
    predecessors: dict[T, list[T]] = {}
    for node, targets in successors.items():
        for target in targets:
            predecessors.setdefault(target, []).append(node)
    return predecessors


def forward_order(starts: Iterable[T], successors: Mapping[T, Iterable[T]]) -> list[T]:
    """What the starts reach, each before its successors except where a cycle closes."""
    finished: list[T] = []
    seen: set[T] = set()
    for start in starts:
        stack = [] if start in seen else [(start, iter(successors.get(start, ())))]
        seen.add(start)
        while stack:
            successor = next((each for each in stack[-1][1] if each not in seen), None)
            if successor is None:
                finished.append(stack.pop()[0])
            else:
                seen.add(successor)
                stack.append((successor, iter(successors.get(successor, ()))))
    return finished[::-1]


def cycles(successors: Mapping[T, Iterable[T]]) -> list[list[T]]:
    """The strongly connected components that hold a cycle (Kosaraju)."""
    predecessors, placed, found = reverse(successors), set(), []
    for root in forward_order(successors, successors):
        if root not in placed:
            placed.add(root)
            component = [root]
            for node in component:
                fresh = {each: None for each in predecessors.get(node, ()) if each not in placed}
                placed.update(fresh)
                component += fresh
            if len(component) > 1 or root in successors.get(root, ()):
                found.append(component)
    return found


def settle(order: Sequence[T], derive: Callable[[T, Mapping[T, int]], int]) -> dict[T, int]:
    """Facts that hold on every path, as bits. `derive` gives a node's from the others', which start as all ones."""
    facts = dict.fromkeys(order, -1)
    for _ in range(_MOST_PASSES):
        changed = False
        for node in order:
            derived = derive(node, facts)
            changed |= derived != facts[node]
            facts[node] = derived
        if not changed:
            return {node: max(bits, 0) for node, bits in facts.items()}
    return dict.fromkeys(order, 0)


def positions(bits: int) -> Iterable[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest
