from datetime import UTC, datetime
from random import Random
from uuid import UUID

import xxhash
from langgraph.checkpoint.base import id as real_id

from graphgen_runtime.checkpoint.base.id import uuid6
from graphgen_runtime.engine import names as ids
from graphgen_runtime.engine.xxh3 import portable_xxh3_128_hex


def test_the_portable_hash_is_xxh3_at_every_length():
    for length in [*range(600), 1023, 1024, 1025, 2048, 2049, 5000]:
        for data in (Random(length).randbytes(length), b"\xff" * length):
            assert portable_xxh3_128_hex(data) == xxhash.xxh3_128_hexdigest(data), length


def test_ids_carry_the_time_and_step_as_langgraphs_do():
    before, ours, after = real_id.uuid6(), real_id.UUID(ids.new_checkpoint_id(-1)), real_id.uuid6()
    assert before.time <= ours.time <= after.time
    assert (ours.version, ours.clock_seq) == (6, real_id.uuid6(clock_seq=-1).clock_seq)
    own = uuid6(node=5, clock_seq=3)
    assert (own.node, own.clock_seq, own.time) == (5, 3, real_id.UUID(own.hex).time)


def test_ids_rise_when_the_clock_stands_still_or_goes_back(monkeypatch):
    monkeypatch.setattr(ids, "_last_tick", 0)
    monkeypatch.setattr(ids, "time_ns", iter([2 * 10**18] * 3 + [10**18] * 3).__next__)
    made = [ids.new_checkpoint_id(step) for step in (5, 4, 3, 2, 1, 0)]
    assert made == sorted(set(made)) == [str(UUID(id)) for id in made]


def test_timestamps_are_iso_format(monkeypatch):
    for micros in (0, 7, 999_999):
        monkeypatch.setattr(ids, "time_ns", lambda micros=micros: 1_800_000_000 * 10**9 + micros * 1000)
        assert ids.timestamp() == datetime.fromtimestamp(1_800_000_000, UTC).replace(microsecond=micros).isoformat()
