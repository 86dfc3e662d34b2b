"""What a program says about one node or one router, read when it says it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphgen_runtime.engine.core.shape import RUNNABLE, NodeShape, Reads, RouterShape
from graphgen_runtime.engine.core.signatures import Action, command_destinations, literal_values
from graphgen_runtime.engine.names import START

Site = tuple[str, int] | None
_WRITABLE_KEYS = (str, int, bool, type(None))


class NodeSpec:
    """The one record of a node's options. Their names are LangGraph's."""

    # Those that `add_node` only passes on. A review compares each of them.
    OPTIONS = ("metadata", "retry_policy", "cache_policy", "timeout", "trace_policy")

    metadata: dict[str, Any] | None = None
    retry_policy: Any = None
    cache_policy: Any = None
    trace_policy: Any = None
    timeout: Any = None
    defer = False
    is_error_handler = False
    handler_name: str | None = None  # of its own error handler
    ends: Any = ()  # the declared destinations: names, or names with labels
    inherited: frozenset[str] = frozenset()  # the options that are the compiled graph's, for lack of its own

    def __init__(self, name: str, action: Any, input_schema: Any, site: Site) -> None:
        self.name = name
        self.action = Action(action, name)
        self.input_schema = input_schema
        self.site = site

    @classmethod
    def of_start(cls) -> NodeSpec:
        """START has no callable, and every option at its default."""
        spec = object.__new__(cls)
        spec.name, spec.input_schema = START, None
        return spec

    def copy(self) -> NodeSpec:
        copied = object.__new__(NodeSpec)
        vars(copied).update(vars(self))
        return copied

    def set_option(self, name: str, value: Any) -> None:
        if name == "timeout" and value is not None:
            from graphgen_runtime.values.policies import TimeoutPolicy

            value = TimeoutPolicy.coerce(value)
        setattr(self, name, value)

    def inherit(self, policies: dict[str, Any]) -> None:
        for name, policy in policies.items() if self.name != START else ():
            if name in self.inherited or not getattr(self, name):
                setattr(self, name, policy)
                self.inherited |= {name}

    def retry_policies(self) -> tuple[Any, ...]:
        given = self.retry_policy or ()
        return (given,) if hasattr(given, "max_attempts") else tuple(given)

    @property
    def runnable(self) -> Any:
        return self.action.target

    def read_annotations(self, known_schemas: Any) -> None:
        try:
            if hints := self.action.hints():
                self.input_schema = self.input_schema or self.action.declared_schema(hints, known_schemas)
                self.ends = command_destinations(hints.get("return"))
        except (NameError, TypeError):
            pass  # as in LangGraph, annotations that cannot be resolved declare nothing

    def shape(self, reads: Reads) -> NodeShape:
        action = self.action
        return NodeShape(
            text(self.name), format(self.name), reads, action.kind, action.takes, self.defer, self.is_error_handler
        )


class RouterSpec:
    def __init__(self, source: str, path: Any, path_map: Any, known_schemas: Any, site: Site) -> None:
        self.source = source
        self.action = Action(path, None)
        self.site = site
        target = self.action.target
        name = getattr(target, "name" if self.action.kind == RUNNABLE else "__name__", None)
        self.name = name if name and name != "<lambda>" else "condition"
        self.input_schema, returns = _read_router_annotations(self.action, known_schemas)
        self.by_hint = not isinstance(path_map, (dict, list))
        if self.by_hint and path_map is not None:
            import warnings

            kind = type(path_map).__name__
            warnings.warn(f"A path map must be a dict or a list: this {kind} has no effect.", stacklevel=4)
        listed = literal_values(returns) if self.by_hint else path_map
        self.ends: dict[Any, str] | None = None
        if listed:
            self.ends = dict(listed) if isinstance(listed, dict) else {name: name for name in listed}

    def shape(self, reads: Reads) -> RouterShape:
        shape = RouterShape(reads, self.action.kind, self.action.takes, extras=self.input_schema is None)
        if self.ends is None:
            return shape
        routes = None
        if all(type(key) in _WRITABLE_KEYS for key in self.ends):
            routes = tuple(sorted(((key, format(end)) for key, end in self.ends.items()), key=ascii))
        targets = tuple(sorted(set(map(format, self.ends.values()))))
        return shape._replace(targets=targets, routes=routes, by_hint=self.by_hint)


def _read_router_annotations(action: Action, known_schemas: Any) -> tuple[type | None, Any]:
    if action.kind == RUNNABLE:
        # A Runnable that wraps one function declares what the function does.
        wrapped = getattr(action.target, "func", None) or getattr(action.target, "afunc", None)
        if not callable(wrapped) or type(action.target).__name__ not in ("RunnableLambda", "RunnableCallable"):
            return None, None
        action = Action(wrapped, None)
    try:
        hints = action.hints()
        schema = action.declared_schema(hints, known_schemas)
    except TypeError:
        return None, None
    # LangGraph takes routes from a function's return annotation, but not from a callable object's.
    return schema, hints.get("return") if hasattr(action.target, "__code__") else None


# A name's characters as a plain str, also for a member of a string enum.
text: Callable[[str], str] = str.__str__
