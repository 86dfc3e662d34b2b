"""The Plan: one lowered graph, as frozen data with no live object in it. Templates print it and decide nothing."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Key(Frozen):
    name: str
    kind: Literal["value", "reducer", "channel", "managed"]


class Schema(Frozen):
    keys: tuple[str, ...]
    model: bool = False


class Call(Frozen):
    """How a node's or router's callable is reached and called."""

    key: str
    kind: Literal["plain", "async", "runnable"] = "plain"
    takes: tuple[str, ...] = ()


class Join(Frozen):
    channel: str
    sources: tuple[str, ...]
    target: str


class Router(Frozen):
    source: str
    call: Call
    reads: Schema
    extras: bool
    targets: tuple[str, ...] | None
    routes: tuple[tuple[str | int | bool | None, str], ...] | None
    by_hint: bool


class WriteUpdate(Frozen):
    """Write the node's result: as a dict of keys, as the one bare value, or as the graph's input."""

    does: Literal["update"] = "update"
    form: Literal["keys", "root", "input"]


class WriteTrigger(Frozen):
    does: Literal["trigger"] = "trigger"
    channel: str
    target: str


class WriteArrival(Frozen):
    does: Literal["arrive"] = "arrive"
    join: Join


class WriteRoute(Frozen):
    does: Literal["route"] = "route"
    router: Router


Writer = Annotated[WriteUpdate | WriteTrigger | WriteArrival | WriteRoute, Field(discriminator="does")]


class Node(Frozen):
    name: str
    label: str
    call: Call | None  # START has none
    reads: Schema
    triggers: tuple[str, ...]  # the channels that start it
    writers: tuple[Writer, ...]  # what it does after its call, in order
    edges: tuple[str, ...]  # the targets of its plain edges, END too
    defer: bool = False
    is_handler: bool = False

    @property
    def triggered(self) -> tuple[str, ...]:
        return tuple(writer.target for writer in self.writers if isinstance(writer, WriteTrigger))

    @property
    def arrivals(self) -> tuple[Join, ...]:
        return tuple(writer.join for writer in self.writers if isinstance(writer, WriteArrival))

    @property
    def routers(self) -> tuple[Router, ...]:
        return tuple(writer.router for writer in self.writers if isinstance(writer, WriteRoute))

    @property
    def is_async(self) -> bool:
        """Whether its function awaits: it does unless the node and all its routers are plain functions."""
        calls = (self.call, *(router.call for router in self.routers))
        return any(call is not None and call.kind != "plain" for call in calls)


class Plan(Frozen):
    name: str
    keys: tuple[Key, ...]
    state: Schema
    input: Schema
    output: Schema
    output_channels: str | tuple[str, ...]
    stream_channels: str | tuple[str, ...]
    nodes: tuple[Node, ...]  # START, then the others by name, each followed by its own handler
    joins: tuple[Join, ...]
    error_handlers: tuple[tuple[str, str], ...]

    def node(self, name: str) -> Node:
        return next(node for node in self.nodes if node.name == name)

    @property
    def has_barriers(self) -> bool:
        return any(node.defer or len(node.triggers) > 1 for node in self.nodes)

    @property
    def has_channels(self) -> bool:
        return any(key.kind == "channel" for key in self.keys)

    @property
    def written_keys(self) -> tuple[Key, ...]:
        """The keys that the generated code writes itself."""
        return tuple(key for key in self.keys if key.kind in ("value", "reducer"))
