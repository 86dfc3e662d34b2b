"""The serializer writes LangGraph's bytes, and loads them as LangGraph does."""

import ipaddress
import pickle
import re
from collections import Counter, OrderedDict, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy
import pydantic
import pydantic.v1
import pytest
from langchain_core.documents import Document
from langgraph import types as real_types
from langgraph.checkpoint.serde import jsonplus as real_jsonplus
from langgraph.checkpoint.serde import types as real_serde_types
from langgraph.store import base as real_store

from graphgen_runtime import types
from graphgen_runtime.checkpoint.memory import InMemorySaver
from graphgen_runtime.checkpoint.serde import types as serde_types
from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from graphgen_runtime.store import base as store
from tests.storage.samples import Box, Colour, Level, Mood, Pair, Person, Spot, config, save
from tests.support.workspace import printed, python

ours, real = JsonPlusSerializer(), real_jsonplus.JsonPlusSerializer()
NOON = datetime(2026, 1, 2, 12, 30, 15, 250, UTC)


class OldModel(pydantic.v1.BaseModel):
    count: int


class Text(str):
    pass


KEPT = [
    *(None, True, 0, -1, 2**64 - 1, -(2**63), 1.5, float("inf"), "", "é😀\0", "x" * 70_000),
    *(b"", b"\xff\x00", bytearray(b"ab"), [], {}, [None, [b"x", {"a": {}}]], list(range(70_000))),
    {None: 1, 2: 2, 2.5: 3, b"k": 4, (1, (2, "a")): 5},
    [b"\xd6\xff", {"\x04": b"\x0c\xff"}],  # bytes that look like a msgpack timestamp
    *({1}, frozenset("a"), deque([1, [2]]), Decimal("1.10"), UUID(int=7), Path("/a/b.txt"), Path()),
    *(NOON, NOON.replace(tzinfo=None), NOON.date(), time(1, 2, 3, 4), time(1, tzinfo=UTC, fold=1)),
    *(timedelta(-1, 2, 3), UTC, timezone(timedelta(hours=2), "EET"), ZoneInfo("Europe/Oslo")),
    *(ipaddress.ip_address("::1"), ipaddress.ip_network("10.0.0.0/8"), ipaddress.ip_interface("10.0.0.1/8")),
    *(re.compile("a+", re.I), re.compile(b"b"), re.I, pydantic.SecretStr("key"), pydantic.SecretBytes(b"key")),
    *(Colour.RED, Level.HIGH, Mood.CALM, Pair(1, NOON), Box(Box({"at": NOON}), [Mood.CALM]), Spot("here")),
    *(Person(name="a", friends=[Person(name="b")]), OldModel(count=1)),
    Document("text", metadata={"page": 1}),
    Box(Box(Box(Box(Box(Box([NOON, {1: {2}}, {(1, 2): Mood.CALM}, UUID(int=1)])))))),
]
CHANGED = [
    ((1, (2,)), [1, [2]]),
    (Counter("aab"), {"a": 2, "b": 1}),
    (defaultdict(list, a=[1]), {"a": [1]}),
    (OrderedDict(a=1), {"a": 1}),
    (deque([1], maxlen=1), deque([1])),
    (Text("a"), "a"),
    ([bytearray(b"a"), memoryview(b"b")], [b"a", b"b"]),
    ("lone \ud800", "lone ?"),
    (ValueError("boom"), "ValueError('boom')"),
    ({Mood.CALM: 1, Level.HIGH: 2, Colour.RED: Colour.RED}, {"calm": 1, 3: 2, "red": Colour.RED}),
    ({UUID(int=1): 1, date(2026, 1, 2): 2}, {str(UUID(int=1)): 1, "2026-01-02": 2}),
    ({(NOON, 1): 1, time(1, 2): 2}, {(NOON.isoformat(), 1): 1, "01:02:00": 2}),
    (Box(Box(Box(Box(Box({Mood.CALM: (1,)}))))), Box(Box(Box(Box(Box({"calm": [1]})))))),
]


def label(value):
    return ascii(value).partition(" at 0x")[0][:40]


@pytest.mark.parametrize(("value", "loaded"), [*zip(KEPT, KEPT, strict=True), *CHANGED], ids=label)
def test_bytes_and_loaded_values_are_langgraphs(value, loaded):
    stored = ours.dumps_typed(value)
    assert stored == real.dumps_typed(value)
    assert ours.loads_typed(stored) == loaded
    assert repr(ours.loads_typed(stored)) == repr(real.loads_typed(stored)) == repr(loaded)


