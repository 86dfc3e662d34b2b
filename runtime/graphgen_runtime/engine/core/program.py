"""`Program`: a wiring with one builder's live values bound to it. `compile()` makes it, and every run shares it."""

from __future__ import annotations

import itertools
import operator
import sys
from _weakrefset import WeakSet  # `weakref` has it too, and takes longer to import
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import attempt_inline, awaitable_form, step_through
from graphgen_runtime.engine.core.schemas import initial_factory
from graphgen_runtime.engine.core.shape import CHANNEL, MANAGED, REDUCER, VALUE, Reads, RouterShape, router_key
from graphgen_runtime.engine.core.specs import NodeSpec, RouterSpec, text
from graphgen_runtime.engine.core.updates import Update, guard_reducer
from graphgen_runtime.engine.core.wiring import Join, Live, Wiring
from graphgen_runtime.engine.names import END, MISSING, ROOT, START, TASKS, by_triggers, node_triggers

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.bind import Collector

_CO_COROUTINE = 0x80
_serials = itertools.count()
PROGRAMS: WeakSet[Program] = WeakSet()  # for a change to a callable to reach every graph that has it


def _interned(label: str) -> str:
    """As the wiring's literals are, so that finding the next node compares no text."""
    return sys.intern(text(label))


def _next_by_answer(routes: Iterable[tuple[Any, str]]) -> dict[Any, tuple[str, ...]]:
    """What a router's answer adds to `Task.next`."""
    return {answer: () if label == END else (_interned(label),) for answer, label in routes}


class Router:
    """One router, as a run needs it."""

    def __init__(self, program: Program, key: str, shape: RouterShape, spec: RouterSpec, schema: Any) -> None:
        self.shape = shape
        self.spec = spec
        self.live_name = program.wiring.call_names.get(key, key)
        self.model = schema if shape.reads.model and not shape.reads.is_root else None
        self.reads_every_key = program.is_every_key(shape.reads)
        self.reducers = program.reducers
        self.sees_result = shape.extras and self.model is None
        self.path_map: dict[Any, str] | None = None  # from answers to labels
        if shape.targets is not None:
            self.path_map = {answer: format(end) for answer, end in shape.routes or (spec.ends or {}).items()}
        self.next = program.next if self.path_map is None else _next_by_answer(self.path_map.items())


class Node:
    """One node, as a run needs it: its generated function, its edges, and its options."""

    traced_steps: Any = None  # how a tracer runs it, worked out on first use

    def __init__(self, program: Program, options: NodeSpec, reads: Reads, position: int) -> None:
        self.options = options
        self.name = options.name  # may be a member of a string enum
        self.key = text(self.name)
        self.label = _interned(format(self.name))
        self.position = position  # in the order in which the nodes were added
        self.function = program.wiring.functions[self.key]
        self.awaits = bool(self.function.__code__.co_flags & _CO_COROUTINE)
        self.live_name = program.wiring.call_names.get(self.key, self.key)
        self.runs_user_code = self.key != START
        self.reads = reads
        self.model = options.input_schema if reads.model and not reads.is_root else None
        self.reads_every_key = self.runs_user_code and program.is_every_key(reads)
        self.reads_plain_state = self.reads_every_key and self.model is None
        self.routers: tuple[Router, ...] = ()
        self.plain_router: Router | None = None  # its only one, if that reads every key
        self.handler: Node | None = None
        self.triggers = node_triggers(self.label)
        self.set_timeout(options.timeout)

    @cached_property
    def cause(self) -> str:
        """What the id of a task that its triggers started is made from."""
        return by_triggers(self.triggers)

    def set_timeout(self, timeout: Any) -> None:
        self.timeout = timeout
        # What a sync driver calls for a first attempt. Where it can be, that is the generated function itself.
        self.call_inline = attempt_inline if timeout else step_through if self.awaits else self.function
        self.awaits_directly = self.awaits and not timeout
        self.needs_thread = not (self.awaits or timeout or self.key == START)  # in an async run

    def with_timeout(self, timeout: Any) -> Node:
        changed = object.__new__(Node)
        vars(changed).update(vars(self))
        changed.set_timeout(timeout)
        return changed


