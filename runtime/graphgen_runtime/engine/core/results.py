"""The slower paths of a task: results that are not a plain dict, and routes that are not one known answer."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import ReturnedRunnable
from graphgen_runtime.engine.core.signatures import is_runnable
from graphgen_runtime.engine.core.updates import reconcile
from graphgen_runtime.engine.names import BRANCH, END, ROOT, START
from graphgen_runtime.errors import InvalidUpdateError, ParentCommand
from graphgen_runtime.values.fields import annotated_names, object_as_pairs
from graphgen_runtime.values.send import Send

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task
    from graphgen_runtime.engine.core.wiring import Schema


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
    if isinstance(result, dict):
        task.returned = result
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
        task.earlier = [*task.earlier, task.update, *({key: value} for key, value in pairs)]
        task.update = {}


def write_targets(task: Task, targets: Sequence[Any]) -> None:
    if sends := [target for target in targets if isinstance(target, Send)]:
        task.sends = [*task.sends, *sends]
    if len(sends) < len(targets):
        names = (target for target in targets if not isinstance(target, Send) and target != END)
        # Nothing can trigger START, so it gets a label that no node has.
        task.next += tuple(BRANCH + START if name == START else format(name) for name in names)


def write_choice(task: Task, choice: Any, path_map: Mapping[Any, str] | None) -> None:
    if type(choice) is list and {*map(type, choice)} == {Send} and END not in [send.node for send in choice]:
        task.sends = [*task.sends, *choice]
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


def view_of(task: Task, schema: Schema) -> Any:
    state = state_with_writes(task, None if schema.is_whole_state else schema.key_set)
    if schema.is_whole_state and len(state) == task.run.size:
        return state
    return state.get(ROOT) if schema.is_root else task.run.select(state, schema.keys, task)


def state_with_writes(task: Task, keys: frozenset[str] | None) -> dict[str, Any]:
    """A copy of the state with the task's own writes to `keys` applied. No other key's reducer is called."""
    run = task.run
    updates: Sequence[dict[str, Any]] = task.updates()
    if keys is not None:
        updates = [{key: update[key] for key in update if key in keys} for update in updates]
    state = run.state.copy()
    for update in reconcile(run.program, state, updates) if task.earlier else updates:
        run.apply(state, update, run.reducers)
    if run.channels and keys is not None:
        run.channels.preview(state, updates, keys)
    return state
