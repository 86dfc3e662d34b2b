"""A task's writes: made from what its node and routers return, shown to its routers, and listed for savers."""

from __future__ import annotations

import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.signatures import is_runnable
from graphgen_runtime.engine.core.updates import reconcile
from graphgen_runtime.engine.names import BRANCH, END, ROOT, START, TASKS, trigger_channel
from graphgen_runtime.errors import EmptyInputError, InvalidUpdateError, ParentCommand
from graphgen_runtime.values.fields import annotated_names, object_as_pairs
from graphgen_runtime.values.send import Send

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task

Write = tuple[str, Any]  # a channel and a value


class ReturnedRunnable(Exception):
    """A node returned a Runnable, whose output is the node's real result. Calling it may need an `await`."""


def is_command(value: Any) -> bool:
    module = sys.modules.get("graphgen_runtime.values.control")
    return isinstance(value, getattr(module, "Command", ()))


def write_result(task: Task, result: Any, keys: Sequence[str] | None) -> None:
    """Record a result's writes to `keys`, by default all the graph's, and then its `goto`s."""
    if task.node.name != START and is_runnable(result):
        raise ReturnedRunnable(result)
    several = isinstance(result, (list, tuple)) and any(map(is_command, result))
    parts = result if several else (result,)
    commands = [part for part in parts if is_command(part)]
    pairs = [pair for part in parts for pair in _pairs(part, keys or task.run.program.keys)]
    for command in commands:
        if command.graph == command.PARENT:
            raise ParentCommand(command)
    write_pairs(task, pairs)
    task.returned, task.is_simple = result if isinstance(result, dict) else {}, False
    targets: list[Any] = [result] if isinstance(result, Send) else []
    for command in commands:
        targets += [command.goto] if isinstance(command.goto, (str, Send)) else command.goto
    write_targets(task, [target for target in targets if isinstance(target, (str, Send))])


def _pairs(result: Any, keys: Sequence[str]) -> Iterable[tuple[str, Any]]:
    if result is None:
        return ()
    if is_command(result):
        if result.graph == result.PARENT:
            return ()
        return [pair for pair in result._update_as_tuples() if pair[0] in keys]
    _refuse_langgraph_value(result)
    if len(keys) == 1 and keys[0] == ROOT:
        return [(ROOT, result)]
    if isinstance(result, dict):
        return [pair for pair in result.items() if pair[0] in keys]
    if isinstance(result, Send):
        return ()
    if annotated_names(type(result)):
        return object_as_pairs(result, keys)
    raise InvalidUpdateError(f"Expected dict, got {result}\nError code: INVALID_GRAPH_NODE_RETURN_VALUE")


def _refuse_langgraph_value(value: Any) -> None:
    """LangGraph's own Command and Send are other classes than ours, and would pass for ordinary values."""
    kind = type(value)
    if kind.__module__ == "langgraph.types" and kind.__name__ in ("Command", "Send") and kind is not Send:
        raise TypeError(
            f"This {kind.__name__} comes from the langgraph distribution. Import it from graphgen, "
            "or call graphgen.compat.install() before anything imports langgraph."
        )


def write_pairs(task: Task, pairs: Sequence[tuple[str, Any]]) -> None:
    update = dict(pairs)
    if len(update) == len(pairs) and not task.update:
        task.update = update
    else:
        task.add_earlier((task.update, *({key: value} for key, value in pairs)))
        task.update = {}


def write_targets(task: Task, targets: Sequence[Any]) -> None:
    if sends := [target for target in targets if isinstance(target, Send)]:
        task.add_sends(sends)
    if len(sends) < len(targets):
        names = (target for target in targets if not isinstance(target, Send) and target != END)
        # Nothing can trigger START, so it gets a label that no node has.
        task.next += tuple(trigger_channel(START) if name == START else format(name) for name in names)


def write_choice(task: Task, choice: Any, path_map: Mapping[Any, str] | None) -> None:
    if type(choice) is list and {*map(type, choice)} == {Send} and END not in [send.node for send in choice]:
        task.add_sends(choice)
        return
    targets = []
    for answer in choice if isinstance(choice, (list, tuple)) else (choice,):
        if isinstance(answer, Send):
            if answer.node == END:
                raise InvalidUpdateError("Cannot send a packet to the END node")
        else:
            _refuse_langgraph_value(answer)
            if is_runnable(answer):
                raise TypeError(
                    f"A router of {task.node.name!r} returned a Runnable. Invoke it, and return its answer."
                )
            answer = answer if path_map is None else path_map[answer]
            if answer is None or answer == START:
                raise ValueError(
                    f"Branch did not return a valid destination: a router of {task.node.name!r} chose {answer}"
                )
        targets.append(answer)
    write_targets(task, targets)


# What routers see


class Abandoned(BaseException):
    """Keeps a task that nothing waits for from calling its routers."""


def view_for(task: Task) -> Any:
    if task.is_abandoned:
        raise Abandoned
    router = task.node.routers[task.views]
    task.views += 1
    reads = router.shape.reads
    state = state_with_writes(task, frozenset(reads.keys))
    view = state.get(ROOT) if reads.is_root else task.run.select(state, reads.keys, task)
    if router.model:
        return router.model(**view)  # type: ignore[arg-type]
    returned = task.update if task.returned is None else task.returned
    return {**returned, **view} if router.shape.extras and returned and isinstance(view, dict) else view


def state_with_writes(task: Task, keys: frozenset[str]) -> dict[str, Any]:
    """A copy of the state with the task's own writes to `keys` applied. No other key's reducer is called."""
    run = task.run
    updates = [{key: update[key] for key in update if key in keys} for update in task.updates()]
    state = run.state.copy()
    run.program.fold(state, reconcile(run.program, state, updates) if task.earlier else updates[0])
    if run.channels:
        run.channels.preview(state, updates, keys)
    return state


# As savers, caches and task events list them


def state_writes(task: Task, keys: Container[str]) -> list[Write]:
    return [write for update in task.updates() for write in update.items() if write[0] in keys]


def all_writes(task: Task) -> list[Write]:
    keys = task.run.program.key_set
    writes = state_writes(task, keys) if task.earlier or not keys.issuperset(task.update) else [*task.update.items()]
    for label in task.next:
        writes.append((trigger_channel(label), None))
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
    task = run.new_task(run.program.nodes[START])
    task.is_callers = True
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
        writes.append((TASKS, target) if isinstance(target, Send) else (trigger_channel(format(target)), START))
    writes += command._update_as_tuples() if command.update else ()
    if not writes and command.resume is None:
        raise EmptyInputError("Received empty Command input")
    return writes


def first_command_writes(run: Run, command: Any) -> list[Write]:
    """What a Command writes when it starts a thread. START gets it too, so keys that would count twice are left out."""
    keys = run.program.key_set - (run.program.input_keys - run.program.value_keys)
    return [write for write in command_writes(command) if write[0] in keys]


def identify_messages(run: Run, writes: Iterable[Write]) -> None:
    for key, value in writes if run.program.delta_keys else ():
        if key in run.program.delta_keys:
            run.program.channels[key].give_message_ids(value)


def as_result(writes: Iterable[Write]) -> dict[str, Any]:
    """Writes by key, as task events and snapshots show them. Several to one key are listed under `$writes`."""
    grouped: dict[str, list[Any]] = {}
    for key, value in writes:
        values = grouped.setdefault(key, [])
        if len(values) == 1 and values[0] is None:
            values.clear()
        values.append(value)
    return {key: values[0] if len(values) == 1 else {"$writes": values} for key, values in grouped.items()}
