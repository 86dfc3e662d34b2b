"""Checks on annotations: those of the state's keys, and that of `config`."""

from __future__ import annotations

import collections
import enum
import functools
import inspect
from collections.abc import Iterator
from types import MethodType, NoneType, UnionType
from typing import Annotated, Any, NotRequired, Required, Union, get_args, get_origin

from graphgen.analysis.graph import Graph
from graphgen.analysis.reading.calls import is_typed_dict
from graphgen.analysis.reading.reducers import appends_in_place
from graphgen.analysis.reading.values import Items, Literal, Record
from graphgen.analysis.sources import parameters
from graphgen.checks.rules.finding import Finding, quoted
from graphgen.diagnostics import Site
from graphgen_runtime.engine.core.schemas import Field, concrete_type
from graphgen_runtime.engine.core.shape import REDUCER, RUNNABLE, VALUE
from graphgen_runtime.values.fields import is_pydantic_class

_PLAIN_TYPES = (bool, int, float, str, bytes, list, tuple, dict, set, frozenset)
_LOSSES = {
    tuple: ("a tuple comes back as a list", "list"),
    collections.Counter: ("a Counter comes back as a plain dict", "dict"),
    collections.defaultdict: ("a defaultdict comes back as a plain dict", "dict"),
    collections.deque: ("a deque comes back without its maxlen", "list"),
}


def ignored_reducer(graph: Graph) -> Iterator[Finding]:
    for schema, key, field in _fields(graph, VALUE):
        is_in_union = get_origin(field.annotation) is not Annotated
        extras = [extra for member in _members(field.annotation) for extra in getattr(member, "__metadata__", ())]
        if any(map(_takes_two, extras)):
            why = "its Annotated is inside a union" if is_in_union else "it is not the last item of Annotated"
            remedy = "Write Annotated[T | None, reducer]." if is_in_union else "Move the reducer to the end."
            message = f"the reducer of {quoted(key)} is ignored, since {why}: the last write wins"
            yield Finding(_key_site(graph, schema, key), message, remedy, key)


def _takes_two(extra: Any) -> bool:
    if not inspect.isroutine(extra) and type(extra) is not functools.partial:
        return False
    try:
        found = inspect.signature(extra).parameters.values()
    except ValueError:
        return False
    return sum(each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) for each in found) == 2


def ignored_default(graph: Graph) -> Iterator[Finding]:
    for schema, key, _ in _fields(graph, REDUCER):
        default, factory = _default_of(schema, key)
        if _is_filled(default) or (factory and _makes_filled(graph, factory)):
            message = f"the reducer of {quoted(key)} does not start from this default when the input is a dict"
            remedy = "Pass the starting value in the input, and make the default empty."
            yield Finding(_key_site(graph, schema, key), message, remedy, key)


def _default_of(schema: Any, key: str) -> tuple[Any, Any]:
    """A field's default and its default factory."""
    fields = schema.model_fields if is_pydantic_class(schema) else getattr(schema, "__dataclass_fields__", {})
    field = fields.get(key)
    if field is None:
        return inspect.getattr_static(schema, key, None), None
    if hasattr(field.default, "default_factory"):  # a pydantic dataclass keeps its Field(...) as the default
        field = field.default
    return field.default, field.default_factory


def _is_filled(value: Any) -> bool:
    return (type(value) in _PLAIN_TYPES and bool(value)) or (
        isinstance(value, enum.Enum) and isinstance(value, str | int)
    )


def _makes_filled(graph: Graph, factory: Any) -> bool:
    """The factory is read and not called, since it may do anything."""
    reading = graph.program.reader.read(factory, graph.site)
    values = [value for options in reading.returns.values() for value in options] if reading else []
    return bool(values) and all(
        (isinstance(value, Literal) and _is_filled(value.value))
        or (isinstance(value, Items) and any(element.is_always for element in value.elements.values()))
        or (isinstance(value, Record) and value.always)
        for value in values
    )


