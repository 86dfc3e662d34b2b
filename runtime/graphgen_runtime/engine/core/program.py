"""`Program`: a wiring with one builder's live values bound to it. It is made by `compile()` and never changes."""

from __future__ import annotations

import itertools
import operator
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import attempt_inline, step_through
from graphgen_runtime.engine.core.schemas import initial_factory
from graphgen_runtime.engine.core.shape import CHANNEL, MANAGED, PLAIN, REDUCER, RUNNABLE, VALUE, router_key
from graphgen_runtime.engine.core.specs import NodeSpec, text
from graphgen_runtime.engine.core.updates import guard_reducer
from graphgen_runtime.engine.lazy import layer
from graphgen_runtime.engine.names import BRANCH, END, PULL, ROOT, START, TASKS

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.binder import Collector
    from graphgen_runtime.engine.core.signatures import Action
    from graphgen_runtime.engine.core.wiring import Wiring

_CO_COROUTINE = 0x80
_TRACING_SWITCHES = ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2")
_serials = itertools.count()


class Node:
    """One node as a run needs it. It keeps its own copy of the policies, since the builder may change them."""

    traced_steps: Any = None  # how a tracer runs it, worked out on first use
    position: int  # in the order in which the nodes were added

    def __init__(self, wiring: Wiring, spec: NodeSpec | None) -> None:
        self.name = spec.name if spec else START
        self.key = text(self.name)
        self.label = format(self.name)
        self.path_text = f"~{PULL}, {self.label}"  # of a task that its trigger starts, as savers store it
        self.function = wiring.functions[self.key]
        self.awaits = bool(self.function.__code__.co_flags & _CO_COROUTINE)
        self.schema = wiring.reads[self.key]
        self.model = spec.input_schema if spec and self.schema.model and not self.schema.is_root else None
        self.reads_whole_state = spec is not None and self.schema.is_whole_state and self.model is None
        self.runs_user_code = spec is not None or START in wiring.routers
        self.triggers: tuple[str, ...] = (BRANCH + self.label,) if spec else (START,)
        self.handler: Node | None = None
        self.action: Any = spec.runnable if spec else None
        self.bound = self.action  # LangGraph's name for it
        self.destinations = spec.ends if spec else ()
        self.metadata = spec.metadata if spec else None
        self.cache_policy = spec.cache_policy if spec else None
        self.trace_policy = spec.trace_policy if spec else None
        self.defer = bool(spec and spec.defer)
        policies = spec.retry_policy or () if spec else ()
        self.retry_policy = (policies,) if hasattr(policies, "max_attempts") else tuple(policies)
        self.set_timeout(spec.timeout if spec else None)

    def set_timeout(self, timeout: Any) -> None:
        self.timeout = timeout
        # What a sync driver calls for a first attempt. Where it can be, that is the generated function itself.
        self.call_inline = attempt_inline if timeout else step_through if self.awaits else self.function
        # What an async driver can do without the general `attempt`
        self.awaits_directly = self.awaits and not timeout
        self.needs_thread = self.runs_user_code and not (self.awaits or timeout)

    def invoke(self, *arguments: Any, **keywords: Any) -> Any:
        remedy = "Call the node's own function, which is `.bound`."
        raise layer("engine.unsupported").UnsupportedError(f"running graph.nodes[{self.key!r}] by itself", remedy)

    ainvoke = invoke

    def with_timeout(self, timeout: Any) -> Node:
        changed = object.__new__(Node)
        vars(changed).update(vars(self))
        changed.set_timeout(timeout)
        return changed


