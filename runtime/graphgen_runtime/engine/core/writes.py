"""A task's writes as LangGraph lists them: (channel, value) pairs. Savers, caches and task events use this form."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.results import write_pairs, write_targets
from graphgen_runtime.engine.names import BRANCH, START, TASKS
from graphgen_runtime.errors import EmptyInputError, InvalidUpdateError
from graphgen_runtime.values.send import Send

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task

Write = tuple[str, Any]


def state_writes(task: Task, keys: Container[str]) -> list[Write]:
    return [write for update in task.updates() for write in update.items() if write[0] in keys]


def all_writes(task: Task) -> list[Write]:
    keys = task.run.program.key_set
    writes = state_writes(task, keys) if task.earlier or not keys.issuperset(task.update) else [*task.update.items()]
    for label in task.next:
        writes.append((BRANCH + label, None))
    for join in task.arrivals:
        writes.append((join.channel, task.node.name))
    for send in task.sends:
        writes.append((TASKS, send))
    return writes


def restore_writes(task: Task, writes: Iterable[Write]) -> None:
    """Give a task the writes that it made in an earlier run. Those to channels that the graph lacks are dropped."""
    program = task.run.program
    pairs: list[Write] = []
    targets: list[Any] = []
    for channel, value in writes:
        if channel in program.key_set:
            pairs.append((channel, value))
        elif channel == TASKS:
            targets += [value] if isinstance(value, Send) else ()
        elif channel in program.joins:
            task.arrivals += (program.joins[channel],)
        elif isinstance(channel, str) and channel.startswith(BRANCH):
            targets.append(channel.removeprefix(BRANCH))
    write_pairs(task, pairs)
    write_targets(task, targets)


def callers_task(run: Run, writes: Iterable[Write]) -> Task:
    """A task that carries writes which come from the caller, not from a node."""
    task = run.new_task(run.nodes[START])
    task.stands_in = True
    restore_writes(task, writes)
    return task


def command_writes(command: Any) -> list[Write]:
    """The `goto` and `update` of a Command that is a run's input."""
    if command.graph == command.PARENT:
        raise InvalidUpdateError("There is no parent graph")
    writes: list[Write] = []
    for target in command.goto if isinstance(command.goto, (list, tuple)) else [command.goto] if command.goto else ():
        if not isinstance(target, (str, Send)):
            raise TypeError(f"In Command.goto, expected Send/str, got {type(target).__name__}")
        writes.append((TASKS, target) if isinstance(target, Send) else (f"{BRANCH}{target}", START))
    writes += command._update_as_tuples() if command.update else ()
    if not writes and command.resume is None:
        raise EmptyInputError("Received empty Command input")
    return writes


def first_command_writes(run: Run, command: Any) -> list[Write]:
    """What a Command writes when it starts a thread. START gets it too, so keys that would count twice are left out."""
    keys = run.program.key_set - (run.program.wiring.input.key_set - run.program.value_keys)
    return [write for write in command_writes(command) if write[0] in keys]


def identify_messages(run: Run, writes: Iterable[Write]) -> None:
    if run.program.delta_keys:
        from graphgen_runtime.channels.delta import give_message_ids

        for key, value in writes:
            if key in run.program.delta_keys:
                give_message_ids(value)


def as_result(writes: Iterable[Write]) -> dict[str, Any]:
    """Writes by key, as task events and snapshots show them. Several to one key are listed under `$writes`."""
    grouped: dict[str, list[Any]] = {}
    for key, value in writes:
        values = grouped.setdefault(key, [])
        if len(values) == 1 and values[0] is None:
            values.clear()
        values.append(value)
    return {key: values[0] if len(values) == 1 else {"$writes": values} for key, values in grouped.items()}
