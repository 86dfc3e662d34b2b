"""Where a run with a saver starts: on new input, where its thread paused, or back at an earlier checkpoint.

`Pending` is what earlier runs saved against that checkpoint, read back by task.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.config import Config
from graphgen_runtime.engine.core.writes import (
    Write,
    command_writes,
    first_command_writes,
    identify_messages,
    is_command,
)
from graphgen_runtime.engine.names import (
    CONF,
    ERROR,
    ERROR_SOURCE_NODE,
    INTERRUPT,
    MISSING,
    NS_END,
    NULL_TASK_ID,
    RESUME,
    START,
)
from graphgen_runtime.errors import EmptyInputError

if TYPE_CHECKING:
    from graphgen_runtime.engine.durable.session import Session

_HEX_DIGITS = frozenset("0123456789abcdef")


class Outcome:
    """How far one task got. It has finished if it has `writes`, whatever an earlier try left beside them."""

    writes: Sequence[Write] = ()
    answers: Sequence[Any] = ()
    interrupts: tuple[Any, ...] = ()
    error: Any = None
    is_handled = False  # its error went to a handler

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
        for task_id, channel, value in saved or ():
            if task_id != NULL_TASK_ID:
                self.tasks.setdefault(str(task_id), Outcome()).add(channel, value)
            elif channel == RESUME:
                self.answer = value
            else:
                self.callers_writes.append((channel, value))

    def of(self, task_id: str) -> Outcome:
        return self.tasks.get(task_id, NOTHING)

    def open_questions(self) -> set[str]:
        waiting = (task for task in self.tasks.values() if not (task.writes or task.is_handled))
        return {pause.id for task in waiting for pause in task.interrupts}

    def unused_answer(self) -> Any:
        """The stored bare answer, unless a task has taken it: it must not also answer that task's next question."""
        if self.answer is None:
            return None
        taken = (task.answers[-1] for task in self.tasks.values() if task.answers)
        return None if any(_same(answer, self.answer) for answer in taken) else self.answer

    def forget_answers(self) -> None:
        self.answer = None
        for task in self.tasks.values():
            task.answers = ()


def _same(first: Any, second: Any) -> bool:
    try:
        return bool(first == second)
    except ValueError:  # arrays compare item by item
        return repr(first) == repr(second)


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
    session.offer_answer(pending.unused_answer())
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


def _take_command(session: Session, command: Any, resumes: bool, is_stored: bool) -> list[Write]:
    """Offer its answers, and return the writes that apply before the first step."""
    run, pending = session.run, session.pending
    writes = command_writes(command) if resumes else first_command_writes(run, command)
    identify_messages(run, writes)
    answers: list[Write] = []
    if _is_answer_map(command.resume):
        run.settings.answer_map = command.resume
    elif command.resume is not None:
        _check_one_question(pending)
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


def _check_one_question(pending: Pending) -> None:
    if len(questions := pending.open_questions()) > 1:
        raise RuntimeError(
            "When there are multiple pending interrupts, you must specify the interrupt id when resuming: "
            f"Command(resume={{id: answer}}). These are waiting: {', '.join(sorted(questions))}."
        )
