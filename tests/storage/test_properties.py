"""Seeded properties of the serializer, over random values and random damage."""

import re
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde import jsonplus as real_jsonplus

from graphgen_runtime.checkpoint.serde.format import StoredDataError
from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from graphgen_runtime.engine.storage.allowlist import VALUE_TYPES
from tests.storage.samples import Box, Colour, Level, Mood, Pair, Person, typed

ours, real = JsonPlusSerializer(), real_jsonplus.JsonPlusSerializer()
seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

text = st.text(max_size=8)
scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False) | text
keys = scalars | st.binary(max_size=4) | st.tuples(scalars, text)
plain = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(text, inner), max_leaves=5)
objects = st.dictionaries(text, plain, max_size=2)
calls = st.lists(st.fixed_dictionaries({"name": text, "args": objects, "id": text}), max_size=2)
leaves = st.one_of(
    scalars,
    st.binary(max_size=8),
    st.one_of(
        st.dates(),
        st.datetimes().map(lambda moment: moment.replace(fold=0)),
        st.times(),
        st.timedeltas(),
        st.uuids(),
        st.decimals(allow_nan=False),
    ),
    st.sampled_from([Colour.RED, Level.HIGH, Mood.CALM]),
    st.sets(text | st.integers(0, 9), max_size=1),
    st.builds(Person, name=text),
    st.builds(HumanMessage, text | st.lists(text | objects, max_size=2), id=text),
    st.builds(AIMessage, text, id=text, tool_calls=calls, response_metadata=objects),
    st.builds(ToolMessage, text, id=text, tool_call_id=text, artifact=plain),
)
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner) | st.dictionaries(keys, inner) | st.builds(Box, inner) | st.builds(Pair, inner, inner)
    ),
    max_leaves=12,
)


@settings(seeded, max_examples=300)
@given(values)
def test_a_value_round_trips_through_langgraphs_bytes(value):
    stored = ours.dumps_typed(value)
    assert stored == real.dumps_typed(value)
    loaded = ours.loads_typed(stored)
    assert loaded == value
    assert ours.dumps_typed(loaded) == stored


@settings(seeded, max_examples=60)
@given(values)
def test_a_record_that_is_cut_anywhere_or_runs_on_is_refused(value):
    tag, data = ours.dumps_typed([value])
    for damaged in [*(data[:length] for length in range(len(data))), data + b"\xc0"]:
        with pytest.raises(StoredDataError):
            ours.loads_typed((tag, damaged))


def described(value):
    return re.sub(r"lc_[0-9a-f-]{36}", "", repr(value))  # a message that has lost its id makes up another


@settings(seeded, max_examples=100)
@given(values)
def test_a_damaged_record_is_refused_or_loads_as_what_its_bytes_now_say(value):
    tag, data = ours.dumps_typed([value])
    # This reader imports nothing that the damaged bytes name.
    reference = real_jsonplus.JsonPlusSerializer(allowed_msgpack_modules=[Box, Pair, Person, Colour, Level, Mood])
    random = Random(data)
    for _ in range(30):
        at = random.randrange(len(data))
        damaged = data[:at] + random.randbytes(random.choice([0, 1, 1, 1, 2])) + data[at + 1 :]
        try:
            loaded = ours.loads_typed((tag, damaged))
        except StoredDataError:
            continue
        assert described(loaded) == described(reference.loads_typed((tag, damaged)))


@settings(seeded, max_examples=300)
@given(st.integers(0, 7), st.sampled_from(sorted(VALUE_TYPES)), plain)
def test_any_data_under_a_known_name_is_refused_or_loads_as_that_type(code, name, data):
    try:
        loaded = ours.loads_typed(typed(code, *name, data, "fromisoformat"))
    except StoredDataError:
        return
    kinds = {cls.__name__ for cls in type(loaded).__mro__}
    assert loaded == data or kinds & {name[1], "Pattern", "_DeltaSnapshot"}
