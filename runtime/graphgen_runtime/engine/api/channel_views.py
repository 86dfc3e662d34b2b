"""`graph.channels` and `builder.channels`: the channel objects that LangGraph would have made.

A run has none for a plain key, a reducer or a trigger, so these are made for whoever asks.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn

from graphgen_runtime.channels.binop import BinaryOperatorAggregate
from graphgen_runtime.channels.ephemeral_value import EphemeralValue
from graphgen_runtime.channels.last_value import LastValue, LastValueAfterFinish
from graphgen_runtime.channels.named_barrier_value import NamedBarrierValue, NamedBarrierValueAfterFinish
from graphgen_runtime.channels.topic import Topic
from graphgen_runtime.engine.api.fixed import FixedDict, refuse_change
from graphgen_runtime.engine.core.program import Program
from graphgen_runtime.engine.core.schemas import Field
from graphgen_runtime.engine.core.shape import MANAGED, REDUCER, VALUE
from graphgen_runtime.engine.names import START, TASKS, trigger_channel
from graphgen_runtime.values.send import Send


def of_builder(fields: Mapping[str, Field], name: str) -> FixedDict:
    """`name` is "channels" or "managed"."""
    chosen = (key for key, field in fields.items() if (field.kind == MANAGED) == (name == "managed"))
    return FixedDict({key: _channel(key, fields[key]) for key in chosen}, f"builder.{name}")


def of_graph(program: Program) -> FixedDict:
    found = {key: _channel(key, program.fields[key]) for key in (*program.keys, *program.managed)}
    found |= {START: EphemeralValue(program.input_schema), TASKS: Topic(Send)}
    for label, node in program.by_label.items():
        if label != START:
            waits = node.options.defer
            found[trigger_channel(label)] = LastValueAfterFinish(Any) if waits else EphemeralValue(Any, guard=False)
    for name, join in program.joins.items():
        barrier = NamedBarrierValueAfterFinish if join.label in program.deferred else NamedBarrierValue
        found[name] = barrier(str, set(join.sources))
    return FixedDict(found, "graph.channels")


def _channel(key: str, field: Field) -> Any:
    channel: Any
    if field.kind == VALUE:
        channel = LastValue(field.annotation)
    elif field.kind == REDUCER:
        channel = BinaryOperatorAggregate(field.annotation, field.live)
        channel.before_change = _refuse_reducer
    else:
        return field.live
    channel.key = key
    return channel


def _refuse_reducer() -> NoReturn:
    refuse_change("a channel's operator")