OWN_TYPES = {
    "send": lambda types, *_: types.Send("node", {"n": [1]}),
    "send with a timeout": lambda types, *_: types.Send("node", 1, timeout=2.5),
    "command": lambda types, *_: types.Command(update={"a": 1}, goto=[types.Send("b", 2), "c"], resume="yes"),
    "interrupt": lambda types, *_: [types.Interrupt({"ask": 1}, "abc")],
    "overwrite": lambda types, *_: types.Overwrite([1]),
    "task": lambda types, *_: types.PregelTask("id", "name", ["__pregel_pull", "name"], interrupts=[]),
    "snapshot": lambda types, *_: types.StateSnapshot({"a": 1}, [], {}, None, None, None, [], []),
    "delta": lambda _, serde_types, store: serde_types._DeltaSnapshot([NOON]),
    "item": lambda _, __, store: store.Item(value={}, key="k", namespace=("a",), created_at=NOON, updated_at=NOON),
    "found item": lambda _, __, store: store.SearchItem(("a",), "k", {"v": 1}, NOON, NOON, 0.5),
}


@pytest.mark.parametrize("make", OWN_TYPES.values(), ids=OWN_TYPES)
def test_each_side_loads_the_others_own_types_as_its_own(make):
    mine, theirs = make(types, serde_types, store), make(real_types, real_serde_types, real_store)
    assert ours.dumps_typed(mine) == real.dumps_typed(theirs)
    loaded = ours.loads_typed(real.dumps_typed(theirs))
    assert (type(loaded), loaded) == (type(mine), mine)
    assert real.loads_typed(ours.dumps_typed(mine)) == theirs


GRID = numpy.arange(6, dtype="<i4").reshape(2, 3)


@pytest.mark.parametrize("array", [GRID, GRID.T, GRID[:, ::2], numpy.array(1.5), numpy.array(["ab"])], ids=label)
def test_numpy_arrays(array):
    stored = ours.dumps_typed(array)
    assert stored == real.dumps_typed(array)
    numpy.testing.assert_array_equal(ours.loads_typed(stored), array, strict=True)


@pytest.mark.parametrize(
    "value", [{(0, 1)}, frozenset({(1, (2,))}), {Pair((1,), 2)}, {Spot((1, 2))}, Colour.PAIR], ids=label
)
def test_tuples_come_back_where_a_list_cannot_stand(value):
    assert ours.dumps_typed(value) == real.dumps_typed(value)
    assert ours.loads_typed(ours.dumps_typed(value)) == value


UNSTORABLE = [object(), [len], 2**64, 1j, range(2), {frozenset(): 1}, Box(numpy.float32(1)), numpy.array([None])]


@pytest.mark.parametrize("value", UNSTORABLE, ids=lambda value: type(value).__name__)
def test_a_value_that_cannot_be_encoded_is_an_error_unless_pickle_is_on(value):
    with pytest.raises(TypeError):
        ours.dumps_typed(value)
    lenient = JsonPlusSerializer(pickle_fallback=True)
    stored = lenient.dumps_typed(value)
    assert stored[0] == "pickle"
    assert type(lenient.loads_typed(stored)) is type(value)


def test_a_failed_dump_leaves_nothing_behind_for_the_next():
    with pytest.raises(TypeError, match="object.*pickle_fallback"):
        ours.dumps_typed([NOON, "before", object()])
    assert ours.dumps_typed([1]) == ("msgpack", b"\x91\x01")


def test_threads_share_a_serializer():
    values = [[Box([Person(name=str(n)), {UUID(int=n)}])] * 20 for n in range(100)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda value: ours.loads_typed(ours.dumps_typed(value)), values)) == values


def test_a_module_with_dumps_and_loads_serves_as_a_serializer():
    saver = InMemorySaver(serde=pickle)
    assert saver.get(save(saver, config(), "1", pair=(1, 2j)))["channel_values"] == {"pair": (1, 2j)}


def test_msgpack_without_its_binary_gives_the_same_bytes(tmp_path):
    value = "[{1}, {(1, 2): deque([{frozenset([frozenset([frozenset([Decimal(1)])])])}])}, b'\\x04\\xff']"
    code = f"""
        import sys, msgpack
        from collections import deque
        from decimal import Decimal
        from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
        stored = JsonPlusSerializer().dumps_typed({value})
        print(msgpack.Packer.__module__, stored, JsonPlusSerializer().loads_typed(stored) == {value})
    """
    assert printed(python(code, tmp_path, {"MSGPACK_PUREPYTHON": "1"})) == (
        f"msgpack.fallback {real.dumps_typed(eval(value))} True"
    )


def test_a_missing_msgpack_is_named(tmp_path):
    result = python("import sys; sys.modules['msgpack'] = None; import graphgen_runtime.checkpoint.memory", tmp_path)
    assert "pip install msgpack" in result.stderr
