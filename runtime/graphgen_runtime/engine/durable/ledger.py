"""`Ledger`: a run's state in LangGraph's terms of channels and versions, to and from a checkpoint.

The loop itself needs none of this. It keeps a state dict and the labels that are ready, and the ledger follows it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.task import Write, callers_task
from graphgen_runtime.engine.names import (
    BRANCH,
    ERROR,
    ERROR_SOURCE_NODE,
    INPUT,
    INTERRUPT,
    MISSING,
    NS_SEP,
    NULL_TASK_ID,
    RESUME,
    START,
    TASKS,
    by_failure,
    by_send,
    new_checkpoint_id,
    task_id,
    timestamp,
)
from graphgen_runtime.engine.storage.records import ensure_whole, highest_version
from graphgen_runtime.values.send import Send

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task
    from graphgen_runtime.engine.durable.deltas import Deltas
    from graphgen_runtime.engine.durable.saving import Access

FORMAT_VERSION = 4


class Ledger:
    def __init__(self, run: Run, saver: Any) -> None:
        self.run = run
        self.id = ""  # of the current checkpoint
        self.highest: Any = None  # the highest version so far
        self.updated: Collection[str] | None = None  # the channels that got a value in the last step
        self.namespace = run.namespace()
        self.next_version = saver.get_next_version
        self.versions: dict[str, Any] = {}
        self.new_versions: dict[str, Any] = {}  # since the last checkpoint that was stored
        self.seen: dict[str, dict[str, Any]] = {}  # by node; the inner dicts are replaced, never changed
        self.triggers: dict[str, Any] = {}  # the channels that last one step, with their values
        self.has_sends = False
        self.has_more_channels = bool(run.barriers or run.channels)
        self.deltas: Deltas | None = None
        if run.program.delta_keys:
            from graphgen_runtime.engine.durable.deltas import Deltas

            self.deltas = Deltas(self)

    async def load(self, access: Access, saved: Any) -> None:
        """Put the run where the checkpoint was taken."""
        ensure_whole(saved, self.next_version)
        run, checkpoint = self.run, saved.checkpoint
        program, values = run.program, checkpoint["channel_values"]
        self.id, self.versions = checkpoint["id"], dict(checkpoint["channel_versions"])
        self.seen = dict(checkpoint["versions_seen"])
        self.highest = highest_version(self.versions.values())
        self.updated = checkpoint.get("updated_channels") or None
        run.step = saved.metadata.get("step", -1)
        if checkpoint["v"] < FORMAT_VERSION:
            values = self._upgraded(saved)
        ready = []
        for channel, value in values.items():
            if channel in program.plain_keys:
                run.state[channel] = value
            elif (node := program.by_trigger.get(channel)) and not node.options.defer:
                self.triggers[channel] = value
                ready.append(node.label)
        run.ready, run.sends = tuple(ready), values.get(TASKS) or ()
        run.input, self.has_sends = values.get(START), bool(run.sends)
        if run.barriers:
            run.barriers.restore(run, values, saved.config)
        if run.channels:
            run.channels.restore(values)
        if self.deltas or self._had_deltas(values):
            from graphgen_runtime.engine.durable.deltas import rebuild

            await rebuild(self, access, saved)
        if run.channels:
            run.channels.mirror(run)
        run.restore_order()

    def _had_deltas(self, values: dict[str, Any]) -> bool:
        for key in self.run.program.reducers:
            if type(values[key]).__name__ == "_DeltaSnapshot" if key in values else key in self.versions:
                return True
        return False

    def _upgraded(self, saved: Any) -> dict[str, Any]:
        checkpoint, program = saved.checkpoint, self.run.program
        for channel in self.versions.keys() - program.key_set - {START} if checkpoint["v"] < 3 else ():
            if channel in program.nodes or channel.startswith(("start:", "branch:")) and not channel.startswith(BRANCH):
                raise ValueError(
                    f"Thread {saved.config['configurable']['thread_id']!r} was last saved by LangGraph 0.3 or earlier. "
                    "Continue it once on LangGraph 1.x, which brings it up to date."
                )
        if not checkpoint.get("pending_sends"):
            return checkpoint["channel_values"]
        self.versions[TASKS] = self.new_versions[TASKS] = self.highest
        return {**checkpoint["channel_values"], TASKS: checkpoint["pending_sends"]}

    def name(self, task: Task) -> str:
        """Give the task LangGraph's id, which is how saved writes find their task again."""
        node = task.node
        if task.failed is not None:
            scope, cause = task.scope(), by_failure(task.failed.id())
        else:
            scope = f"{self.namespace}{NS_SEP}{node.name}" if self.namespace else node.key
            cause = node.cause if task.index is None else by_send(task.index)
        task.checkpoint_id = self.id
        task.known_id = name = task_id(self.id, scope, task.step, node.key, cause)
        return name

    def carrier(self, writes: Iterable[Write]) -> Task:
        task = callers_task(self.run, writes)
        task.known_id = NULL_TASK_ID
        return task

    def commit(self, tasks: list[Task], ends_step: bool = True) -> None:
        """Apply writes from outside the loop, and record them."""
        run, waiting = self.run, self.triggers
        run.commit(tasks, ends_step)
        if not ends_step:
            self.triggers, self.has_sends = {}, False  # so that `record` does not count them as emptied
        self.record(tasks)
        for label in tasks[-1].next if tasks[-1].known_id == NULL_TASK_ID else ():
            if channel := run.program.wakes.get(label):
                self.triggers[channel] = run.input if channel == START else START
        if not ends_step:
            self.triggers = waiting | self.triggers

    def record(self, tasks: Sequence[Task]) -> None:
        """Give one new version to each channel that the run changed when it applied these tasks' writes."""
        run, versions = self.run, self.versions
        program = run.program
        updated: dict[str, Any] = {}  # only its keys count
        triggers: dict[str, Any] = {}
        for task in tasks:
            node = task.node
            if task.index is not None or task.failed is not None or task.is_callers:
                self.seen.setdefault(INPUT if task.known_id == NULL_TASK_ID else node.key, {})
            else:
                seen = self.seen[node.key] = {}
                for channel in node.triggers:
                    if channel in versions:
                        seen[channel] = versions[channel]
            updated |= task.update
            for update in task.earlier:
                updated |= update
            for label in task.next:
                if label in program.wakes:
                    triggers[program.wakes[label]] = None
        if not program.plain_keys.issuperset(updated):
            updated = dict.fromkeys(program.plain_keys.intersection(updated))
        updated |= triggers
        changed = self.triggers | updated
        self.triggers, self.updated = triggers, updated
        if run.sends or self.has_sends or self.has_more_channels:
            self._record_the_rest(tasks, changed, updated)
        if changed:
            self.highest = self.next_version(self.highest, None)
            changed = dict.fromkeys(changed, self.highest)
            versions |= changed
            self.new_versions |= changed

    def _record_the_rest(self, tasks: Sequence[Task], changed: dict[str, Any], updated: dict[str, Any]) -> None:
        run = self.run
        if any(task.sends for task in tasks):
            changed[TASKS] = updated[TASKS] = None
        elif self.has_sends:
            changed[TASKS] = None
        self.has_sends = bool(run.sends)
        if run.barriers:
            changed |= dict.fromkeys(run.barriers.changed)
            updated |= dict.fromkeys(run.barriers.opened)
        if run.channels:
            changed |= dict.fromkeys(run.channels.changed)
            updated |= {key: None for key in run.channels.changed if key in run.state}
        if self.deltas:
            self.deltas.note(tasks)

    def mark_resumed(self) -> None:
        known, now = self.run.program.channel_names, self.versions
        if not known.issuperset(now):
            now = {channel: now[channel] for channel in now if channel in known}
        self.seen[INTERRUPT] = self.seen.get(INTERRUPT, {}) | now

    def changed_since_resume(self) -> bool:
        """A breakpoint holds only if so. Otherwise a run could never get past the one that it stopped at."""
        seen = self.seen.get(INTERRUPT, {})
        return any(
            channel not in seen or highest_version((seen[channel], version)) != seen[channel]
            for channel, version in self.versions.items()
        )

    def checkpoint(self) -> dict[str, Any]:
        """A new checkpoint of the run as it is now, which becomes the current one."""
        run, versions = self.run, self.versions
        values = run.state | self.triggers
        if not values.keys() <= versions.keys():
            values = {key: value for key, value in values.items() if key in versions}
        if TASKS in versions:
            values[TASKS] = [*map(self.storable, run.sends)]
        if self.has_more_channels:
            self._add_the_rest(values)
        self.id = new_checkpoint_id(run.step)
        return {
            "v": FORMAT_VERSION,
            "ts": timestamp(),
            "id": self.id,
            "channel_values": values,
            "channel_versions": versions.copy(),
            "versions_seen": self.seen.copy(),
            "updated_channels": None if self.updated is None else sorted(self.updated),
        }

    def _add_the_rest(self, values: dict[str, Any]) -> None:
        run = self.run
        if run.barriers:
            values |= run.barriers.stored_values(self.versions)
        for key, channel in run.channels.by_key.items() if run.channels else ():
            values.pop(key, None)
            if key in self.versions and (value := channel.checkpoint()) is not MISSING:
                values[key] = value

    def take_new_versions(self) -> dict[str, Any]:
        taken, self.new_versions = self.new_versions, {}
        return taken

    def storable(self, send: Any) -> Any:
        """A Send without the keys that are never saved."""
        untracked = self.run.program.untracked_keys
        if not (untracked and isinstance(send, Send) and isinstance(send.arg, dict)):
            return send
        return Send(send.node, {key: send.arg[key] for key in send.arg if key not in untracked}, timeout=send.timeout)

    def storable_writes(self, writes: list[Write]) -> list[Write]:
        left_out = self.run.program.untracked_keys
        if self.deltas:
            left_out |= self.deltas.kept_from_anchor()
        if not left_out:
            return writes
        return [(key, self.storable(value) if key == TASKS else value) for key, value in writes if key not in left_out]


