"""Seeded values of the kinds that LangGraph's bytes alone do not bring back."""

import enum
import importlib
import pickle
import sys
from collections import namedtuple
from dataclasses import InitVar, dataclass, field
from datetime import datetime, time, timedelta, timezone
from random import Random
from typing import Any, Generic, Literal, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import pydantic
from pydantic import AliasChoices, AliasPath, BaseModel, Field, RootModel, v1
from pydantic.v1.generics import GenericModel

T = TypeVar("T")


class Outer:
    Made = namedtuple("Called", "item")

    class Stage(enum.StrEnum):
        SENT = "sent"

    class Row(NamedTuple):
        item: Any

    class Middle:
        @dataclass(frozen=True, slots=True, kw_only=True)
        class Inner:
            item: Any

    class Model(BaseModel):
        item: Any


class Stage(enum.Enum):
    NAMESAKE = "sent"


@dataclass(slots=True)
class Derived:
    item: Any
    count: int
    scale: InitVar[int]
    shape: tuple = field(init=False)

    def __post_init__(self, scale):
        self.count *= scale
        self.shape = (scale, self.count)


class Aliased(BaseModel, extra="forbid", serialize_by_alias=True):
    item: Any = Field(None, alias="Item")
    deep: int = Field(0, validation_alias=AliasPath("a", 1), serialization_alias="Deep")
    either: tuple[int, ...] = Field((), validation_alias=AliasChoices("x", "y"))

    @pydantic.computed_field
    def double(self) -> int:
        return self.deep * 2


@pydantic.dataclasses.dataclass
class Checked:
    item: Any = Field(None, alias="Item")


class Special(Outer.Model):
    more: int


class Holder(BaseModel):
    aliased: dict[str, list[Aliased | None]]
    base: Outer.Model
    derived: Derived | None = None


class Page(BaseModel, Generic[T]):
    item: T


class Old(v1.BaseModel):
    item: Any = v1.Field(None, alias="Item")


class OldPage(GenericModel, Generic[T]):
    item: T


class Items(RootModel[list[Any]]):
    pass


BERLIN = ZoneInfo("Europe/Berlin")
LEAVES = [
    lambda: Outer.Stage.SENT,
    lambda: datetime(2025, 10, 26, 2, 30, tzinfo=BERLIN),
    lambda: datetime(2025, 10, 26, 2, 30, tzinfo=BERLIN, fold=1),
    lambda: datetime(2025, 3, 30, 2, 30, tzinfo=BERLIN),  # a time that the clocks skip
    lambda: datetime(2025, 1, 1, fold=1),
    lambda: datetime(2025, 1, 1, tzinfo=timezone(timedelta(hours=2), "EET")),
    lambda: time(2, 30, tzinfo=BERLIN, fold=1),
    lambda: Page[list[Outer.Stage] | None](item=["sent"]),
    lambda: Page[Page[Literal["a"]]](item={"item": "a"}),
    lambda: Page[tuple[int, ...]](item=(1,)),
    lambda: OldPage[int](item=1),
]
WRAPPERS = [
    Outer.Made,
    Outer.Row,
    lambda item: [item],
    lambda item: {"key": item},
    lambda item: Outer.Middle.Inner(item=item),
    lambda item: Outer.Model(item=item),
    lambda item: Derived(item, 2, 3),
    lambda item: Aliased(Item=item, a=[0, 4], y=(1, 2)),
    lambda item: Checked(Item=item),
    lambda item: Holder(aliased={"k": [Aliased(Item=item), None]}, base=Special(item=1, more=2)),
    lambda item: Page[Any](item=item),
    lambda item: Old(Item=item),
    lambda item: Items([item]),
]


def values(count):
    random = Random(12)
    for _ in range(count):
        value = random.choice(LEAVES)()
        for wrap in random.choices(WRAPPERS, k=random.randrange(6)):
            value = wrap(value)
        yield value


def show(package):
    """Print what the serializer of a package loads from the records on standard input."""
    serde = importlib.import_module(f"{package}.checkpoint.serde.jsonplus").JsonPlusSerializer()
    for record in pickle.load(sys.stdin.buffer):
        print(repr(serde.loads_typed(record)))
