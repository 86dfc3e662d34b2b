"""The Plan: one lowered graph, as frozen data with no live object in it. Templates print all of it."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Key(Frozen):
    name: str
    kind: Literal["value", "reducer", "channel", "managed"]
    reducer: str | None = None  # its name on `live`


class Schema(Frozen):
    keys: tuple[str, ...]
    model: bool = False


class Call(Frozen):
    """How a node's or router's callable is reached and called."""

    name: str  # on `live`
    takes: tuple[str, ...] = ()


class Join(Frozen):
    sources: tuple[str, ...]
    triggers: str | None  # a label; None for a join into END


class Router(Frozen):
    """With no routes and no targets, it may choose any node."""

    call: Call
    reads: Schema | None = None  # None: it reads what its node does, and the other keys that the node returned
    routes: tuple[tuple[str | int | bool | None, str], ...] | None = None
    targets: tuple[str, ...] | None = None  # if the program supplies the path map
    is_annotated: bool = False  # the routes come from its return annotation

    @property
    def only_lists_targets(self) -> bool:
        return all(answer == label for answer, label in self.routes or ())


class Node(Frozen):
    name: str
    label: str | None = None  # if it is not the name
    is_handler: bool = False
    reads: Schema | None = None  # None: the state schema, or for START the input schema
    on_error: str | None = None
    awaits: bool = False
    call: Call | None = None  # START has none
    gotos: tuple[str | None, ...] = ()  # where its result may go; None stands for a target that could not be read
    triggers: tuple[str, ...] = ()
    ends: bool = False  # it has an edge to END
    arrivals: tuple[Join, ...] = ()
    routers: tuple[Router, ...] = ()


class Plan(Frozen):
    name: str
    keys: tuple[Key, ...]
    state: Schema
    input: Schema | None  # None: the state schema
    output: Schema | None
    nodes: tuple[Node, ...]  # START, then the others by name, each followed by its own handler
    joins: tuple[Join, ...]
    deferred: tuple[str, ...]  # labels
    checksum: str | None = None  # if the stand-in looks it up

    def node(self, name: str) -> Node:
        return next(node for node in self.nodes if node.name == name)

    def keys_of(self, *kinds: str) -> tuple[Key, ...]:
        return tuple(key for key in self.keys if key.kind in kinds)

    @property
    def other_keys(self) -> tuple[str, ...]:
        """Those that only other schemas have. They follow the state's."""
        return tuple(key.name for key in self.keys[len(self.state.keys) :])