# The writes that were saved against a checkpoint, read back by task


class Outcome:
    """How far one task got. It has finished if it has `writes`, whatever an earlier try left beside them."""

    writes: Sequence[Write] = ()
    answers: Sequence[Any] = ()
    interrupts: tuple[Any, ...] = ()
    error: Any = None
    is_handled = False  # its error went to a handler

    def is_waiting(self, reruns: bool) -> bool:
        """As in LangGraph, a question that was never answered still counts when its task has gone to a handler."""
        return not (self.writes or self.is_handled) if self.answers else reruns or not self.writes

    def add(self, channel: str, value: Any) -> None:
        if channel == INTERRUPT:
            self.interrupts = tuple(value) if isinstance(value, (list, tuple)) else (value,)
        elif channel == RESUME:
            self.answers = value if isinstance(value, list) else [value]
        elif channel == ERROR:
            self.error = value
        elif channel == ERROR_SOURCE_NODE:
            self.is_handled = True
        elif isinstance(self.writes, list):
            self.writes.append((channel, value))
        else:
            self.writes = [(channel, value)]


NOTHING = Outcome()


class Pending:
    def __init__(self, saved: Iterable[tuple[Any, str, Any]] | None) -> None:
        self.tasks: dict[str, Outcome] = {}
        self.callers_writes: list[Write] = []  # of the Commands that earlier runs were given
        self.answer: Any = None  # one that came without an interrupt id
        for writer, channel, value in saved or ():
            if writer != NULL_TASK_ID:
                self.tasks.setdefault(str(writer), Outcome()).add(channel, value)
            elif channel == RESUME:
                self.answer = value
            else:
                self.callers_writes.append((channel, value))

    def of(self, task_id: str) -> Outcome:
        return self.tasks.get(task_id, NOTHING)

    def open_questions(self, reruns: bool) -> set[str]:
        return {pause.id for task in self.tasks.values() if task.is_waiting(reruns) for pause in task.interrupts}

    def unused_answer(self) -> Any:
        """The stored bare answer, unless a task has taken it: it must not also answer that task's next question."""
        return None if self.answer is None or self.has_taken(self.answer) else self.answer

    def has_taken(self, answer: Any) -> bool:
        return any(_same(task.answers[-1], answer) for task in self.tasks.values() if task.answers)

    def forget_answers(self) -> None:
        self.answer = None
        for task in self.tasks.values():
            task.answers = ()


def _same(first: Any, second: Any) -> bool:
    try:
        return bool(first == second)
    except ValueError:  # arrays compare item by item
        return repr(first) == repr(second)
