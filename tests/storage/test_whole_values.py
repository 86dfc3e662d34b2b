"""Nested and generic classes, aliases, `init=False` fields and time zones load as they were saved."""

import pickle
import subprocess
import sys
from collections import Counter, deque
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo

import msgpack
import pydantic
import pytest
from langgraph.checkpoint.serde import jsonplus as real_jsonplus

from graphgen_runtime.checkpoint.serde.format import StoredDataError
from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from graphgen_runtime.engine.storage import serializer
from graphgen_runtime.engine.storage.allowlist import allowlist_for
from tests.storage.programs import kinds
from tests.storage.samples import Box, typed
from tests.support.environment import ROOT, second_oracle

ours, real = JsonPlusSerializer(), real_jsonplus.JsonPlusSerializer()
VALUES = list(kinds.values(300))
KINDS = kinds.__name__


def loaded_elsewhere(python, package, records):
    command = [python, "-c", f"import {KINDS} as kinds; kinds.show({package!r})"]
    result = subprocess.run(command, cwd=ROOT, input=pickle.dumps(records), capture_output=True, check=True)
    return result.stdout.decode().splitlines()


def test_values_load_as_they_were_saved_with_no_warning(caplog):
    for value in VALUES:
        loaded = ours.loads_typed(ours.dumps_typed(value))
        assert (type(loaded), repr(loaded)) == (type(value), repr(value))
    assert not caplog.messages


def test_they_load_in_a_process_that_has_not_made_the_generic_classes():
    records = [*map(ours.dumps_typed, VALUES)]
    assert loaded_elsewhere(sys.executable, "graphgen_runtime", records) == [*map(repr, VALUES)]


@pytest.mark.parametrize("release", ["1.2.9", "1.3.6"])
def test_langgraph_reads_our_bytes_as_it_reads_its_own(release):
    python = sys.executable if release == "1.2.9" else second_oracle()
    lines = loaded_elsewhere(
        python, "langgraph", [serde.dumps_typed(each) for each in VALUES for serde in (ours, real)]
    )
    assert len(lines) == 2 * len(VALUES) and lines[::2] == lines[1::2]


def test_bytes_without_notes_load_as_on_langgraph():
    for stored in map(real.dumps_typed, VALUES):
        assert repr(ours.loads_typed(stored)) == repr(real.loads_typed(stored))


def test_strict_loading_rebuilds_only_the_nested_and_generic_classes_that_are_named():
    value = [kinds.Outer.Row(1), kinds.Page[kinds.Outer.Stage](item="sent")]
    stored, plain = ours.dumps_typed(value), [{"item": 1}, {"item": "sent"}]
    for listed in ([], [kinds.Outer, (KINDS, "Row")]):
        assert JsonPlusSerializer(allowed_msgpack_modules=listed).loads_typed(stored) == plain
    for listed in ([*map(type, value)], allowlist_for(map(type, value))):
        assert repr(JsonPlusSerializer(allowed_msgpack_modules=listed).loads_typed(stored)) == repr(value)


@pytest.mark.parametrize(
    "named", [[KINDS, "Outer.Middle"], [KINDS, "pydantic.BaseModel"], [KINDS, "values"], ["this", "s"], [KINDS, ""]]
)
def test_notes_choose_nothing_to_import_or_call(named):
    stored = typed(2, Box.__module__, "Box", {"content": 1}, msgpack.packb({"class": named}))
    for serde in (ours, JsonPlusSerializer(allowed_msgpack_modules=[Box])):
        assert serde.loads_typed(stored) == {"content": 1}
    generic = typed(5, KINDS, "Page[x]", {"item": 1}, "", msgpack.packb({"class": [KINDS, "Page", named]}))
    assert type(ours.loads_typed(generic)) is kinds.Page and "this" not in sys.modules


@pytest.mark.parametrize("notes", [1, {"class": 1}, {"class": []}, {"class": [KINDS, 2]}])
def test_damaged_notes_are_refused(notes):
    with pytest.raises(StoredDataError):
        ours.loads_typed(typed(2, KINDS, "Row", {"item": 1}, msgpack.packb(notes)))


@pytest.mark.parametrize("zone", ["No/Where", "../etc/passwd", "Asia/Tokyo"])
def test_a_zone_that_is_unknown_or_has_other_rules_keeps_the_instant(zone):
    text = "2025-01-01T00:00:00+01:00"
    stored = typed(3, "datetime", "datetime", text, "fromisoformat", msgpack.packb({"zone": zone}))
    assert ours.loads_typed(stored) == datetime.fromisoformat(text)


class Secretive(pydantic.BaseModel):
    token: str = pydantic.Field("", exclude=True)


class Seasonal(tzinfo):
    def utcoffset(self, moment):
        return timedelta(hours=moment.month)


def local():
    @dataclass
    class Local:
        pass

    return Local()


LOSSY = [local(), Secretive(), Counter(), deque(maxlen=1), {date.min: 1}, Box((1,))]


@pytest.mark.parametrize(
    "value", [*LOSSY, datetime(2025, 1, 1, tzinfo=Seasonal())], ids=lambda each: type(each).__name__
)
def test_saving_what_cannot_come_back_whole_warns_once(value, caplog):
    serializer._encoder_for.cache_clear()
    ours.dumps_typed(value), ours.dumps_typed([value, value])
    (warning,) = caplog.messages
    assert "will not come back whole" in warning
