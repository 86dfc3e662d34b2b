"""`Run`: the state of one invocation, and the planning of its steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.constants import INTERRUPT, MISSING, ROOT, START
from graphgen_runtime.engine.configs import DEFAULT_RECURSION_LIMIT, complete_config, without_task_ids
from graphgen_runtime.engine.context import current_task
from graphgen_runtime.engine.task import Task
from graphgen_runtime.engine.updates import Update, reconcile
from graphgen_runtime.errors import GraphBubbleUp, GraphDrained, GraphInterrupt, GraphRecursionError
from graphgen_runtime.lazy import layer
from graphgen_runtime.values.send import Send

if TYPE_CHECKING:
    from graphgen_runtime.binding.program import Node
    from graphgen_runtime.durable.session import Session
    from graphgen_runtime.engine.barriers import Barriers
    from graphgen_runtime.engine.channel_set import ChannelSet
    from graphgen_runtime.engine.monitor import Monitor
    from graphgen_runtime.engine.stream import Outlets, Stream
    from graphgen_runtime.pregel import CompiledStateGraph

_set_current_task = current_task.set


class Run:
    """What most runs never set defaults on the class, so that starting one costs little."""

    parent: Task | None = None  # the task that called this graph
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
            self.barriers = layer("engine.barriers").Barriers(program)
        if program.channels:
            self.channels = layer("engine.channel_set").ChannelSet(self)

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
        node = self.lone_nodes.get(self.ready)
        if node is None or self.sends or self.due:
            return self._with_inputs(self.waiting()) if self.ready or self.sends or self.due else []
        task = Task()
        task.run = self
        task.node = node
        task.step = step
        task.next = task.sends = task.earlier = ()  # quicker to read from the task than from its class
        task.input = state.copy() if node.reads_whole_state else self.read(task)
        return [task]

    def waiting(self) -> list[Task]:
        """A task for each triggered node, by name, and then for each Send. Nodes' inputs are not read yet."""
        tasks, step, by_label, by_name = [], self.step, self.nodes, self.program.nodes
        for label in sorted({*self.ready, *self.due}):
            if label not in by_label:
                warn("Ignoring a route to %r, which is not a node", label)
                continue
            task = Task()
            task.run = self
            task.node = by_label[label]
            task.step = step
            tasks.append(task)
        for index, send in enumerate(self.sends):
            if not isinstance(send, Send) or send.node not in by_name:
                warn("Ignoring a Send to %r, which is not a node", getattr(send, "node", send))
                continue
            task = Task()
            task.run = self
            task.node = by_name[send.node] if send.timeout is None else by_name[send.node].with_timeout(send.timeout)
            task.step = step
            task.input = send.arg
            task.index = index
            tasks.append(task)
        return tasks

    def new_task(self, node: Node) -> Task:
        task = Task()
        task.run, task.node, task.step = self, node, self.step
        return task

    def _with_inputs(self, tasks: list[Task]) -> list[Task]:
        state = self.state
        models: dict[type, Any] = {}
        for task in tasks:
            if task.index is not None:
                break
            node = task.node
            if node.reads_whole_state:
                task.input = state.copy()
            elif node.model in models:
                import copy

                task.input = copy.copy(models[node.model])  # as in LangGraph, a step validates each model once
            else:
                task.input = self.read(task)
                if node.model:
                    models[node.model] = task.input
        return [task for task in tasks if task.input is not MISSING] if ROOT in self.program.key_set else tasks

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
        written: list[Update] = []
        ready: list[str] = []
        sends: list[Any] = []
        for task in tasks:
            if task.earlier:
                written += task.earlier
            written.append(task.update)
            ready += task.next
            sends += task.sends
        updates = reconcile(self.program, self.state, written)
        self.ready, self.sends = tuple(set(ready)), sends
        self.silent = self.silent and self.output_set.isdisjoint(updates[0])
        return updates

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
        """After a step in which something raised: put each handler after its task, and raise what went unhandled."""
        tasks[:] = [each for task in tasks for each in ((task, task.handler) if task.handler else (task,))]
        errors = [task.error for task in self.troubled if task.error and not task.handler]
        self.troubled.clear()
        for error in sorted(
            errors, key=lambda error: (isinstance(error, GraphBubbleUp), isinstance(error, GraphDrained))
        ):
            if not isinstance(error, GraphInterrupt):
                raise error
        if errors:
            in_order = sorted((task for task in tasks if not task.handler), key=lambda task: task.index is None)
            raise GraphInterrupt(tuple(pause for task in in_order if task.error for pause in task.error.args[0]))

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
        if self.monitor and self.monitor.keeps_values:
            return self.monitor.latest
        return None if self.silent else self.values(self.output_keys)

    def config(self) -> dict[str, Any]:
        if self.known_config is None:
            config = complete_config(self.parent.config() if self.parent else None)
            self.adopt_config(config)
            return config
        return self.known_config

    def adopt_config(self, config: dict[str, Any]) -> None:
        """Take a complete config as this run's, and give it the namespace that the run saves under."""
        configurable = config["configurable"]
        if self.parent:
            namespace = configurable.get("checkpoint_ns", "")
            if self.graph.checkpointer is True:
                namespace = without_task_ids(namespace)
            configurable["checkpoint_ns"] = f"{namespace}|{self.call_number}" if self.call_number else namespace
        elif configurable.get("checkpoint_ns"):
            # This is a subgraph's config, given to the root: `checkpoint_map` says where each level starts.
            configurable.update(checkpoint_ns="", checkpoint_id=None)
        self.known_config = config

    def namespace(self) -> str:
        if self.parent is None and self.known_config is None:
            return ""
        return self.config()["configurable"].get("checkpoint_ns") or ""


def warn(message: str, *values: Any) -> None:
    import logging

    logging.getLogger("graphgen").warning(message, *values)
