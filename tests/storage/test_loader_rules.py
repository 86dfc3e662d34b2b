"""Stored bytes never choose what is imported or called. The rules are in docs/stored-format.md."""

import json
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Generic, Literal, NewType, NotRequired, TypedDict, TypeVar

import msgpack
import pytest

from graphgen_runtime.checkpoint.memory import InMemorySaver
from graphgen_runtime.checkpoint.serde.format import StoredDataError
from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from graphgen_runtime.engine.storage.allowlist import allowlist_for
from tests.storage.samples import Box, Colour, Level, Mood, Pair, Person, Spot, config, save, typed

SAMPLES = Box.__module__
DATA_FOR_CODE = {0: "x", 1: ["x"], 2: {"word": "x"}, 3: "x", 4: {"word": "x"}, 5: {"word": "x"}}
lenient = JsonPlusSerializer()


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """The name of an importable module that records each call into it."""
    (tmp_path / "plugin.py").write_text(
        "import dataclasses\n"
        "calls = []\n"
        "def function(word): calls.append(word)\n"
        "def __getattr__(name): calls.append(name); raise AttributeError(name)\n"
        "class Plain:\n"
        "    def __init__(self, word): calls.append(word)\n"
        "@dataclasses.dataclass\n"
        "class Record:\n"
        "    word: str\n"
        "    method = staticmethod(function)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield "plugin"
    sys.modules.pop("plugin", None)


@pytest.mark.parametrize(("code", "data"), DATA_FOR_CODE.items())
def test_a_module_that_the_data_names_is_not_imported(plugin, code, data, caplog):
    assert lenient.loads_typed(typed(code, plugin, "Record", data, "method")) == data
    assert plugin not in sys.modules
    assert "plugin.Record" in caplog.text


@pytest.mark.parametrize(("code", "data"), DATA_FOR_CODE.items())
@pytest.mark.parametrize("name", ["function", "Plain", "Record.method", "absent"])
def test_only_data_classes_of_an_imported_module_are_called(plugin, name, code, data):
    calls = __import__(plugin).calls
    calls.clear()
    assert lenient.loads_typed(typed(code, plugin, name, data, "method")) == data
    assert calls == []


def test_the_warning_says_how_to_allow_the_type_and_that_works(plugin, caplog):
    stored = typed(2, plugin, "Record", {"word": "x"})
    lenient.loads_typed(stored), lenient.loads_typed(stored)
    (warning,) = caplog.messages
    assert "allowed_msgpack_modules=[('plugin', 'Record')]" in warning
    allowing = JsonPlusSerializer(allowed_msgpack_modules=[("plugin", "Record")])
    assert allowing.loads_typed(stored) == sys.modules[plugin].Record("x")


def test_no_method_that_the_data_names_is_called(plugin):
    allowing = JsonPlusSerializer(allowed_msgpack_modules=[(plugin, "Record")])
    calls = __import__(plugin).calls
    calls.clear()
    assert allowing.loads_typed(typed(3, plugin, "Record", "x", "method")) == "x"
    assert allowing.loads_typed(typed(5, plugin, "Record", {"word": "x"}, "method")).word == "x"
    assert allowing.loads_typed(typed(3, "datetime", "datetime", 0, "fromtimestamp")) == 0
    assert "x" not in calls


def test_a_listed_name_that_is_not_a_class_is_refused(plugin):
    with pytest.raises(StoredDataError, match="plugin.function .* not a class"):
        JsonPlusSerializer(allowed_msgpack_modules=[(plugin, "function")]).loads_typed(
            typed(0, plugin, "function", "x")
        )
    assert "x" not in sys.modules[plugin].calls


@pytest.mark.parametrize(
    "listed", [(SAMPLES,), ("tests", "storage"), (SAMPLES, "Bo"), (SAMPLES, "*"), ("tests", "Box")]
)
def test_a_listed_prefix_allows_nothing(listed):
    loaded = JsonPlusSerializer(allowed_msgpack_modules=[listed]).loads_typed(lenient.dumps_typed(Box(1)))
    assert loaded == {"content": 1, "tags": []}


def test_an_allowlist_of_bare_names_is_refused():
    with pytest.raises(TypeError, match="classes and .module, class name. tuples"):
        JsonPlusSerializer(allowed_msgpack_modules=(SAMPLES, "Box"))


def test_strict_msgpack_rebuilds_only_value_types_and_listed_classes(monkeypatch):
    monkeypatch.setenv("LANGGRAPH_STRICT_MSGPACK", "true")
    strict = InMemorySaver(serde=JsonPlusSerializer())
    saved = save(strict, config(), "1", values=[date.max, Spot(1), Colour.RED, Pair(1, 2)])
    widened = strict.with_allowlist([(SAMPLES, "Spot")])
    assert widened.get(saved)["channel_values"]["values"] == [date.max, Spot(1), "red", {"left": 1, "right": 2}]
    assert strict.get(saved)["channel_values"]["values"] == [date.max, {"at": 1}, "red", {"left": 1, "right": 2}]


T = TypeVar("T")


@dataclass
class Holder(Generic[T]):
    unresolved: "OnlyForTypeCheckers"  # noqa: F821
    again: "Holder[Spot] | None"


class Schema(TypedDict):
    nested: Annotated[dict[str, list[Person | None]], Box]
    literal: NotRequired[Literal[Mood.CALM]]
    holder: Holder[NewType("Rank", Level)]
    callback: Callable[[Pair], int]


def test_the_allowlist_of_a_schema_has_the_classes_that_it_names_at_any_depth():
    expected = {(cls.__module__, cls.__name__) for cls in (Person, Colour, Mood, Holder, Spot, Level, Pair)}
    assert allowlist_for([Schema]) == expected


def test_a_class_whose_fields_have_changed_loads_as_plain_data_with_a_warning(caplog):
    assert lenient.loads_typed(typed(2, SAMPLES, "Spot", {"old_name": 1})) == {"old_name": 1}
    assert "Spot" in caplog.text


REFUSED = {
    "unknown tag": ("yaml", b"a: 1"),
    "no tag": (None, b"\x01"),
    "no bytes": ("msgpack", None),
    "text for bytes": ("msgpack", "\x01"),
    "empty": ("msgpack", b""),
    "null with data": ("null", b"\x01"),
    "bytes left over": ("msgpack", b"\x01\x01"),
    "bytes left over after a tuple key": ("msgpack", b"\x81\x90\x01\x01"),
    "bad text": ("msgpack", b"\xa1\xff"),
    "unknown extension": typed(42, "builtins", "set", []),
    "transcript": typed(8, "id", 3),
    "timestamp": ("msgpack", msgpack.packb(msgpack.Timestamp(1))),
    "timestamp in a dict": ("msgpack", msgpack.packb([{"at": msgpack.Timestamp(2**40, 1)}])),
    "short typed value": typed(0, "builtins", "set"),
    "unnamed typed value": typed(0, 1, 2, []),
    "value type in another form": typed(1, "builtins", "set", [[1]]),
    "impossible date": typed(1, "datetime", "date", [2026, 13, 1]),
    "array of objects": typed(6, "|O8", [1], "C", bytes(8)),
    "array with no type": typed(6, None, [1], "C", bytes(8)),
    "array of the wrong size": typed(6, "<i8", [2], "C", bytes(8)),
    "cut JSON": ("json", b'{"a": '),
    "pickle": ("pickle", pickle.dumps(1)),
}


@pytest.mark.parametrize("record", REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_read_is_an_error_and_never_none(record):
    with pytest.raises(StoredDataError):
        lenient.loads_typed(record)


def test_an_unknown_tag_is_also_the_error_that_langgraph_raises():
    with pytest.raises(NotImplementedError, match="yaml"):
        lenient.loads_typed(("yaml", b""))


def test_a_pickle_is_not_run_unless_pickle_is_on(plugin):
    record = "pickle", b"cplugin\nRecord\n(Vx\ntR."
    with pytest.raises(StoredDataError, match="pickle_fallback=True"):
        lenient.loads_typed(record)
    assert plugin not in sys.modules
    trusting = JsonPlusSerializer(pickle_fallback=True)
    assert trusting.loads_typed(record).word == "x"
    with pytest.raises(StoredDataError, match="cut off"):
        trusting.loads_typed(("pickle", record[1][:-1]))


LOOKALIKES = [
    {"lc": 2, "type": "constructor", "id": ["decimal", "Decimal"], "kwargs": {"value": "1"}},
    {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", "AIMessage"], "kwargs": {"content": ""}},
    {"lc": 1, "type": "secret", "id": ["HOME"]},
    ["builtins", "set", [1]],
    '{"lc": 2, "type": "constructor", "id": ["decimal", "Decimal"]}',
    "2026-01-01T00:00:00",
]


@pytest.mark.parametrize("value", LOOKALIKES, ids=range(len(LOOKALIKES)))
def test_a_users_data_stays_data_whatever_it_looks_like(value):
    assert lenient.loads_typed(lenient.dumps_typed(value)) == value
    assert lenient.loads_typed(("json", json.dumps(value).encode())) == value


def test_old_json_records_rebuild_only_listed_classes():
    spot, box = ({"lc": 2, "type": "constructor", "id": [*SAMPLES.split("."), name]} for name in ("Spot", "Box"))
    spot["kwargs"], box["kwargs"] = {"at": 1}, {"content": 1}
    by_method = {**spot, "method": "anything"}
    serde = JsonPlusSerializer(allowed_json_modules=[(*SAMPLES.split("."), "Spot")])
    assert serde.loads_typed(("json", json.dumps([spot, box, by_method]).encode())) == [Spot(1), box, by_method]
