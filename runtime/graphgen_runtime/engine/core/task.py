"""`Task`: one call of one node, and its writes.

Generated functions record their writes on it, and ask it for what they inject. The functions below it take the less
common results and answers, and list the writes as savers store them.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Container, Coroutine, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from graphgen_runtime.engine.core.config import build_config, random_id
from graphgen_runtime.engine.core.signatures import is_runnable
from graphgen_runtime.engine.core.updates import reconcile
from graphgen_runtime.engine.names import (
    BRANCH,
    CONF,
    CONFIG_KEY_RUNTIME,
    END,
    MISSING,
    NS_END,
    NS_SEP,
    PREVIOUS,
    PULL,
    PUSH,
    ROOT,
    START,
    TASKS,
    trigger_channel,
)
from graphgen_runtime.errors import EmptyInputError, InvalidUpdateError, ParentCommand
from graphgen_runtime.values.fields import annotated_names, object_as_pairs
from graphgen_runtime.values.send import Send

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import Node
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.shape import Reads
    from graphgen_runtime.engine.core.wiring import Join

# The method of `Task` that supplies an injected parameter, where their names differ.
SUPPLIERS = {"error": "node_error"}
Write = tuple[str, Any]  # a channel and a value
T = TypeVar("T")

SUSPENDED = "Something awaited the event loop during a sync call. Use the async form of the call."
_ONE_ANSWER = frozenset((str, bool, int))


class Task:
    """`Run.new_task` makes these. A step's cost is largely that, so what most tasks never set defaults on the class."""

    __slots__ = ("run", "node", "step", "input", "update", "next", "is_simple", "__dict__")

    run: Run
    node: Node
    step: int
    input: Any

    update: dict[str, Any]  # replaced, never changed
    next: tuple[str, ...]  # the labels that it triggered
    is_simple: bool  # those two are all that it did
    earlier: Sequence[dict[str, Any]] = ()  # the writes before `update`, if one dict cannot hold them all
    sends: Sequence[Any] = ()
    arrivals: tuple[Join, ...] = ()
    returned: dict[str, Any] | None = None  # the keys that the node returned, for routers, unless `update` is just that
    views = 0  # how many of its routers have been given the state, if it has several

    index: int | None = None  # its Send's position, if a Send made it
    failed: Task | None = None  # the task whose error it handles, if it is a handler
    is_callers = False  # it only carries writes that the caller made, so no trigger started it

    error: BaseException | None = None
    handler: Task | None = None
    done = False  # its writes came from a checkpoint or the cache, so it does not run
    is_abandoned = False  # it runs on a thread that nothing waits for any more
    attempt = 1
    first_attempt_time: float | None = None
    clock: Any = None  # the timeout of the attempt that is running

    answers: Sequence[Any] = ()  # to its interrupt() calls, by position
    asked = 0
    children = 0  # how many graphs it has called
    cache_key: Any = None
    known_id: str | None = None
    checkpoint_id: str | None = None
    known_config: dict[str, Any] | None = None
    released_config: dict[str, Any] | None = None  # see `release_config`

    # What generated code calls. docs/wiring.md describes each.

    def write(self, result: Any) -> None:
        if type(result) is dict:
            self.update = result.copy()
        elif result is not None:
            write_result(self, result, None)

    def write_root(self, result: Any) -> None:
        write_result(self, result, (ROOT,))

    def write_input(self) -> None:
        given, keys = self.input, self.run.program.input_keys
        if type(given) is not dict or ROOT in keys:
            write_result(self, given, self.node.reads.keys)
        elif keys.issuperset(given):
            self.update = given.copy()
        else:
            self.update = update = given.copy()
            for key in given:
                if key not in keys:
                    del update[key]
            if self.node.routers:
                self.returned, self.is_simple = given, False

    def trigger(self, *labels: str) -> None:
        """For older output. Adding to `next` directly saves this call."""
        self.next += labels

    def end(self) -> None:
        """An edge to END triggers nothing."""

    def arrive(self, join: Join) -> None:
        self.arrivals += (join,)

    def view(self, reads: Reads | None = None) -> Any:
        """The state as the next router sees it: with this task's writes, and no sibling's."""
        router = self.node.plain_router
        if router is None or not self.is_simple:
            return view_for(self)
        state, update, reducers = self.run.state, self.update, router.reducers
        if router.sees_result:
            view = update | state  # the node's own keys come first, also those that the state lacks
        elif len(view := state | update) != len(state):
            return view_for(self)
        for key in update:
            view[key] = reducers[key](state.get(key, MISSING), update[key]) if key in reducers else update[key]
        return view if router.model is None else router.model(**view)

    def route(
        self,
        answer: Any,
        routes: Mapping[Any, str] | Collection[str] | None = None,
        annotated: bool = False,
        targets: Collection[str] | None = None,
    ) -> None:
        """Trigger what a router's answer stands for. The other arguments were read at load, into `Router.next`."""
        router = self.node.plain_router
        if router is None:
            router = self.node.routers[self.views - 1]
        if type(answer) in _ONE_ANSWER and answer in router.next:
            self.next += router.next[answer]
        else:
            write_choice(self, answer, router.path_map)

    def config(self) -> dict[str, Any]:
        if (config := self.known_config) is None:
            self.known_config = config = build_config(self, self.failed)
        return config

    def runtime(self) -> Any:
        return self.config()[CONF][CONFIG_KEY_RUNTIME]

    def writer(self) -> Callable[[Any], None]:
        return self.runtime().stream_writer

    def store(self) -> Any:
        return self.run.settings.store

    def previous(self) -> Any:
        return self.run.state.get(PREVIOUS)

    def node_error(self) -> Any:
        from graphgen_runtime.values.control import NodeError

        return None if self.failed is None else NodeError(self.failed.node.name, self.failed.error)  # type: ignore[arg-type]

    # What the rest of the runtime asks

    def injected(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: getattr(self, SUPPLIERS.get(name, name))() for name in names}

    def updates(self) -> tuple[dict[str, Any], ...]:
        return (*self.earlier, self.update)

    def state_with_writes(self, keys: frozenset[str]) -> dict[str, Any]:
        """A copy of the state with its own writes to `keys` applied. No other key's reducer is called."""
        run = self.run
        updates = [{key: update[key] for key in update if key in keys} for update in self.updates()]
        state = run.state.copy()
        run.program.fold(state, reconcile(run.program, state, updates) if self.earlier else updates[0])
        if run.channels:
            run.channels.preview(state, updates, keys)
        return state

    def has_writes(self) -> bool:
        return bool(self.update or self.earlier or self.next or self.sends or self.arrivals)

    def add_earlier(self, updates: Iterable[dict[str, Any]]) -> None:
        self.earlier, self.is_simple = [*self.earlier, *updates], False

    def add_sends(self, sends: Iterable[Any]) -> None:
        self.sends, self.is_simple = [*self.sends, *sends], False

    def abandon(self) -> None:
        """Its thread cannot be stopped, but it will call no router."""
        self.is_abandoned, self.is_simple = True, False

    def take_writes_of(self, other: Task) -> None:
        for name in ("update", "next", "earlier", "sends", "arrivals", "returned", "views"):
            setattr(self, name, getattr(other, name))
        self.is_simple = False

    @property
    def stop(self) -> int:
        """With `step`, what a managed value is computed from."""
        return self.run.stop

    def triggers(self) -> tuple[str, ...]:
        if self.is_callers:
            return ()
        return self.node.triggers if self.index is None and self.failed is None else (PUSH,)

    def path(self) -> tuple[Any, ...]:
        if self.failed is not None:
            return (*self.failed.path(), "node_error_handler", False)
        return (PULL, self.node.name) if self.index is None else (PUSH, self.index, False)

    def id(self) -> str:
        """With a saver it is LangGraph's id. Without one, it need only be unique and of the right form."""
        if self.known_id is not None:
            return self.known_id
        if saver := self.run.hooks.saver:
            return saver.name_task(self)
        # The parallel tasks of a subgraph may all be asking for it.
        return vars(self).setdefault("known_id", random_id())

    def scope(self) -> str:
        """Its namespace, without its own id."""
        outer = self.run.namespace() if self.failed is None else self.failed.namespace()
        return f"{outer}{NS_SEP}{self.node.name}" if outer else self.node.name

    def namespace(self) -> str:
        return f"{self.scope()}{NS_END}{self.id()}"


