"""Collecting a graph's live values: schemas, callables and policies. Edges are the wiring's business."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from graphgen_runtime.engine.core.schemas import Field, read_fields
from graphgen_runtime.engine.core.shape import MANAGED, REDUCER, Reads, Shape, reducer_key, router_key
from graphgen_runtime.engine.core.signatures import name_of, own_name
from graphgen_runtime.engine.core.specs import NodeSpec, RouterSpec, Site, text
from graphgen_runtime.engine.names import DEFAULT_ERROR_HANDLER, END, ERROR_HANDLER_PREFIX, NS_END, NS_SEP, ROOT, START
from graphgen_runtime.values.fields import is_model_class


class Collector:
    """The part that a rewritten builder and the stand-in have in common."""

    _spec_class = NodeSpec

    def __init__(
        self,
        state_schema: Any,
        context_schema: Any = None,
        *,
        input_schema: Any = None,
        output_schema: Any = None,
        **old_keywords: Any,
    ) -> None:
        new_names = {"config_schema": "context_schema", "input": "input_schema", "output": "output_schema"}
        old = _renamed("StateGraph", old_keywords, new_names)
        self.state_schema = state_schema
        self.context_schema = context_schema or old.get("context_schema")
        self.input_schema = input_schema or old.get("input_schema") or state_schema
        self.output_schema = output_schema or old.get("output_schema") or state_schema
        self.nodes: dict[str, NodeSpec] = {}
        self.routers: dict[str, list[RouterSpec]] = {}
        self.fields: dict[str, Field] = {}
        self.schemas: dict[Any, dict[str, Field]] = {}
        self.defaults: dict[str, Any] = {}
        self.site = self._locate()
        self._add_schema(self.state_schema)
        for schema in (self.input_schema, self.output_schema):
            self._add_schema(schema, managed_allowed=False)

    def _locate(self) -> Site:
        return None

    def _add_schema(self, schema: Any, managed_allowed: bool = True) -> None:
        if schema in self.schemas:
            return
        fields = read_fields(schema)
        managed = {key: field for key, field in fields.items() if field.kind == MANAGED}
        if managed and (not managed_allowed or ROOT in managed):
            raise ValueError(f"Managed values ({', '.join(managed)}) cannot be in an input or output schema")
        self.schemas[schema] = {key: field for key, field in fields.items() if key not in managed} | managed
        for key, field in self.schemas[schema].items():
            if not field.agrees_with(self.fields.setdefault(key, field)):
                raise ValueError(f"Channel '{key}' already exists with a different type: annotate it the same way")

    def _add_node(
        self,
        node: Any,
        action: Any = None,
        *,
        defer: bool = False,
        input_schema: Any = None,
        error_handler: Any = None,
        destinations: Any = None,
        **options: Any,
    ) -> str:
        others = {name: value for name, value in options.items() if name not in NodeSpec.OPTIONS}
        old = _renamed("add_node", others, {"retry": "retry_policy", "input": "input_schema"})
        name, action = (node, action) if isinstance(node, str) else (name_of(node), node)
        self._check_node(name, action)
        spec = self._spec_class(name, action, input_schema or old.get("input_schema"), self._locate())
        spec.read_annotations(self.schemas)
        spec.input_schema = spec.input_schema or self.state_schema
        spec.defer = bool(defer)
        for option in NodeSpec.OPTIONS if options else ():
            spec.set_option(option, old.get(option) if options.get(option) is None else options[option])
        if destinations is not None:
            spec.ends = dict(destinations) if isinstance(destinations, dict) else tuple(destinations)
        if error_handler is not None:
            spec.handler_name = f"{ERROR_HANDLER_PREFIX}{name}"
            self._add_handler(spec.handler_name, error_handler, spec.input_schema, self.nodes)
        self.nodes[name] = spec
        self._add_schema(spec.input_schema)
        return name

    def _check_node(self, name: str, action: Any) -> None:
        if action is None:
            raise RuntimeError(f"Node `{name}` has nothing to run: pass its function after the name.")
        if name in self.nodes:
            raise ValueError(f"Node `{name}` already present. Give each node a name of its own.")
        if name in (START, END):
            raise ValueError(f"Node `{name}` is reserved. Choose another name.")
        for separator in (NS_SEP, NS_END):
            if separator in name:
                raise ValueError(f"'{separator}' is a reserved character: rename the node `{name}`.")

    def _add_handler(self, name: str, handler: Any, schema: Any, nodes: dict[str, NodeSpec]) -> None:
        if name in nodes:
            raise ValueError(f"The error handler needs the node name `{name}`, which already exists. Rename that node.")
        nodes[name] = self._spec_class(name, handler, schema, self._locate())
        nodes[name].is_error_handler = True

    def _add_sequence(self, nodes: Sequence[Any], add_node: Callable[..., Any]) -> Iterator[tuple[str, str]]:
        """Add each node in turn, and give the edge that leads to it."""
        if not nodes:
            raise ValueError("Sequence requires at least one node.")
        previous = None
        for node in nodes:
            name, action = node if isinstance(node, tuple) else (getattr(node, "__name__", type(node).__name__), node)
            add_node(name, action)
            if previous is not None:
                yield previous, name
            previous = name

    def _add_router(self, source: str, path: Any, path_map: Any) -> None:
        router = RouterSpec(source, path, path_map, self.schemas, self._locate())
        siblings = self.routers.setdefault(source, [])
        if any(router.name == sibling.name for sibling in siblings):
            raise ValueError(f"Branch with name `{router.name}` already exists for node `{source}`. Rename one router.")
        siblings.append(router)
        if router.input_schema:
            self._add_schema(router.input_schema)

    def _set_defaults(self, *, error_handler: Any = None, **options: Any) -> None:
        checked = NodeSpec.of_start()
        for name, value in options.items():
            if name not in NodeSpec.OPTIONS or name == "metadata":
                raise TypeError(f"set_node_defaults() got an unexpected keyword argument {name!r}")
            checked.set_option(name, value)
        given = {name: getattr(checked, name) for name in options} | {"error_handler": error_handler}
        self.defaults |= {name: value for name, value in given.items() if value is not None}

    def all_nodes(self) -> dict[str, NodeSpec]:
        """The nodes with the default error handler, which is never left in the builder."""
        nodes = dict(self.nodes)
        if "error_handler" in self.defaults:
            self._add_handler(DEFAULT_ERROR_HANDLER, self.defaults["error_handler"], self.state_schema, nodes)
        return nodes

    def _apply_defaults(self, nodes: dict[str, NodeSpec]) -> None:
        # As in LangGraph, a default that one compile applied stays on the node for the next.
        for name, value in self.defaults.items():
            for spec in nodes.values() if name != "error_handler" else ():
                if getattr(spec, name) is None and not (name == "cache_policy" and spec.is_error_handler):
                    setattr(spec, name, value)

    def router_schema(self, router: RouterSpec) -> Any:
        source = self.nodes.get(router.source)
        return router.input_schema or (source.input_schema if source else self.state_schema)

    def shape(self) -> Shape:
        """The shape of what has been collected. Edges and joins are added by whoever knows them."""
        reads = {schema: Reads(tuple(fields), is_model_class(schema)) for schema, fields in self.schemas.items()}
        state = reads[self.state_schema]
        keys = (*state.keys, *sorted(self.fields.keys() - set(state.keys)))
        routers = (
            (text(source), tuple(router.shape(reads[self.router_schema(router)]) for router in found))
            for source, found in self.routers.items()
        )
        return Shape(
            keys=tuple((key, self.fields[key].kind) for key in keys),
            state=state,
            input=reads[self.input_schema],
            output=reads[self.output_schema],
            nodes=tuple(sorted(spec.shape(reads[spec.input_schema]) for spec in self.all_nodes().values())),
            edges=(),
            joins=(),
            routers=tuple(sorted(routers)),
        )

    def callable_names(self) -> tuple[tuple[str, str], ...]:
        """What the program calls each router, handler and reducer: by `router_key`, node name and `reducer_key`."""
        named = {name: spec.action.target for name, spec in self.all_nodes().items() if spec.is_error_handler}
        named |= {reducer_key(key): field.live for key, field in self.fields.items() if field.kind == REDUCER}
        for source, routers in self.routers.items():
            named |= {router_key(text(source), index): each.action.target for index, each in enumerate(routers)}
        return tuple(sorted((key, own_name(each)) for key, each in named.items()))


def _renamed(call: str, given: dict[str, Any], new_names: dict[str, str]) -> dict[str, Any]:
    if not given:
        return given
    from graphgen_runtime.engine.deprecation import renamed_keywords

    return renamed_keywords(call, given, new_names, stacklevel=5)