class Program:
    def __init__(self, wiring: Wiring, builder: Collector, specs: dict[str, NodeSpec]) -> None:
        self.wiring = wiring
        self.serial = next(_serials)
        self.state_schema, self.input_schema = builder.state_schema, builder.input_schema
        self.output_schema, self.schemas = builder.output_schema, tuple(builder.schemas)
        self.tracing_switched_on = any(os.environ.get(name, "").lower() == "true" for name in _TRACING_SWITCHES)
        self._bind_keys(builder)
        self._bind_nodes(specs)
        self._bind_routers(builder)
        self._tables: dict[bool, dict[str, Callable[..., Any]]] = {}
        self.children: dict[str, Any] | None = None  # the subgraph of each node, found on first use
        self.allowlist: Any = None  # the types that strict msgpack may load, or False if it is off; found on first use
        self.fingerprints: dict[str, bytes] = {}  # of cached nodes, made on first use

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
        self.keys = tuple(key for key in fields if key not in self.managed)
        self.key_set = frozenset(self.keys)
        self.plain_keys = self.key_set.difference(self.channels)
        self.delta_keys = frozenset(key for key, spec in self.channels.items() if getattr(spec, "is_delta", False))
        self.untracked_keys = frozenset(
            key for key, spec in self.channels.items() if getattr(spec, "is_untracked", False)
        )
        output = [key for key in self.wiring.output.keys if key not in self.managed]
        self.stream_channels = ROOT if self.keys == (ROOT,) else list(self.keys)
        self.output_channels = (
            self.stream_channels if tuple(output) == self.keys else ROOT if output == [ROOT] else output
        )
        self.output_set = frozenset(output)

    def _bind_nodes(self, specs: dict[str, NodeSpec]) -> None:
        self.nodes = {node.name: node for node in (Node(self.wiring, spec) for spec in (None, *specs.values()))}
        self.by_label = {node.label: node for node in self.nodes.values()}
        # By the `ready` labels of a step that has only that node. One that reads the bare value may have no input.
        self.lone_nodes: dict[tuple[str, ...], Node] = {
            (node.label,): node for node in self.nodes.values() if not node.schema.is_root
        }
        self.all_read_whole_state = all(self.nodes[name].reads_whole_state for name in specs)
        self.successors = {labels: node for labels, node in self.lone_nodes.items() if not node.defer}
        self.by_trigger = {node.triggers[0]: node for node in self.nodes.values()}
        for position, node in enumerate(self.nodes.values()):
            node.position = position
        self.actions: dict[str, Action] = {text(name): spec.action for name, spec in specs.items()}
        for name, handler in self.wiring.error_handlers.items():
            self.nodes[name].handler = self.nodes[handler]
        self.joins = {join.channel: join for join in self.wiring.joins if join.target != END}
        self.join_sizes = {channel: len(set(join.sources)) for channel, join in self.joins.items()}
        for channel, join in self.joins.items():
            self.nodes[join.target].triggers += (channel,)
        for name in {join.target for join in self.joins.values()}:
            self.nodes[name].triggers = tuple(sorted(self.nodes[name].triggers))
        self.deferred = frozenset(node.label for node in self.nodes.values() if node.defer)
        self.wakes = {label: node.triggers[0] for label, node in self.by_label.items() if not node.defer}
        self.channel_names = self.key_set.union(self.by_trigger, self.joins, (TASKS,))
        self.has_barriers = bool(self.joins or self.deferred)
        self.has_cached_nodes = any(spec.cache_policy for spec in specs.values())
        for name, spec in specs.items():
            if spec.timeout is not None and not _can_be_cancelled(spec.action):
                raise sync_timeout_error(name)

    def _bind_routers(self, builder: Collector) -> None:
        self.path_maps: dict[str, dict[Any, str]] = {}
        self.router_models: dict[str, type] = {}
        self.router_names: dict[str, str] = {}
        for source, specs in builder.routers.items():
            for index, (spec, router) in enumerate(zip(specs, self.wiring.routers[source], strict=True)):
                key = router_key(text(source), index)
                self.actions[key], self.router_names[key] = spec.action, spec.name
                self.router_models[key] = builder.router_schema(spec)
                if router.shape.targets is not None:
                    self.path_maps[key] = dict(router.shape.routes or spec.ends or ())

    def live(self, is_async: bool) -> dict[str, Callable[..., Any]]:
        """The callables that the wiring's functions call, in the form that this kind of run needs."""
        table = self._tables.get(is_async)
        if table is None:
            table = {key: action.target for key, action in self.actions.items()}
            for key, action in self.actions.items():
                if self.nodes[key.partition(":")[0]].awaits:
                    from graphgen_runtime.engine.core.awaitables import awaitable_form

                    table[key] = awaitable_form(action, self.router_names.get(key, key), is_async)
            self._tables[is_async] = table
        return table


def _can_be_cancelled(action: Action) -> bool:
    if action.kind == RUNNABLE and not getattr(type(action.target), "is_compiled_graph", False):
        from graphgen_runtime.engine.bridge.runnable import has_native_async

        return has_native_async(action.target)
    return action.kind != PLAIN


def sync_timeout_error(name: str) -> ValueError:
    return ValueError(
        f"Node timeouts are only supported for async nodes, and node {name!r} is sync. "
        "Make it a coroutine function and use ainvoke or astream, or remove its timeout."
    )


def ensure_valid_checkpointer(checkpointer: Any) -> Any:
    """Savers are accepted by their methods, so that those of LangGraph's own packages plug in."""
    is_saver = not isinstance(checkpointer, type) and all(hasattr(checkpointer, name) for name in ("get_tuple", "put"))
    if not (is_saver or checkpointer is None or isinstance(checkpointer, bool)):
        raise TypeError(
            f"Invalid checkpointer provided: got {type(checkpointer).__name__}. "
            "Pass a saver, such as InMemorySaver(), or True, False or None."
        )
    return checkpointer