class Crowd(list[Task]):
    """A step of several tasks. A step of one is that task itself."""

    is_simple = False
    update: dict[str, Any]  # it has none of its own: `Run.merge` makes it


Step = Task | Crowd


def tasks_of(step: Step) -> list[Task]:
    return [step] if isinstance(step, Task) else step


def sends_first(tasks: Iterable[Task]) -> list[Task]:
    """Tasks in the order in which LangGraph shows and starts them."""
    return sorted(tasks, key=lambda task: task.index is None)


def finish_inline(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that serves both kinds of run in a sync one, where nothing in it suspends."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value
    coroutine.close()
    raise RuntimeError(SUSPENDED)


# What nodes and routers return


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
    if upward := [command for command in commands if command.graph == command.PARENT]:
        raise ParentCommand(upward[0] if len(upward) == 1 else _as_one(upward))
    write_pairs(task, pairs)
    task.returned, task.is_simple = result if isinstance(result, dict) else {}, False
    targets: list[Any] = [result] if isinstance(result, Send) else []
    for command in commands:
        targets += _gotos(command)
    write_targets(task, [target for target in targets if isinstance(target, (str, Send))])


def _gotos(command: Any) -> Iterable[Any]:
    return [command.goto] if isinstance(command.goto, (str, Send)) else command.goto


def _as_one(commands: list[Any]) -> Any:
    update = [pair for command in commands for pair in command._update_as_tuples()]
    goto = [target for command in commands for target in _gotos(command)]
    return type(commands[0])(graph=commands[0].graph, update=update or None, goto=goto)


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
    state = task.state_with_writes(frozenset(reads.keys))
    view = state.get(ROOT) if reads.is_root else task.run.select(state, reads.keys, task)
    if router.model:
        return router.model(**view)  # type: ignore[arg-type]
    returned = task.update if task.returned is None else task.returned
    return {**returned, **view} if router.shape.extras and returned and isinstance(view, dict) else view


# As savers, caches and task events list them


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
    task = run.new_task(run.program.start)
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