def mutating_reducer(graph: Graph) -> Iterator[Finding]:
    routed: dict[str, str] = {}  # keys that a router reads just after its node wrote them
    for node in graph.nodes.values():
        schemas = [graph.builder.schemas[graph.input_schema(each)] for each in node.routers]
        written = [key for update in node.outcome.updates for key in update.record.entries]
        for key in (*written, *graph.writes.own(node)) if schemas and graph.may_run(node.name) else ():
            if any(key in schema for schema in schemas):
                routed.setdefault(key, node.name)
    for schema, key, field in _fields(graph, REDUCER):
        is_list = all(concrete_type(each) is list for each in _plain_types(field.annotation))
        if key in routed and (found := appends_in_place(graph.program.sources, field.live, is_list)):
            site = found if isinstance(found, Site) else _key_site(graph, schema, key)
            message = f"the reducer of {quoted(key)} changes its first argument, and the router of"
            message += f" {quoted(routed[key])} calls it once more: that node's update is applied twice"
            yield Finding(site, message, "Return a new value, as in `return current + update`.")


def config_not_passed(graph: Graph) -> Iterator[Finding]:
    for chooser in graph.choosers:
        action = chooser.spec.action
        if action.kind == RUNNABLE or "config" in action.takes or not chooser.code.reading:
            continue
        function = action.target
        if type(function) is functools.partial:
            is_given = "config" in function.keywords or "config" not in inspect.signature(function).parameters
            function = None if is_given else function.func
        if function and not inspect.isroutine(function):
            function = inspect.getattr_static(type(function), "__call__")
        function = function.__func__ if type(function) is MethodType else function
        annotation = getattr(function, "__annotations__", {}).get("config")
        if not isinstance(annotation, str) or "RunnableConfig" not in annotation:
            continue
        if found := graph.program.sources.definition(function.__code__):
            for parameter in (each for each in parameters(found[1])[1:] if each.arg == "config"):
                message = (
                    f"{function.__name__}() is not given the config: the postponed annotation {quoted(annotation)}"
                )
                remedy = "Type it as RunnableConfig or Optional[RunnableConfig]."
                yield Finding(Site(found[0], parameter.lineno), f"{message} is not recognized", remedy)


def lossy_type(graph: Graph) -> Iterator[Finding]:
    schema = graph.builder.state_schema
    if not is_typed_dict(schema) or not any(
        _has_default_serializer(call.graph.checkpointer) for call in graph.compiles
    ):
        return
    for key, field in graph.builder.schemas[schema].items():
        types = {get_origin(each) or each for each in _plain_types(field.annotation)}
        if graph.kinds[key] in (VALUE, REDUCER) and len(types) == 1 and (loss := _LOSSES.get(types.pop())):
            message = f"{quoted(key)} changes when a thread is loaded from a checkpoint: {loss[0]}"
            remedy = f"Keep a {loss[1]} in the state, and convert it in the nodes that need more."
            yield Finding(_key_site(graph, schema, key), message, remedy, key)


def _has_default_serializer(saver: Any) -> bool:
    serializer = inspect.getattr_static(saver, "serde", None)
    is_inherited = serializer is inspect.getattr_static(type(saver), "serde", None)
    return is_inherited and type(serializer).__name__ == "JsonPlusSerializer"


def _fields(graph: Graph, kind: str) -> Iterator[tuple[Any, str, Field]]:
    """The declarations of that kind, of the keys that are of that kind."""
    for schema, fields in graph.builder.schemas.items():
        yield from ((schema, key, field) for key, field in fields.items() if field.kind == kind == graph.kinds[key])


def _key_site(graph: Graph, schema: Any, key: str) -> Site:
    return graph.program.sources.key_site(schema, key, graph.site)


def _members(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _plain_types(hint: Any) -> list[Any]:
    """The types that a value may have, other than None."""
    if get_origin(hint) in (Annotated, Required, NotRequired):
        return _plain_types(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [found for member in get_args(hint) for found in _plain_types(member)]
    return [] if hint is NoneType else [hint]
