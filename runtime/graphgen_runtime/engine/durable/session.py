"""`Session`: a run on a saved thread. Where it starts, and what it saves when.

It starts on new input, where its thread paused, or back at an earlier checkpoint.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.config import Config, patch_configurable, saver_with_answer
from graphgen_runtime.engine.core.recovery import handler_for, mark_raised
from graphgen_runtime.engine.core.task import (
    Write,
    all_writes,
    command_writes,
    first_command_writes,
    identify_messages,
    is_command,
    restore_writes,
)
from graphgen_runtime.engine.durable.ledger import Ledger, Pending
from graphgen_runtime.engine.durable.saving import Access, allowing_schemas, writer_for
from graphgen_runtime.engine.names import (
    CONF,
    ERROR,
    ERROR_SOURCE_NODE,
    INTERRUPT,
    MISSING,
    NO_WRITES,
    NS_END,
    NULL_TASK_ID,
    PULL,
    RESUME,
    START,
    interrupt_id,
    new_checkpoint_id,
    path_text,
    timestamp,
)
from graphgen_runtime.errors import EmptyInputError, GraphBubbleUp, GraphInterrupt

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import CompiledGraph
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task

_HEX_DIGITS = frozenset("0123456789abcdef")
_STEPS_SEARCHED = 200  # of a subgraph, for the question that took an answer


class Replay:
    """Time travel as subgraphs see it: each starts from what it had saved before the root's checkpoint."""

    def __init__(self, checkpoint_id: str) -> None:
        self.before = {CONF: {"checkpoint_id": checkpoint_id}}
        self.visited: set[str] = set()

    def is_first_visit(self, namespace: str) -> bool:
        place = namespace.rpartition(NS_END)[0] or namespace
        is_first = place not in self.visited
        self.visited.add(place)
        return is_first


async def open_thread(session: Session) -> bool:
    """Load the thread and take the input. Returns whether the run continues an earlier one."""
    run, ledger, given = session.run, session.ledger, session.run.input
    config = run.config()
    command = given if is_command(given) else None
    brings_answer = command is not None and command.resume is not None
    is_addressed = bool(session.config[CONF].get("checkpoint_id") or run.settings.replay)
    is_mapped = run.settings.parent is not None and ledger.namespace in config[CONF].get("checkpoint_map", ())
    saved = await _find_checkpoint(session)
    travels = is_addressed and (is_mapped or not (brings_answer or run.is_resuming))
    needs_to_know = ledger.deltas is not None or command is not None or not travels
    is_superseded = is_addressed and needs_to_know and await session.access.is_superseded(session.config, saved)
    await session.load(saved)
    pending, last_updated = session.pending, ledger.updated
    session.reruns = travels or is_superseded
    if ledger.deltas:
        ledger.deltas.shares_anchor = is_superseded

    same_run = run.settings.parent is None and config["metadata"].get("run_id") == session.metadata.get(
        "run_id", MISSING
    )
    resumes = bool(ledger.versions) and (run.is_resuming or given is None or command is not None or same_run)
    is_branch_point = session.metadata.get("source") in ("update", "fork")
    # Saved against a checkpoint that a run has already left, a Command's writes would apply on every later replay.
    forks = resumes and travels and (not is_branch_point or (is_superseded and command is not None))
    if travels:
        pending.forget_answers()
    session.offer_answer(pending.unused_answer(), is_left_over=True)
    if saved and run.settings.parent:
        await _drop_answer_taken_here(session)
    writes = _take_command(session, command, resumes, is_stored=resumes and not forks) if command else []
    if writes := [*pending.callers_writes, *writes]:
        ledger.commit([ledger.carrier(writes)], ends_step=False)

    if resumes:
        ledger.mark_resumed()
        if forks:
            ledger.updated = None
            session.start_branch("fork")
        ledger.updated = last_updated  # it decides the order in which the first step's tasks are shown
    elif given is not None:
        waiting, carrier = run.waiting(), ledger.carrier(())
        run.input, carrier.next = given, (START,)
        ledger.commit([*waiting, carrier], ends_step=bool(waiting))  # what was waiting is dropped
        session.start_branch("input")
    elif not run.is_resuming:
        raise EmptyInputError("Received no input for __start__, and the thread has nothing to continue")
    if run.settings.parent is None:
        run.is_resuming = resumes
        if travels and saved:
            # A fork or an update stands for its parent, and is newer than all that the subgraphs saved.
            origin = saved.parent_config if resumes and is_branch_point and saved.parent_config else saved.config
            run.settings.replay = Replay(origin[CONF]["checkpoint_id"] if resumes else ledger.id)
    return resumes


