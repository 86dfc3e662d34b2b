"""`Run`: one call of a graph. The generated loop asks it for each step's tasks, and then for their updates."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.barriers import Barriers, Channels
from graphgen_runtime.engine.core.config import Config, complete_config, placed
from graphgen_runtime.engine.core.hooks import NO_HOOKS, Hooks
from graphgen_runtime.engine.core.task import Crowd, Step, Task, tasks_of
from graphgen_runtime.engine.core.updates import Update, reconcile
from graphgen_runtime.engine.names import CONF, DEFAULT_RECURSION_LIMIT, INTERRUPT, MISSING, ROOT, START
from graphgen_runtime.errors import GraphRecursionError

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.hooks import Calls
    from graphgen_runtime.engine.core.program import Node, Program
    from graphgen_runtime.engine.core.stream import Outlets
    from graphgen_runtime.engine.core.wiring import Join

_NO_UPDATE: Update = {}


class Settings:
    """What a run was given, or took from the task that called it. None of it changes once the first step is planned."""

    output_keys: str | list[str]
    output_set: frozenset[str]
    controls: list[Any]  # holds the RunControl once there is one; shared with parent and children

    parent: Task | None = None  # the task that called this graph
    depth = 0  # how many graphs are above it
    call_number = 0  # how many graphs that task had called before
    loop: Any = None  # the event loop of an async run
    is_unconfigured = False  # nobody up the chain gave a config, so none is built until a node asks
    recursion_limit = DEFAULT_RECURSION_LIMIT
    max_concurrency: int | None = None
    step_timeout: float | None = None
    context: Any = None
    store: Any = None
    cache: Any = None

    checkpointer: Any = None  # what the graph was compiled with, which may be True or False
    saver: Any = None  # the one that its children inherit, even if it saves nothing itself
    durability: str | None = None
    answer_map: dict[str, Any] | None = None  # answers by interrupt id
    replay: Any = None  # where subgraphs start from, if the root has gone back in time

    child_outlets: Outlets | None = None  # where the chunks of the graphs below it go, by mode
    custom_outlet: Callable[[Any], None] | None = None


class Run:
    """What every run reads has a slot. The rest defaults on the class, where it costs nothing until it is read."""

    __slots__ = (
        *("program", "settings", "hooks", "live", "input", "state", "size", "is_silent", "latest", "interrupts"),
        *("step", "stop", "ready", "due", "sends", "tasks", "has_raised", "calls", "channels", "__dict__"),
    )

    barriers: Barriers | None = None
    is_resuming = False  # during the first step of a resumed run: children resume too
    ends_step = True  # false while writes from outside the loop apply, and what was waiting still waits

    known_config: Config | None = None
    caller: Any = None  # the asyncio task that waits for the step

    def __init__(self, program: Program, input: Any = None, loop: Any = None) -> None:
        self.program = program
        self.settings = settings = Settings()
        settings.output_keys = program.output_channels
        settings.output_set = program.output_set
        settings.controls = []
        settings.loop = loop
        self.hooks: Hooks = NO_HOOKS
        self.live = program.sync_live if loop is None else program.async_live

        self.input = input
        self.state: dict[str, Any] = {}
        for key, make in program.initial:
            self.state[key] = make()
        self.size = len(self.state)  # when the keys were last put in order
        self.is_silent = True  # no output key has been written
        self.latest: Any = MISSING  # the last `values` chunk, if the hooks keep them
        self.interrupts: Sequence[Any] = ()

        self.step = -1
        self.stop = DEFAULT_RECURSION_LIMIT  # the last step that may run
        self.ready: tuple[str, ...] = ()  # the labels that edges, routers and gotos triggered
        self.due: tuple[str, ...] = ()  # those that a full join or the end of a deferral triggered
        self.sends: Sequence[Any] = ()
        self.tasks: Sequence[Task] = ()  # of the step that is under way, once something needs them as a list
        self.has_raised = False  # one of those ended in an exception
        self.calls: Calls | None = None  # those that they made of `@task` functions
        if program.has_barriers:
            self.barriers = Barriers(program)
        self.channels: Channels | None = Channels(self) if program.channels else None

    # What generated code calls. docs/wiring.md describes each.

    def plan(self) -> Iterator[Step]:
        """Each step with its inputs. A crowd is in the order in which its writes will be applied."""
        state, lone_nodes, always_merges = self.state, self.program.lone_nodes, self.program.always_merges
        node = None if self.sends or self.due else lone_nodes.get(self.ready)
        # Once these are set, a simple step that adds no key to the state leaves only the next node to find.
        routine_size, has_every_key = -1, False
        for number in range(self.step + 1, self.stop + 1):
            self.step = number
            if node is None:
                self.tasks = tasks = self._plan_any() if self.ready or self.due or self.sends else ()
                if not tasks:
                    return
                step: Any = Crowd(tasks) if len(tasks) > 1 else tasks[0]
                step.is_simple = False
                yield step
            else:  # `new_task`, written out: the call would be a twentieth of the step
                step = Task()
                step.run = self
                step.node = node
                step.step = number
                step.update = _NO_UPDATE
                step.next = ()
                step.is_simple = True
                step.input = state.copy() if node.reads_plain_state else self.read(step)
                yield step
                if step.is_simple and (has_every_key or len(state) == routine_size):
                    self.ready = step.next
                    node = lone_nodes.get(step.next)
                    continue
            if step.is_simple and not always_merges:
                self.ready = step.next
                if self.is_silent:
                    self.is_silent = self.settings.output_set.isdisjoint(step.update)
            node = None if self.sends or self.due else lone_nodes.get(self.ready)
            if len(state) != self.size:
                self.restore_order()
            if self.hooks.watches_steps:
                self.hooks.end_step(self)
            elif not (always_merges or self.is_silent):
                routine_size, has_every_key = self.size, self.size == len(self.program.keys)
            self.tasks = ()
        self.step += 1
        raise GraphRecursionError(
            f"Recursion limit of {self.settings.recursion_limit} reached without hitting a stop condition. "
            "If the graph needs more steps, raise `recursion_limit` in the config."
        )

    def merge(self, step: Step) -> Update:
        """Take a step's triggers, arrivals and Sends, and return its writes as one update."""
        self.tasks = tasks = self.tasks or tasks_of(step)
        return self._merge(tasks)

    def completed_joins(self) -> Collection[Join]:
        return self.barriers.completed.values() if self.barriers else ()

    def trigger(self, label: str, *, when: Join) -> None:
        if self.barriers and when.channel in self.barriers.completed:
            self.barriers.open_for(self, when.channel, label)

    def defer(self, labels: Collection[str]) -> None:
        assert self.barriers
        self.barriers.defer(self, labels)

    def update_channels(self, keys: Iterable[str]) -> None:
        assert self.channels
        self.channels.update(self, self.tasks, keys)

    # Planning

    def runs_apart(self) -> bool:
        """Whether even a lone task leaves the caller's thread, which has to stay free."""
        outbox = self.hooks.outbox
        return bool(self.settings.step_timeout or self.program.is_eager or outbox and outbox.is_live)

    def new_task(self, node: Node, input: Any = None) -> Task:
        task = Task()
        task.run = self
        task.node = node
        task.step = self.step
        task.input = input
        task.update = _NO_UPDATE
        task.next = ()
        task.is_simple = True
        return task

    def waiting(self) -> list[Task]:
        """A task for each triggered node, by name, and then for each Send. Only a plain state is read yet."""
        tasks, state, new_task = [], self.state, self.new_task
        by_label, by_name = self.program.by_label, self.program.nodes
        for label in _in_order(self.ready + self.due):
            if node := by_label.get(label):
                tasks.append(new_task(node, state.copy() if node.reads_plain_state else MISSING))
            else:
                _warn("Ignoring a route to %r, which is not a node", label)
        for index, send in enumerate(self.sends):
            try:
                node = by_name[send.node]
            except (KeyError, AttributeError):
                _warn("Ignoring a Send to %r, which is not a node", getattr(send, "node", send))
                continue
            task = new_task(node if send.timeout is None else node.with_timeout(send.timeout), send.arg)
            task.index = index
            tasks.append(task)
        return tasks

    def _plan_any(self) -> list[Task]:
        tasks = self.waiting()
        if self.program.all_read_plain_state and START not in self.ready:
            return tasks
        models: dict[type, Any] = {}
        for task in tasks:
            if task.index is not None:
                break
            if task.node.model in models:
                import copy

                task.input = copy.copy(models[task.node.model])  # as in LangGraph, a step validates each model once
            elif task.input is MISSING:
                task.input = self.read(task)
                if task.node.model:
                    models[task.node.model] = task.input
        return [task for task in tasks if task.input is not MISSING] if ROOT in self.program.key_set else tasks

    def has_input_for(self, node: Node) -> bool:
        return node.label == START or not node.reads.is_root or ROOT in self.state

    def read(self, task: Task) -> Any:
        """A node's input. MISSING if it reads the one bare value, and there is none yet."""
        node = task.node
        if node.label == START:
            return self.input
        if node.model and node.reads_every_key:
            values = self.state
        elif node.reads.is_root:
            return self.state.get(ROOT, MISSING)
        else:
            values = self.select(self.state, node.reads.keys, task)
        try:
            return node.model(**values) if node.model else values
        except Exception as error:
            error.add_note(f"Before task with name '{node.name}' and path '{task.path()}'")
            raise

    def select(self, state: dict[str, Any], keys: Iterable[str], task: Task | None = None) -> dict[str, Any]:
        values = {key: state[key] for key in keys if key in state}
        if task is not None and self.program.managed:
            values |= {key: self.program.managed[key].get(task) for key in keys if key in self.program.managed}
        return values

    # Applying

    def _merge(self, tasks: Sequence[Task]) -> Update:
        if len(tasks) == 1 and not (task := tasks[0]).earlier:
            self.ready, self.sends, update = task.next, task.sends, task.update
        else:
            written: list[Update] = []
            ready: list[str] = []
            sends: list[Any] = []
            for task in tasks:
                if not task.is_simple:
                    written += task.earlier
                    sends += task.sends
                written.append(task.update)
                ready += task.next
            update = reconcile(self.program, self.state, written)
            self.ready, self.sends = tuple(set(ready)), sends
        if self.is_silent:
            self.is_silent = self.settings.output_set.isdisjoint(update)
        if self.barriers:
            self.barriers.note(self, tasks)
        return update

    def restore_order(self) -> None:
        """Nodes see the keys in the order of their declaration, not of their first write."""
        state = self.state
        self.size = len(state)
        if self.size > 1 and (blank := _blank_in_order(tuple(state), self.program.keys)):
            ordered = blank | state
            state.clear()
            state |= ordered

    def commit(self, tasks: Sequence[Task], ends_step: bool = True) -> None:
        """Have the generated loop apply writes that no step of this run made: a caller's, or those that were saved."""
        ready, sends, under_way = self.ready, self.sends, self.tasks
        self.tasks, self.ends_step = tasks, ends_step
        try:
            for _ in self.program.wiring.supersteps(_OneStep(self), self.live):  # type: ignore[arg-type]
                pass
        finally:
            self.tasks, self.ends_step = under_way, True
        if not ends_step:
            self.ready, self.sends = (*ready, *self.ready), self.sends or sends
        self.restore_order()

    # Results

    def values(self, keys: str | Sequence[str]) -> Any:
        state = self.state
        if keys is self.program.stream_channels and len(state) == self.size and type(keys) is list:
            return state.copy()
        return state.get(keys) if isinstance(keys, str) else self.select(state, keys)

    def result(self) -> Any:
        """What `invoke` returns: the last chunk that a `values` stream would have given."""
        if self.interrupts:
            latest = self.values(self.settings.output_keys) if self.latest is MISSING else self.latest
            return {**(latest if isinstance(latest, dict) else {}), INTERRUPT: self.interrupts}
        if self.latest is not MISSING:
            return self.latest
        return None if self.is_silent else self.values(self.settings.output_keys)

    def config(self) -> Config:
        if self.known_config is None:
            parent = self.settings.parent
            self.known_config = placed(complete_config(parent.config() if parent else None), self.settings)
        return self.known_config

    def namespace(self) -> str:
        if self.settings.parent is None and self.known_config is None:
            return ""
        return self.config()[CONF].get("checkpoint_ns") or ""


class _OneStep:
    """Stands for a run while the generated loop takes one step whose tasks have already written."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def plan(self) -> Iterable[Step]:
        return (Crowd(),)

    def merge(self, step: Step) -> Update:
        return self.run._merge(self.run.tasks)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.run, name)


@lru_cache(maxsize=256)
def _in_order(labels: tuple[str, ...]) -> list[str]:
    return sorted(set(labels))


@lru_cache(maxsize=64)
def _blank_in_order(keys: tuple[str, ...], declared: tuple[str, ...]) -> dict[str, None] | None:
    """A state with these keys in their declared order. None if that is their order."""
    blank = dict.fromkeys(filter(set(keys).__contains__, declared))
    return None if tuple(blank) == keys else blank


def _warn(message: str, *values: Any) -> None:
    from graphgen_runtime.engine.logs import WARNING, log

    log("langgraph", WARNING, message, *values)
