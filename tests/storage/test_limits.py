"""Within the limits, what is stored can be loaded. Past them, there is an error, never a crash."""

import msgpack
import pytest
from langchain_core.messages import AIMessage

from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from graphgen_runtime.engine.storage.format import MAX_BYTES, MAX_TYPED_DEPTH, StoredDataError
from tests.storage.samples import Box
from tests.support.environment import ROOT
from tests.support.workspace import printed, python

serde = JsonPlusSerializer()
WRAPPERS = {"list": lambda inner: [inner], "dict": lambda inner: {"k": inner}}


def nested(wrap, levels, value=1):
    for _ in range(levels):
        value = wrap(value)
    return value


def survives(value):
    stored = serde.dumps_typed(value)
    return serde.dumps_typed(serde.loads_typed(stored)) == stored  # comparing the values would recurse too deeply


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_lists_and_dicts_nest_a_thousand_deep(wrap):
    assert survives(nested(wrap, 1000))
    with pytest.raises(TypeError, match="Cannot store"):
        serde.dumps_typed(nested(wrap, 1025))


@pytest.mark.parametrize("place", [lambda value: value, Box, lambda value: nested(Box, 9, value)], ids=range(3))
def test_no_depth_is_written_that_cannot_be_read(place):
    outcomes = set()
    for levels in range(1018, 1027):
        try:
            outcomes.add(survives(place(nested(WRAPPERS["list"], levels, []))))
        except TypeError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize("innermost", [Box(1), AIMessage("a")], ids=["dataclass", "message"])
def test_objects_nest_to_their_limit(innermost):
    deepest = nested(Box, MAX_TYPED_DEPTH - 1, innermost)
    assert survives(deepest)
    with pytest.raises(TypeError, match=f"over {MAX_TYPED_DEPTH} objects deep"):
        serde.dumps_typed(Box(deepest))


def test_a_value_that_contains_itself_is_refused():
    items, box = [], Box(None)
    items += [items, items]
    box.content = [box, box]
    for value in (items, box):
        with pytest.raises(TypeError, match="Cannot store"):
            serde.dumps_typed(value)


def test_records_that_nest_too_deeply_are_refused():
    in_deque = nested(lambda inner: msgpack.ExtType(0, msgpack.packb(["collections", "deque", [inner]])), 5000)
    for data in (b"\x91" * 100_000 + b"\x01", msgpack.packb(in_deque)):
        with pytest.raises(StoredDataError, match="deep"):
            serde.loads_typed(("msgpack", data))
    with pytest.raises(StoredDataError):
        serde.loads_typed(("json", b"[" * 100_000))


@pytest.mark.parametrize("header", [b"\xdd", b"\xdf", b"\xdb", b"\xc6", b"\xc9"])
def test_a_length_larger_than_the_record_is_refused(header):
    with pytest.raises(StoredDataError):
        serde.loads_typed(("msgpack", header + b"\xff\xff\xff\xf0\x01"))


def test_both_kinds_of_nesting_together_fit_half_of_a_usual_stack():
    code = """
        import threading
        from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
        from tests.storage.samples import Box
        value, serde = 1, JsonPlusSerializer()
        for level in range(100_000):
            value = [value] if level % 1000 else Box(value)
        def store_and_load():
            print(type(serde.loads_typed(serde.dumps_typed(value))).__name__)
        threading.stack_size(4 * 2**20)
        threading.Thread(target=store_and_load).start()
    """
    assert printed(python(code, ROOT)) == "list"


@pytest.mark.slow
def test_the_size_of_one_value():
    largest = bytes(MAX_BYTES)
    assert len(serde.loads_typed(serde.dumps_typed(largest))) == MAX_BYTES
    for value in (largest + b"x", [largest]):
        with pytest.raises(TypeError, match="the limit is 268,435,456"):
            serde.dumps_typed(value)
    with pytest.raises(StoredDataError, match="the limit is"):
        serde.loads_typed(("msgpack", largest + b"x"))