def starting_place(config: Config) -> Config:
    """The config under which a run looks for its checkpoint."""
    given = config[CONF]
    if not given:
        raise ValueError('Checkpointer requires a thread: pass {"configurable": {"thread_id": ...}} as the config.')
    place = {"checkpoint_ns": "", **given}
    if given.get("checkpoint_ns") in given.get("checkpoint_map", ()):
        place["checkpoint_id"] = given["checkpoint_map"][given["checkpoint_ns"]]
    if given.get("thread_id") and not isinstance(given["thread_id"], str):
        place["thread_id"] = str(given["thread_id"])
    return {**config, CONF: place}


async def _find_checkpoint(session: Session) -> Any:
    run, config = session.run, session.config
    if run.settings.replay and not config[CONF].get("checkpoint_id"):
        run.is_resuming = False
        if run.settings.replay.is_first_visit(session.ledger.namespace):
            found = await session.access.history(config, before=run.settings.replay.before, limit=1)
            return found[0] if found else None
    return await session.access.call("get_tuple", config)


async def _drop_answer_taken_here(session: Session) -> None:
    """LangGraph leaves a bare answer with the root, though a question of this subgraph has had it."""
    above = saver_with_answer(session.run.settings.parent)
    if isinstance(above, Session) and above.is_answer_left_over:
        place = patch_configurable(session.config, {"checkpoint_id": None})
        for earlier in await session.access.history(place, limit=_STEPS_SEARCHED):
            if Pending(earlier.pending_writes).has_taken(above.offered_answer()):
                return above.offer_answer(None)


def _take_command(session: Session, command: Any, resumes: bool, is_stored: bool) -> list[Write]:
    """Offer its answers, and return the writes that apply before the first step."""
    run, pending = session.run, session.pending
    writes = command_writes(command) if resumes else first_command_writes(run, command)
    identify_messages(run, writes)
    answers: list[Write] = []
    if _is_answer_map(command.resume):
        run.settings.answer_map = command.resume
        _check_some_id_matches(command.resume, pending)
    elif command.resume is not None:
        _check_one_question(pending.open_questions(session.reruns))
        session.offer_answer(command.resume)
        answers.append((RESUME, command.resume))
    if writes and not answers:
        session.offer_answer(None)  # as in LangGraph, an answer that is left over does not outlast a new Command
    if is_stored and (writes or answers):
        # A saver keeps a write by its position, so those of earlier Commands keep their places.
        session.save_writes(NULL_TASK_ID, [*pending.callers_writes, *writes, *answers], "")
    elif session.ledger.deltas:
        session.ledger.deltas.force(writes)
    return writes


def _is_answer_map(resume: Any) -> bool:
    return isinstance(resume, dict) and all(
        isinstance(key, str) and len(key) == 32 and _HEX_DIGITS.issuperset(key) for key in resume
    )


def _check_some_id_matches(answers: dict[str, Any], pending: Pending) -> None:
    if answers.keys().isdisjoint(pause.id for task in pending.tasks.values() for pause in task.interrupts):
        warnings.warn(
            "This `resume` value is taken for a map from interrupt ids to answers, and no question of the thread has "
            "one of its ids. If it is the answer itself, give it as Command(resume={interrupt.id: answer}).",
            stacklevel=2,
        )


def _check_one_question(questions: set[str]) -> None:
    if len(questions) > 1:
        raise RuntimeError(
            "When there are multiple pending interrupts, you must specify the interrupt id when resuming: "
            f"Command(resume={{id: answer}}). These are waiting: {', '.join(sorted(questions))}."
        )


_NO_PENDING = Pending(None)


