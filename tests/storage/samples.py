"""Classes and records that the storage tests share."""

import enum
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgpack
from pydantic import BaseModel


class Colour(enum.Enum):
    RED = "red"
    PAIR = (1, 2)


class Level(enum.IntEnum):
    HIGH = 3


class Mood(enum.StrEnum):
    CALM = "calm"


class Pair(NamedTuple):
    left: Any
    right: Any


@dataclass
class Box:
    content: Any
    tags: list = field(default_factory=list)


@dataclass(frozen=True)
class Spot:
    at: Any


class Person(BaseModel):
    name: str
    colour: Colour = Colour.RED
    friends: list["Person"] = []


def typed(code, *parts):
    """A stored record of one typed value, made without the serializer."""
    return "msgpack", msgpack.packb(msgpack.ExtType(code, msgpack.packb(parts)))


def config(thread="t", namespace="", checkpoint=None, **more):
    named = {"checkpoint_id": checkpoint} if checkpoint else {}
    return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, **named, **more}}


def checkpoint(id, **values):
    versions = dict.fromkeys(values, id)
    return {
        "v": 4,
        "ts": "2026-01-01T00:00:00+00:00",
        "id": id,
        "channel_values": values,
        "channel_versions": versions,
        "versions_seen": {"node": dict(versions)},
        "updated_channels": sorted(values),
    }


def save(saver, where, id, metadata=None, **values):
    record = checkpoint(id, **values)
    return saver.put(where, record, metadata or {}, record["channel_versions"])
