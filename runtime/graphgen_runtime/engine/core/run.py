"""`Run`: the state of one invocation, and the planning of its steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.context import current_task
from graphgen_runtime.engine.core.task import Task
from graphgen_runtime.engine.core.updates import Update
from graphgen_runtime.engine.lazy import layer
from graphgen_runtime.engine.names import DEFAULT_RECURSION_LIMIT, INTERRUPT, MISSING, ROOT, START
from graphgen_runtime.errors import GraphDrained, GraphInterrupt, GraphRecursionError

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.barriers import Barriers
    from graphgen_runtime.engine.core.channel_set import ChannelSet
    from graphgen_runtime.engine.core.monitor import Monitor
    from graphgen_runtime.engine.core.program import Node
    from graphgen_runtime.engine.core.stream import Outlets, Stream
    from graphgen_runtime.engine.durable.session import Session
    from graphgen_runtime.pregel import CompiledStateGraph

_set_current_task = current_task.set


class Run:
    """What most runs never set defaults on the class, so that starting one costs little."""

    # With all of them in its dict, a run would have more attributes than CPython's quick layout holds.
    __slots__ = (
        *"graph program apply reducers nodes lone_nodes live state size output_keys output_set silent".split(),
        *"step stop ready due sends troubled controls monitor tracer enter is_watched __dict__ __weakref__".split(),
    )

    parent: Task | None = None  # the task that called this graph
    depth = 0  # how many graphs are above it
    call_number = 0  # how many graphs that task had called before
    loop: Any = None  # the event loop of an async run
    known_config: dict[str, Any] | None = None
    task_base: dict[str, Any] | None = None  # the part of the config that all its tasks share
    unconfigured = False  # nobody up the chain gave a config, so none is built until a node asks
    recursion_limit = DEFAULT_RECURSION_LIMIT
    max_concurrency: int | None = None
    context: Any = None
    store: Any = None
    cache: Any = None

    stream: Stream | None = None
    outlets: Outlets | None = None  # where its chunks go, by mode
    child_outlets: Outlets | None = None
    custom_outlet: Callable[[Any], None] | None = None
    callbacks_for: Callable[[Task], Any] | None = None  # makes the `callbacks` of a task's config

    session: Session | None = None
    saver: Any = None  # the one that its children inherit, even if it saves nothing itself
    durability: str | None = None
    resuming = False  # true during the first step of a resumed run: children resume too
    answer_map: dict[str, Any] | None = None
    replay: Any = None

    barriers: Barriers | None = None
    channels: ChannelSet | None = None
    input: Any = None
    interrupts: Sequence[Any] = ()
    latest: Any = MISSING  # the last `values` chunk, if the monitor keeps them

    def __init__(self, graph: CompiledStateGraph, is_async: bool) -> None:
        self.graph = graph
        self.program = program = graph.program
        self.apply = program.wiring.apply
        self.reducers = program.reducers
        self.nodes, self.lone_nodes = program.by_label, program.lone_nodes
        self.live = program.live(is_async)
        self.state: dict[str, Any] = {}
        for key, make in program.initial:
            self.state[key] = make()
        self.size = len(self.state)
        self.output_keys: str | list[str] = program.output_channels
        self.output_set = program.output_set
        self.silent = True  # no output key has been written

        self.step = -1
        self.stop = DEFAULT_RECURSION_LIMIT
        self.ready: tuple[str, ...] = ()  # the labels that edges, routers and gotos triggered
        self.due: Sequence[str] = ()  # the labels that a full join or the end of a deferral triggered
        self.sends: Sequence[Any] = ()
        self.troubled: list[Task] = []  # this step's tasks that raised
        self.controls: list[Any] = []  # holds the RunControl once there is one; shared with parent and children
        self.monitor: Monitor | None = None
        self.tracer: Any = None
        self.enter: Callable[[Task], Any] = _set_current_task  # makes a task the current one in its context
        self.is_watched = False  # whether the monitor has to see each step once its writes are applied
        if program.has_barriers:
            self.barriers = layer("engine.core.barriers").Barriers(program)
        if program.channels:
            self.channels = layer("engine.core.channel_set").ChannelSet(self)

    def plan(self) -> list[Task]:
        """The next step's tasks with their inputs, in the order in which their writes will be applied."""
        self.step = step = self.step + 1
        state = self.state
        if step > self.stop:
            raise GraphRecursionError(
                f"Recursion limit of {self.recursion_limit} reached without hitting a stop condition. "
                "If the graph needs more steps, raise `recursion_limit` in the config."
            )
        if len(state) != self.size:
            self.restore_order()
        labels = (*self.ready, *self.due) if self.due else self.ready
        node = self.lone_nodes.get(labels)
        if node is None or self.sends:
            return layer("engine.core.crowds").plan(self) if labels or self.sends else []
        task = Task()
        task.run = self
        task.node = node
        task.step = step
        task.next = task.sends = task.earlier = ()  # quicker to read from the task than from its class
        task.input = state.copy() if node.reads_whole_state else self.read(task)
        return [task]

    def advance(self, task: Task) -> Task | None:
        """The short way round the loop, for a lone task that triggered one node.

        It applies the task's update, and returns the next step's task. In any other case it does nothing.
        """
        node = self.program.successors.get(task.next)
        step = self.step
        if node is None or task.sends or task.earlier or task.arrivals or self.due or step >= self.stop:
            return None
        if self.controls and self.controls[0].drain_requested:
            return None
        state = self.state
        self.apply(state, task.update, self.reducers)
        if self.silent:
            self.silent = self.output_set.isdisjoint(task.update)
        if len(state) != self.size:
            self.restore_order()
        if self.is_watched:
            self.sends = ()
            self.monitor.applied()  # type: ignore[union-attr]
        task = Task()
        task.run = self
        task.node = node
        task.step = self.step = step + 1
        task.next = task.sends = task.earlier = task.arrivals = ()
        task.input = state.copy() if node.reads_whole_state else self.read(task)
        return task

    def waiting(self) -> list[Task]:
        return layer("engine.core.crowds").waiting(self)

    def new_task(self, node: Node) -> Task:
        task = Task()
        task.run, task.node, task.step = self, node, self.step
        return task

    def has_input_for(self, node: Node) -> bool:
        return node.name == START or not node.schema.is_root or ROOT in self.state

    def read(self, task: Task) -> Any:
        """A node's input. MISSING if it reads the one bare value, and there is none yet."""
        node, schema = task.node, task.node.schema
        if node.name == START:
            return self.input
        if schema.is_root:
            return self.state.get(ROOT, MISSING)
        values = self.state if schema.is_whole_state and node.model else self.select(self.state, schema.keys, task)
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

    def restore_order(self) -> None:
        """Nodes see the keys in the order of their declaration, not of their first write."""
        state = self.state
        self.size = size = len(state)
        if size > 1 and tuple(state) != self.program.keys[:size]:
            ordered = self.select(state, self.program.keys)
            state.clear()
            state.update(ordered)

    def collect(self, tasks: list[Task]) -> Sequence[Update]:
        """Take the step's triggers and Sends, and return its updates in the order in which to apply them."""
        task = tasks[0]
        if task is tasks[-1] and not task.earlier:
            self.ready = task.next
            self.sends = task.sends
            if self.silent:
                self.silent = self.output_set.isdisjoint(task.update)
            return (task.update,)
        return layer("engine.core.crowds").collect(self, tasks)

    def settle_barriers(self, tasks: list[Task], ends_step: bool = True) -> None:
        assert self.barriers
        self.barriers.settle(self, tasks, ends_step)

    def settle_channels(self, tasks: list[Task], ends_step: bool = True) -> None:
        assert self.channels
        self.channels.settle(self, tasks, ends_step)

    def commit(self, tasks: list[Task], ends_step: bool = True) -> None:
        """Apply writes from outside the loop. Unless they end a step, what was waiting still waits."""
        ready, sends = self.ready, self.sends
        for update in self.collect(tasks):
            self.apply(self.state, update, self.reducers)
        if self.barriers:
            self.settle_barriers(tasks, ends_step)
        if self.channels:
            self.settle_channels(tasks, ends_step)
        if not ends_step:
            self.ready, self.sends = (*ready, *self.ready), self.sends or sends
        self.restore_order()

    def resolve(self, tasks: list[Task]) -> None:
        layer("engine.core.recovery").resolve(self, tasks)

    def check_drain(self) -> None:
        if self.controls[0].drain_requested:
            raise GraphDrained(self.controls[0].drain_reason or "shutdown")

    def pause(self, tasks: list[Task], signal: GraphInterrupt) -> None:
        """End a root run that was interrupted. Its output shows the writes made so far, though no step holds them."""
        self.interrupts = list(signal.args[0])
        if any(task.update or task.earlier for task in tasks):
            self.commit(tasks)

    def values(self, keys: str | Sequence[str]) -> Any:
        state = self.state
        if isinstance(keys, str):
            return state.get(keys)
        if keys is self.program.stream_channels and len(state) == self.size:
            return state.copy()
        return self.select(state, keys)

    def result(self) -> Any:
        """What `invoke` returns: the last chunk that a `values` stream would have given."""
        if self.interrupts:
            latest = self.values(self.output_keys)
            return {**(latest if isinstance(latest, dict) else {}), INTERRUPT: self.interrupts}
        if self.latest is not MISSING:
            return self.latest
        return None if self.silent else self.values(self.output_keys)

    def config(self) -> dict[str, Any]:
        return self.known_config or layer("engine.core.configuring").inherit_config(self)

    def namespace(self) -> str:
        if self.parent is None and self.known_config is None:
            return ""
        return self.config()["configurable"].get("checkpoint_ns") or ""
