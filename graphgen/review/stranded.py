"""Which stored threads a change would strand, and why."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

from graphgen.review import kinds
from graphgen.review.changes import first_moved_question, spoken_join
from graphgen.review.database import Checkpoint, Thread, Unreadable
from graphgen.review.hazards import Hazard
from graphgen.review.outline import Outline, Root, printable, quoted
from graphgen.review.pairing import Pair, Pairing
from graphgen.review.position import Chart, Position
from graphgen.review.state_changes import DELTA, channel_hazard, type_hazard
from graphgen_runtime.engine.names import BRANCH, INTERRUPT, NS_END, NS_SEP, START, TASKS, trigger_channel


@dataclass
class Census:
    total: int = 0
    stranded: dict[str, list[str]] = field(default_factory=dict)  # the reasons, by thread id
    unreadable: dict[str, str] = field(default_factory=dict)
    foreign: int = 0  # no graph of the old program wrote them
    stuck_next_turn: int = 0  # finished, but another turn would never get past an interrupt_before


def take_census(pairing: Pairing, threads: Iterable[Thread]) -> Census:
    census, judge = Census(), _Judge(pairing)
    for thread in threads:
        census.total += 1
        try:
            judge.judge(thread, census)
        except Unreadable as why:
            census.unreadable[str(thread.id)] = str(why)
    return census


class _Judge:
    def __init__(self, pairing: Pairing) -> None:
        self.pairing = pairing
        self.charts = {id(outline): Chart(outline) for outline in (*pairing.old.graphs, *pairing.new.graphs)}
        self.is_root = set(pairing.roots.values())
        self.changed_joins = cache(self._changed_joins)
        # A script's classes are stored under the name `__main__`.
        as_script = {("__main__", name) for module, name in pairing.lost_classes if module == pairing.old.module}
        self.lost_classes = pairing.lost_classes | as_script

    def chart(self, outline: Outline) -> Chart:
        return self.charts[id(outline)]

    def judge(self, thread: Thread, census: Census) -> None:
        checkpoint = thread.load("") if "" in thread.latest else None
        owners = self._owners(checkpoint) if checkpoint else []
        census.foreign += not owners
        reasons: list[str] = []
        is_stuck_later = False
        for root in owners:
            assert checkpoint
            at = Position(self.chart(self.pairing.old.graphs[root.graph]), checkpoint, "")
            if pair := self.pairing.roots.get(root):
                reasons += self._reasons(thread, pair, at)
                is_stuck_later |= bool(self.chart(pair.new).pauses_before) and self._has_stale_channel(pair, at)
            elif at.tasks:
                reasons.append(f"its graph, {printable(self.pairing.old.title(root))}, is removed")
        if reasons:
            census.stranded[str(thread.id)] = list(dict.fromkeys(reasons))
        elif is_stuck_later and not at.tasks:
            census.stuck_next_turn += 1

    def _owners(self, checkpoint: Checkpoint) -> list[Root]:
        """A checkpoint does not name its graph, so take those that know most of its channels."""
        roots = self.pairing.old.roots
        if named := [root for root in roots if root.graph_id and root.graph_id == checkpoint.graph_id]:
            return named
        own = checkpoint.versions.keys() - {START, TASKS}
        known = {root: own & self.chart(self.pairing.old.graphs[root.graph]).channels for root in roots}
        if triggers := {channel for channel in own if channel.startswith(BRANCH)}:  # graphs often share their keys
            known = {root: channels for root, channels in known.items() if channels & triggers}
        most = max(map(len, known.values()), default=0)
        return [root for root in known if len(known[root]) == most] if 2 * most > len(own) or not own else []

    def _reasons(self, thread: Thread, pair: Pair, at: Position) -> Iterator[str]:
        found = (*self._of_nodes(pair, at), *self._of_joins(pair, at), *self._of_state(pair, at))
        for reason in found or self._of_breakpoints(pair, at):
            yield reason if pair in self.is_root and not at.namespace else f"in {printable(pair.title)}: {reason}"
        yield from self._of_subgraphs(thread, pair, at)

    def _of_nodes(self, pair: Pair, at: Position) -> Iterator[str]:
        old_chart, new_chart = at.chart, self.chart(pair.new)
        for name in sorted({*at.waiting, *(task.node for task in at.tasks)}):
            old, new = pair.old.by_name[name], pair.new.by_name.get(name)
            tasks = [task for task in at.tasks if task.node == name] if old != new else []
            is_pulled = not tasks or not all(task.is_sent for task in tasks)
            if new is None or (is_pulled and old.label != new.label):
                fate = f"renamed to {quoted(pair.nodes[name])}" if new is None and name in pair.nodes else "removed"
                yield f"it waits at {quoted(name)}, which is {'stored under another name' if new else fate}"
            elif new.defer and not old.defer and trigger_channel(old.label) in at.checkpoint.values:
                yield f"it waits at {quoted(name)}, which is now deferred"
            elif old.defer and not new.defer and any(task.is_held for task in tasks):
                yield f"it holds {quoted(name)} back, which is no longer deferred, so LangGraph drops it"
            elif (moved := first_moved_question(old, new)) is not None:
                if any(task.question is not None and task.question >= moved for task in tasks):
                    yield f"it is paused in {quoted(name)}, whose interrupt() calls have moved"
        for task in at.tasks:
            # A task's id is made from its triggers, and its answers and writes are stored under that id.
            triggers = new_chart.triggers.get(task.node)
            if task.question and not task.is_sent and triggers not in (None, old_chart.triggers[task.node]):
                yield f"the joins of {quoted(task.node)} change, so its answers so far are lost"
        yield from self._of_inserted(pair, at)

    def _of_inserted(self, pair: Pair, at: Position) -> Iterator[str]:
        waiting = {pair.nodes[name] for name in at.waiting if name in pair.nodes}
        if not waiting or not pair.inserted:
            return
        ahead = pair.new.reachable(waiting)
        ran = {pair.nodes[name] for name in at.checkpoint.seen if name in pair.nodes}
        for name, precedes in sorted(pair.inserted.items()):
            precedes = precedes & pair.new.reachable([name]) or precedes
            is_past = name not in ahead and not waiting.isdisjoint(pair.new.reachable(precedes & ran))
            if is_past or precedes & waiting:
                yield f"it is already past the new node {quoted(name)}, and skips it"

    def _changed_joins(self, pair: Pair) -> tuple[list[str], list[str]]:
        old, new = self.chart(pair.old).joins, self.chart(pair.new).joins
        return [channel for channel in old if channel not in new], [channel for channel in new if channel not in old]

    def _of_joins(self, pair: Pair, at: Position) -> Iterator[str]:
        old_joins, new_joins = at.chart.joins, self.chart(pair.new).joins
        for channel in at.checkpoint.values.keys() & old_joins.keys() & new_joins.keys():
            target = old_joins[channel].target
            if pair.old.by_name[target].defer != pair.new.by_name[target].defer:
                yield f"it has reached the join of {quoted(target)}, whose defer changes, so it cannot be loaded"
        gone, fresh = self.changed_joins(pair)
        forgotten = {channel: at.arrivals(channel) for channel in gone}
        for channel, arrived in forgotten.items():
            join = old_joins[channel]
            if arrived >= set(join.sources) and join.target in pair.new.by_name:
                yield f"it waits at {quoted(join.target)} through the join {spoken_join(join)}, which changes"
        waiting = {pair.nodes[name] for name in at.waiting if name in pair.nodes}
        for join in map(new_joins.__getitem__, fresh if waiting else ()):
            was = pair.old_names.get(join.target)
            arrived = {name for channel in gone if old_joins[channel].target == was for name in forgotten[channel]}
            ahead = pair.new.reachable(waiting, stop_at=join.target)
            missing = [name for name in join.sources if name not in ahead or name in arrived - waiting]
            if missing and len(missing) < len(join.sources) and join.target not in waiting:
                yield f"the join {spoken_join(join)} has no arrival from {quoted(missing[0])}, so it never fires"

    def _of_state(self, pair: Pair, at: Position) -> Iterator[str]:
        checkpoint, new_keys = at.checkpoint, self.chart(pair.new).keys
        for old in pair.old.keys:
            is_held = old.name in (checkpoint.versions if old.channel == DELTA else checkpoint.values)
            if not is_held or old.name not in pair.keys:
                continue
            new, name = new_keys[pair.keys[old.name]], quoted(old.name)
            if new.name != old.name:
                yield f"its value of {name} is lost, since that key is renamed to {quoted(new.name)}"
            elif pair.is_bound and (hazard := channel_hazard(old, new)):
                fate = (
                    "reads as empty on LangGraph 1.2.9"
                    if hazard is Hazard.DELTA_UNREAD
                    else "is read by another kind of channel"
                )
                yield f"its value of {name} {fate}"
            elif old.name in checkpoint.values and type_hazard(old, new):
                if not kinds.fits(checkpoint.values[old.name], new.kind, new.is_validated):
                    yield f"its value of {name} does not fit {printable(new.type)}"
        for new in pair.new.keys if at.waiting - {START} else ():
            if new.is_required and new.name not in checkpoint.values:
                yield f"it has no value for the required key {quoted(new.name)}"
        for module, name in sorted(checkpoint.classes & self.lost_classes):
            yield f"it holds instances of {module}.{name}, which would load as plain data"

    def _has_stale_channel(self, pair: Pair, at: Position) -> bool:
        """A resume marks only the graph's own channels as seen. Any other then counts as news at each breakpoint."""
        gone = (at.checkpoint.versions.keys() & at.chart.channels) - self.chart(pair.new).channels
        return any(at.is_unseen(channel, INTERRUPT) for channel in gone)

    def _of_breakpoints(self, pair: Pair, at: Position) -> Iterator[str]:
        pauses = self.chart(pair.new).pauses_before
        if pauses and at.tasks and self._has_stale_channel(pair, at):
            for name in sorted(pauses & at.waiting or pauses & pair.new.reachable(at.waiting))[:1]:
                yield f"it has used a key or node that is gone, so every resume pauses before {quoted(name)} again"

    def _of_subgraphs(self, thread: Thread, pair: Pair, at: Position) -> Iterator[str]:
        running = {task.id for task in at.tasks if not task.is_done}
        prefix = at.scope("")
        for namespace in thread.latest:
            first, _, call = namespace[len(prefix) :].partition(NS_SEP)
            name, _, task_id = first.partition(NS_END)
            is_child = namespace.startswith(prefix) and name in pair.old.steps and (not call or call.isdigit())
            # With checkpointer=True the namespace has no task id, and the subgraph's state outlives its calls.
            if not is_child or (task_id and task_id not in running):
                continue
            old, new = pair.old.by_name[name], pair.new.by_name.get(name)
            if new is None:
                if not task_id and name in pair.nodes:
                    yield f"the memory of the subgraph {quoted(name)} is lost, since that node is renamed"
                continue
            checkpoint = thread.load(namespace)
            charts = {place: self.chart(self.pairing.old.graphs[place]) for place in old.subgraphs}
            place = max(charts, key=lambda each: len(checkpoint.versions.keys() & charts[each].channels), default=None)
            if place is None:
                continue
            inner = pair.subgraphs.get((name, place))
            has_new_id = task_id and at.chart.triggers[name] != self.chart(pair.new).triggers[name]
            if inner is None or inner.old.memory != inner.new.memory or has_new_id:
                yield f"its progress inside {quoted(name)} is lost"
            else:
                yield from self._reasons(thread, inner, Position(charts[place], checkpoint, namespace))
