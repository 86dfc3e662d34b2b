"""A graph's input, output and context as pydantic models and JSON schemas. Each function is a method of the graph."""

from __future__ import annotations

import dataclasses
from typing import Any, NotRequired, Required, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter
from typing_extensions import is_typeddict

from graphgen_runtime.engine.core.shape import MANAGED, Reads
from graphgen_runtime.engine.deprecation import warn_replaced
from graphgen_runtime.engine.names import ROOT
from graphgen_runtime.engine.optional import needs_langchain
from graphgen_runtime.values.fields import is_pydantic_class


def input_type(graph: Any) -> Any:
    return graph.program.input_schema


def output_type(graph: Any) -> Any:
    return graph.program.output_schema if graph.program.shape.output.keys == (ROOT,) else None


def get_output_schema(graph: Any, config: Any = None) -> Any:
    types = _types(graph, graph.program.output_schema, graph.program.shape.output)
    if ROOT in types:
        return _model(graph, "Output", root=types[ROOT])
    return _model(graph, "Output", field_definitions={key: (hint, None) for key, hint in types.items()})


def get_input_jsonschema(graph: Any, config: Any = None) -> dict[str, Any]:
    return _json_schema(graph, "Input", graph.program.input_schema, graph.program.shape.input)


def get_output_jsonschema(graph: Any, config: Any = None) -> dict[str, Any]:
    return _json_schema(graph, "Output", graph.program.output_schema, graph.program.shape.output)


def get_context_jsonschema(graph: Any) -> dict[str, Any] | None:
    schema = graph.context_schema
    if schema is None:
        return None
    if not (is_pydantic_class(schema) or is_typeddict(schema) or dataclasses.is_dataclass(schema)):
        raise ValueError(f"The context schema {schema!r} is not a pydantic model, a TypedDict or a dataclass")
    return schema.model_json_schema() if is_pydantic_class(schema) else TypeAdapter(schema).json_schema()


def config_schema(graph: Any, *, include: Any = None) -> Any:
    from langchain_core.runnables import RunnableConfig

    warn_replaced("config_schema", "get_context_jsonschema")
    fields = {"configurable": (graph.context_schema, None)} if graph.context_schema else {}
    asked = set(include or ()) - {"configurable"}
    fields.update({name: (hint, None) for name, hint in get_type_hints(RunnableConfig).items() if name in asked})
    return _model(graph, "Config", field_definitions=fields)


def get_config_jsonschema(graph: Any, *, include: Any = None) -> dict[str, Any]:
    return config_schema(graph, include=include).model_json_schema()


def _json_schema(graph: Any, suffix: str, schema: Any, reads: Reads) -> dict[str, Any]:
    if is_pydantic_class(schema):
        return schema.model_json_schema()
    if is_typeddict(schema):
        return TypeAdapter(schema).json_schema()
    types = _types(graph, schema, reads)
    if ROOT in types:
        return _model(graph, suffix, root=(types[ROOT], None)).model_json_schema()
    fields = {key: (hint, _default(schema, key, hint)) for key, hint in types.items()}
    return _model(graph, suffix, field_definitions=fields).model_json_schema()


def _types(graph: Any, schema: Any, reads: Reads) -> dict[str, Any]:
    if reads.keys == (ROOT,):
        return {ROOT: schema}
    kinds, hints = dict(graph.program.shape.keys), get_type_hints(schema, include_extras=True)
    return {
        key: get_args(hints[key])[0] if get_origin(hints[key]) in (Required, NotRequired) else hints[key]
        for key in reads.keys
        if kinds[key] != MANAGED
    }


def _default(schema: Any, key: str, hint: Any) -> Any:
    field = getattr(schema, "__dataclass_fields__", {}).get(key)
    if field is not None and field.default is not dataclasses.MISSING:
        return field.default
    if field is not None and field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return None if type(None) in get_args(get_type_hints(schema)[key]) else ...


def _model(graph: Any, suffix: str, **definition: Any) -> Any:
    with needs_langchain(f"The model of a graph's {suffix.lower()}"):
        from langchain_core.utils.pydantic import create_model_v2
    return create_model_v2(graph.get_name(suffix), **definition)