class Program:
    policies: dict[str, Any] = {}  # those that were set on the compiled graph; replaced, never changed
    is_eager = False  # its nodes never run on the caller's thread, and their chunks come at once

    def __init__(self, wiring: Wiring, builder: Collector, specs: dict[str, NodeSpec]) -> None:
        self.wiring = wiring
        self.shape = wiring.shape()
        self.serial = next(_serials)
        self.state_schema, self.input_schema = builder.state_schema, builder.input_schema
        self.output_schema, self.schemas = builder.output_schema, tuple(builder.schemas)
        self._bind_keys(builder)
        self._bind_nodes(specs)
        self._bind_routers(builder)
        self.children: dict[str, Any] | None = None  # the subgraph of each node, found on first use
        self.allowlist: Any = None  # the types that strict msgpack may load, or False if it is off; found on first use
        self.fingerprints: dict[str, bytes] = {}  # of cached nodes, made on first use
        PROGRAMS.add(self)

    def _bind_keys(self, builder: Collector) -> None:
        self.fields = fields = dict(builder.fields)

        def live(kind: str) -> dict[str, Any]:
            return {key: field.live for key, field in fields.items() if field.kind == kind}

        self.value_keys = frozenset(live(VALUE))
        self.managed, self.channels = live(MANAGED), live(CHANNEL)
        self.reducers = {key: guard_reducer(reducer) for key, reducer in live(REDUCER).items()}
        self.adding_keys = frozenset(key for key, reducer in live(REDUCER).items() if reducer is operator.add)
        factories = ((key, initial_factory(fields[key].annotation)) for key in self.reducers)
        self.initial = [(key, factory) for key, factory in factories if factory]
        self.keys = tuple(key for key in fields if key not in self.managed)  # in the order of their declaration
        self.key_set = self.stream_set = frozenset(self.keys)
        self.input_keys = frozenset(self.shape.input.keys)
        self.plain_keys = self.key_set.difference(self.channels)
        self.delta_keys = frozenset(key for key, spec in self.channels.items() if getattr(spec, "is_delta", False))
        self.untracked_keys = frozenset(
            key for key, spec in self.channels.items() if getattr(spec, "is_untracked", False)
        )
        output = [key for key in self.shape.output.keys if key not in self.managed]
        self.stream_channels = ROOT if self.keys == (ROOT,) else list(self.keys)
        self.output_channels = (
            self.stream_channels if tuple(output) == self.keys else ROOT if output == [ROOT] else output
        )
        self.output_set = frozenset(output)

    def is_every_key(self, reads: Reads) -> bool:
        """Whether reading these keys is a plain copy of the state."""
        return reads.keys == self.keys and not (reads.is_root or self.channels)

    def _bind_nodes(self, specs: dict[str, NodeSpec]) -> None:
        reads = {node.name: node.reads for node in self.shape.nodes} | {START: self.shape.input}
        # Each node has its own copy of its options, since the builder may change them and compile again.
        options = (NodeSpec.of_start(), *(spec.copy() for spec in specs.values()))
        self.nodes = {spec.name: Node(self, spec, reads[spec.name], at) for at, spec in enumerate(options)}
        self.start = self.nodes[START]
        self.by_label = {node.label: node for node in self.nodes.values()}
        # By the `ready` labels of a step that has only that node. One that reads the bare value may have no input.
        self.lone_nodes: dict[tuple[str, ...], Node] = {
            (node.label,): node for node in self.nodes.values() if not node.reads.is_root
        }
        self.all_read_plain_state = all(self.nodes[name].reads_plain_state for name in specs)
        for name, handler in self.wiring.handlers.items():
            self.nodes[name].handler = self.nodes[handler]
        self.joins: dict[str, Join] = {join.channel: join for join in self.wiring.joins if join.target != END}
        joined: dict[str, list[str]] = {}
        for channel, join in self.joins.items():
            joined.setdefault(join.label, []).append(channel)
        for label, channels in joined.items():
            self.by_label[label].triggers = node_triggers(label, channels)
        self.deferred = frozenset(node.label for node in self.shape.nodes if node.defer)
        self.has_barriers = bool(self.joins or self.deferred)
        self.always_merges = bool(self.has_barriers or self.channels or not self.keys)  # its loop has no short way

    def _bind_routers(self, builder: Collector) -> None:
        for source, shapes in self.shape.routers:
            node = self.nodes[source]
            node.runs_user_code = True
            node.routers = tuple(
                Router(self, router_key(source, index), shape, spec, builder.router_schema(spec))
                for index, (shape, spec) in enumerate(zip(shapes, builder.routers[source], strict=True))
            )
            if len(shapes) == 1 and node.routers[0].reads_every_key:
                node.plain_router = node.routers[0]

    @cached_property
    def next(self) -> dict[Any, tuple[str, ...]]:
        """That of a router with no path map."""
        return _next_by_answer((label, label) for label in (*self.by_label, END) if label != START)

    def __getstate__(self) -> dict[str, Any]:
        """A module cannot be copied, and these are made again on use."""
        return {name: value for name, value in vars(self).items() if name not in ("sync_live", "async_live")}

    @cached_property
    def sync_live(self) -> Live:
        return self._make_live(is_async=False)

    @cached_property
    def async_live(self) -> Live:
        return self._make_live(is_async=True)

    def forget_callables(self) -> None:
        """One was replaced. Runs that are under way call the new one too."""
        self.children, self.fingerprints = None, {}
        for is_async, live in ((False, self.sync_live), (True, self.async_live)):
            vars(live).update(vars(self._make_live(is_async)))

    def _make_live(self, is_async: bool) -> Live:
        """The callables that the wiring calls, in the form that this kind of run needs."""
        names = self.wiring.reducer_names
        table: dict[str, Callable[..., Any]] = {names[key]: self.reducers[key] for key in names}
        for node in self.nodes.values():
            calls = [(router.live_name, router.spec.action, router.spec.name, True) for router in node.routers]
            if node.key != START:
                calls.append((node.live_name, node.options.action, node.key, False))
            for live_name, action, name, is_router in calls:
                table[live_name] = awaitable_form(action, name, is_async, is_router) if node.awaits else action.target
        live: Any = ModuleType("live")  # Python calls the attributes of no other object as quickly
        vars(live).update(table)
        return live

    def fold(self, state: dict[str, Any], update: Update) -> None:
        """Apply an update as the loop does, to a state that is not the run's or not yet."""
        reducers = self.reducers
        for key, write in update.items():
            if key in reducers:
                state[key] = reducers[key](state.get(key, MISSING), write)
            elif key in self.value_keys:
                state[key] = write

    # What only a run that saves, caches or traces asks for

    @cached_property
    def edges(self) -> dict[str, list[str]]:
        """By node, the sorted labels that its plain edges lead to, with END."""
        found: dict[str, list[str]] = {node.key: [] for node in self.nodes.values()}
        for source, label in self.shape.edges:
            found[source].append(label)
        return found

    @cached_property
    def by_trigger(self) -> dict[str, Node]:
        return {node_triggers(label)[0]: node for label, node in self.by_label.items()}

    @cached_property
    def wakes(self) -> dict[str, str]:
        """By label, the trigger channel of each node that is not deferred."""
        return {node.label: channel for channel, node in self.by_trigger.items() if not node.options.defer}

    @cached_property
    def channel_names(self) -> frozenset[str]:
        return self.key_set.union(self.by_trigger, self.joins, (TASKS,))


class CompiledGraph:
    """What the layers below the compiled graph know of one."""

    is_compiled_graph = True
    program: Program
    config: dict[str, Any] | None
    context_schema: Any
    checkpointer: Any
    store: Any
    cache: Any
    get_subgraphs: Callable[..., Iterator[tuple[str, Any]]]