class Session:
    config: Config  # names the loaded checkpoint; for the `checkpoints` stream, the last that was stored
    parent_config: Config | None = None  # and that one's parent
    metadata: dict[str, Any] = {}  # of the current checkpoint; replaced, never changed
    reruns = False  # whether tasks that have saved writes run again
    unstored: dict[str, Any] | None = None  # under durability "exit", the current checkpoint
    blank_id = ""  # under "exit", on a new thread: an id that sorts before all the run's own
    is_open = False

    has_answer = False  # the current checkpoint was given a bare answer, though a question may have taken it since
    answered: Task | None = None  # the task that took it

    def __init__(self, run: Run, graph: CompiledGraph) -> None:
        self.run = run
        run.settings.saver = saver = allowing_schemas(run.settings.saver, graph)
        self.access = Access(saver, run.settings.loop is not None)
        self.ledger = Ledger(run, saver)
        self.writer = writer_for(self.access, run.settings.durability)
        self.pending = _NO_PENDING  # what earlier runs saved against the current checkpoint
        self.has_channels = run.channels is not None
        self.saves_at_exit = run.settings.durability == "exit"
        self.held_writes: list[tuple[list[Write], str, str]] = []  # until exit
        self.shows_checkpoints = bool(run.hooks.emitter and run.hooks.emitter.shows_checkpoints)
        self.name_task, self.changed_since_resume = self.ledger.name, self.ledger.changed_since_resume

    async def open(self) -> bool:
        self.config = starting_place(self.run.config())
        self.parents = self.config[CONF].get("checkpoint_map", {})
        resumes = await open_thread(self)
        self.writer.check()
        self.is_open = True
        return resumes

    def is_behind(self) -> bool:
        return self.writer.is_behind

    def is_clear(self) -> bool:
        return not (self.pending.tasks or self.shows_checkpoints or self.writer.is_behind)

    async def wait(self) -> None:
        await self.writer.wait()

    async def load(self, saved: Any) -> None:
        run = self.run
        if saved is None:
            run.step = -2
            if self.saves_at_exit:
                self.blank_id = new_checkpoint_id(run.step)
        else:
            await self.ledger.load(self.access, saved)
            self.config = patch_configurable(self.config, saved.config[CONF])
            self.parent_config, self.metadata = saved.parent_config, saved.metadata
            if saved.pending_writes:
                self.pending = Pending(saved.pending_writes)
                if self.ledger.deltas and self.saves_at_exit:
                    self.ledger.deltas.force(write[1:] for write in saved.pending_writes)
        run.stop = run.step + run.settings.recursion_limit + 2
        self.writer.start_at(self.config)

    def start_branch(self, source: str) -> None:
        """Take a checkpoint that leaves behind whatever was saved against the loaded one."""
        if self.ledger.deltas:
            self.ledger.deltas.abandon(self.pending)
        self.run.step += 1
        self.save_step([], source)

    def offer_answer(self, answer: Any, is_left_over: bool = False) -> None:
        self.has_answer, self.answers, self.is_answer_left_over = answer is not None, [answer], is_left_over

    def offered_answer(self) -> Any:
        return next(iter(self.answers), None)

    def take_answer(self, asker: Task) -> Any:
        try:
            answer = self.answers.pop()
        except IndexError:
            return None
        self.answered = asker
        return answer

    def _hides_answer(self, asker: Task) -> bool:
        """Whether the task saved the bare answer where `Pending.unused_answer` will not see that it was taken."""
        if asker.run is not self.run:
            return asker.run.settings.checkpointer is not False
        # Beside ordinary writes, a SQL saver keeps the list of answers that it had before.
        return len(asker.answers) > 1 and (asker.error is None or asker.handler is not None)

    def prepare(self, tasks: list[Task]) -> list[Task]:
        """Those of a step's tasks that have to run: `tasks` itself, if nothing was saved of any."""
        if self.shows_checkpoints:
            self._show_checkpoint(tasks)
        if not self.pending.tasks:
            return tasks
        to_run = [left for task in tasks if (left := self._restore(task))]
        if self.ledger.deltas:
            done = (each for task in tasks for each in (task, task.handler) if each and each.done)
            self.ledger.deltas.abandon(self.pending, kept=done)
        return to_run

    def _show_checkpoint(self, tasks: list[Task]) -> None:
        from graphgen_runtime.engine.durable.snapshots import show_checkpoint

        show_checkpoint(self, tasks)

    def _restore(self, task: Task) -> Task | None:
        """Give a task what it had when the thread stopped. Returns what is left to run: it, its handler or nothing."""
        outcome = self.pending.of(task.id())
        is_handled = outcome.is_handled and outcome.error is not None and task.node.handler is not None
        if not (self.recall(task) or is_handled and not self.reruns):
            return task
        restore_writes(task, outcome.writes)
        task.done = True
        if not is_handled:
            return None
        task.error, task.handler = outcome.error, handler_for(task)
        mark_raised(task)
        return self._restore(task.handler)

    def recall(self, task: Task) -> Sequence[Write]:
        if task.node.name not in self.run.program.nodes:
            self.ledger.seen.setdefault(task.node.key, {})  # a checkpoint lists the `@task` functions too
        if not self.pending.tasks:
            return ()
        outcome = self.pending.of(task.id())
        if outcome.writes and not self.reruns:
            return outcome.writes
        task.answers = [*outcome.answers, *self._mapped_answer(task, len(outcome.answers))]
        return ()

    def _mapped_answer(self, task: Task, position: int) -> list[Any]:
        if answers := self.run.settings.answer_map:
            # LangGraph 1.3 gives each of a task's later questions an id of its own.
            for place in (f"{task.namespace()}|{position}", task.namespace()):
                if (question := interrupt_id(place)) in answers:
                    return [answers[question]]
        return []

    def save_task(self, task: Task, writes: list[Write] | None = None) -> None:
        writes = writes or all_writes(task) or [(NO_WRITES, None)] if task.error is None else _unfinished_writes(task)
        if task.asked and task.answers and writes:
            writes.append((RESUME, list(task.answers)))
        if task.index is None and task.failed is None:
            path = f"~{PULL}, {task.node.name}"
        else:
            path = path_text(task.path())
        self.save_writes(task.id(), writes, path)

    def save_writes(self, task_id: str, writes: list[Write], path: str) -> None:
        if self.has_channels:
            # If they were all untracked, none is saved: only running the task again brings them back.
            writes = self.ledger.storable_writes(writes)
        if self.saves_at_exit and writes:
            self.held_writes.append((writes, task_id, path))
        elif writes:
            self.writer.put_writes(writes, task_id, path)

    def save_step(self, tasks: Sequence[Task], source: str = "loop") -> None:
        """Take a checkpoint, after recording the writes of the tasks that the run has just applied, if any."""
        ledger = self.ledger
        if tasks:
            ledger.record(tasks)
            self.has_answer, self.answered = False, None
        checkpoint = ledger.checkpoint()
        self.metadata = metadata = {"source": source, "step": self.run.step, "parents": self.parents}
        self.pending = _NO_PENDING
        if self.has_channels or self.saves_at_exit or self.shows_checkpoints:
            if ledger.deltas:
                ledger.deltas.count(metadata)
            if self.saves_at_exit:
                self.unstored, self.held_writes = checkpoint, []
            else:
                self._store(checkpoint)
        else:
            self.writer.put(checkpoint, metadata, ledger.new_versions)
            ledger.new_versions = {}

    def _store(self, checkpoint: dict[str, Any]) -> None:
        if deltas := self.ledger.deltas:
            replayed = deltas.snapshot(checkpoint, self.metadata)
            if replayed and self.saves_at_exit:
                self._store_skipped_writes(replayed, checkpoint["id"])
        self.parent_config = self.config if self.config[CONF].get("checkpoint_id") else None
        self.config = patch_configurable(self.config, {"checkpoint_id": checkpoint["id"]})
        self.writer.put(checkpoint, self.metadata, self.ledger.take_new_versions())

    def _store_skipped_writes(self, writes: list[Write], task_id: str) -> None:
        """The delta writes of steps that were never stored go against the last checkpoint that was, as one task."""
        if self.blank_id:
            empty: dict[str, Any] = {"channel_values": {}, "channel_versions": {}, "versions_seen": {}}
            self.writer.put({"v": 4, "id": self.blank_id, "ts": timestamp(), **empty}, {"step": -2}, {})
        self.writer.put_writes(writes, task_id, "")

    async def close(self, error: BaseException | None) -> None:
        if self.is_open:
            if error is None and self.shows_checkpoints:
                self._show_checkpoint([])
            if self.answered and self._hides_answer(self.answered):
                # Left here, it would also answer the next question.
                self.save_writes(NULL_TASK_ID, [(RESUME, None)], "")
            # A subgraph that ran to its end or its recursion limit under a task's id is never read again.
            if self.saves_at_exit and (NS_END not in self.ledger.namespace or error and self.run.step <= self.run.stop):
                if self.unstored:
                    self._store(self.unstored)
                for held in self.held_writes:
                    self.writer.put_writes(*held)
        try:
            await self.writer.wait()
        except BaseException as stopped:
            # The root waits for its own saves when it is cancelled, and no subgraph's may outlast them.
            if (
                self.run.settings.parent
                and self.run.settings.loop
                and isinstance(stopped, sys.modules["asyncio"].CancelledError)
            ):
                await self.writer.wait()
            raise


def _unfinished_writes(task: Task) -> list[Write]:
    error = task.error
    if isinstance(error, GraphBubbleUp):
        return [(INTERRUPT, error.args[0])] if isinstance(error, GraphInterrupt) and error.args[0] else []
    if task.handler:
        return [*all_writes(task), (ERROR, error), (ERROR_SOURCE_NODE, task.node.name)]
    return [(ERROR, error)]  # with any other write it would count as finished
