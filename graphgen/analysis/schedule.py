"""When nodes run: which surely share a step, which run once, and what has always happened before each."""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING

from graphgen.analysis import paths
from graphgen.analysis.reading.outcomes import Target
from graphgen_runtime.engine.names import END

if TYPE_CHECKING:
    from graphgen.analysis.graph import Chooser, Graph, Join, Link

Step = dict[str, list[str]]  # the nodes of one step, each with the nodes that started it

# Graphs with many overlapping forks could take quadratic time. Past this much work, later forks are not followed.
_WORK_PER_LINK = 30
_LEAST_WORK = 20_000


class Schedule:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._links_into: dict[str, list[Link]] = defaultdict(list)
        self._joins_into: dict[str, list[Join]] = defaultdict(list)
        self._joins_from: dict[str, list[Join]] = defaultdict(list)  # by their first source
        for link in graph.links:
            if link.source in graph.reachable:
                self._links_into[link.target].append(link)
        for join in graph.joins:
            self._joins_into[join.target].append(join)
            self._joins_from[join.sources[0]].append(join)

    @cached_property
    def sure_successors(self) -> dict[str, list[str]]:
        """What a node starts whenever it finishes."""
        found = {source: dict.fromkeys(targets) for source, targets in self.graph.edges.items()}
        for chooser in self.graph.choosers:
            names = (
                self.graph.destination(chooser, Target(name, chooser.site, True)) for name in chooser.outcome.names
            )
            found[chooser.name] |= dict.fromkeys(sorted(name for name in names if name and name != END))
        return {source: list(targets) for source, targets in found.items()}

    @cached_property
    def timelines(self) -> list[list[Step]]:
        """For each fork, the steps that surely follow it. The real steps may have more nodes."""
        graph, timelines, followed = self.graph, [], set[str]()
        self._work = _LEAST_WORK + _WORK_PER_LINK * (len(graph.links) + sum(len(join.sources) for join in graph.joins))
        forks: list[Step] = [{name: []} for name in graph.reachable if len(self.sure_successors[name]) > 1]
        together: dict[frozenset[str], Step] = defaultdict(dict)  # joins of the same sources fire in the same step
        for join in graph.joins:
            if all(source in graph.reachable for source in join.sources):
                together[frozenset(join.sources)][join.target] = []
        for first in (*forks, *(targets for targets in together.values() if len(targets) > 1)):
            if len(first) > 1 or followed.isdisjoint(first):
                timelines.append(list(self._follow(first)))
                followed.update(name for step in timelines[-1] for name in step)
        return timelines

    def _follow(self, started: Step) -> Iterator[Step]:
        waiting: Step = {}
        seen: set[frozenset[str]] = set()
        while (started or waiting) and self._work > 0:
            step: Step = {}
            for name, sources in started.items():
                is_deferred = name in self.graph.nodes and self.graph.nodes[name].spec.defer
                (waiting if is_deferred else step).setdefault(name, []).extend(sources)
            if not step:
                step, waiting = waiting, {}
            elif frozenset(step) in seen:
                return
            seen.add(frozenset(step))
            yield step
            started = defaultdict(list)
            for name in step:
                joins = self._joins_from.get(name, ())
                self._work -= 1 + len(self.sure_successors[name]) + sum(len(join.sources) for join in joins)
                full = (join.target for join in joins if all(source in step for source in join.sources))
                for target in (*self.sure_successors[name], *full):
                    started[target].append(name)

    @cached_property
    def runs_once(self) -> set[str]:
        """The nodes that run at most once in a call of the graph."""
        graph = self.graph
        ways = Counter({name: len(targets) for name, targets in graph.edges.items()})
        ways.update(source for join in graph.joins for source in join.sources)
        for chooser in {link.chooser for link in graph.links if link.chooser}:
            outcome = chooser.outcome
            ways[chooser.name] += 2 if outcome.is_plural or outcome.has_unread_value else 1
        forks = (name for name, count in ways.items() if count > 1)
        after_fork = paths.reach((each for name in forks for each in graph.successors[name]), graph.successors)
        once: set[str] = set()
        for name in self._order:
            triggers = [(link.source,) for link in self._links_into[name]]
            sources = [*triggers, *(join.sources for join in self._joins_into[name])]
            has_one_trigger = len(sources) == 1 and once.issuperset(sources[0]) and name not in graph.sent_to
            if name not in graph.cyclic and (name not in after_fork or has_one_trigger):
                once.add(name)
        return once

    def always_before(self, done_by: Callable[[str], int], done_on: Callable[[Link], int]) -> dict[str, int]:
        """For each reachable node, the bits that the nodes and links of every path to it have set."""
        graph = self.graph
        done = {name: done_by(name) for name in self._order}
        jumpers = [each.name for each in graph.choosers if each.is_open and each.name in graph.reachable]

        def derive(name: str, before: Mapping[str, int]) -> int:
            if name == END:  # stands for "from a node that may lead anywhere"
                return reduce(operator.and_, (before[source] | done[source] for source in jumpers), -1)
            if name in entries:
                return 0
            ways = [before[END]]
            for link in self._links_into[name]:
                ways.append(before[link.source] | (0 if link.kind == "handler" else done[link.source] | done_on(link)))
            for join in self._joins_into[name]:
                ways.append(
                    reduce(operator.or_, (before[each] | done[each] for each in join.sources if each in done), 0)
                )
            return reduce(operator.and_, ways)

        entries = set(graph.entries)
        return paths.settle([*self._order, END], derive)

    def is_started_by_name(self, name: str) -> bool:
        """Whether something other than a Send may start it, so that its input is the state."""
        return bool(self._joins_into[name]) or any(link.kind != "send" for link in self._links_into[name])

    def rivals(self, names: Sequence[str]) -> tuple[str, ...]:
        """A node that chooses, and two of `names` that need different choices of it. Empty if there are none."""
        alternatives, taken, ruled_out = self._choices
        for order in (names, names[::-1]):
            all_ruled_out = 0
            for name in order:
                if clash := taken[name] & all_ruled_out:
                    at = clash.bit_length() - 1
                    other = next(each for each in order if ruled_out[each] >> at & 1)
                    return alternatives[at].source, other, name
                all_ruled_out |= ruled_out[name]
        return ()

    @cached_property
    def _choices(self) -> tuple[list[Link], dict[str, int], dict[str, int]]:
        """The links that exclude one another; and as bits, those that each node's run has taken, and has ruled out."""
        # Only a node's sole way in from earlier nodes can be on every path, so there are no more bits than nodes.
        place = {name: at for at, name in enumerate(self._order)}
        alternatives = []
        for name in self._order:
            ways = [link for link in self._links_into[name] if place[link.source] < place[name]]
            if len(ways) == 1 and ways[0].chooser and self._picks_once(ways[0].chooser):
                alternatives += ways
        bit = {link: 1 << at for at, link in enumerate(alternatives)}
        siblings: dict[Chooser | None, int] = defaultdict(int)
        for link in alternatives:
            siblings[link.chooser] |= bit[link]
        taken = self.always_before(lambda _: 0, lambda link: bit.get(link, 0))
        ruled_out = self.always_before(lambda _: 0, lambda link: siblings[link.chooser] ^ bit.get(link, 0))
        return alternatives, taken, ruled_out

    def _picks_once(self, chooser: Chooser) -> bool:
        return chooser.name in self.runs_once and not (chooser.outcome.is_plural or chooser.outcome.has_unread_value)

    @cached_property
    def _order(self) -> list[str]:
        return paths.forward_order(self.graph.entries, self.graph.successors)
