"""Checkpoint ids and timestamps, formatted directly: `uuid` and `datetime` are slow to import and to call."""

import os
from time import gmtime, strftime, time_ns

# A version 6 UUID counts ticks of 100 ns from 15 October 1582.
_TICKS_BEFORE_1970 = 0x01B21DD213814000

_last_tick = 0
_node = ""
_second = (-1, "")


def new_checkpoint_id(step: int) -> str:
    """A version 6 UUID with `step` as its clock sequence. Each sorts after the last, however coarse the clock."""
    global _last_tick, _node
    tick = time_ns() // 100 + _TICKS_BEFORE_1970
    # No call or loop lies between reading `_last_tick` and setting it, so another thread cannot come between them.
    _last_tick = tick = tick if tick > _last_tick else _last_tick + 1
    if not _node:
        _node = os.urandom(6).hex()
    digits = hex(tick << 16 | 0x8000 | step & 0x3FFF)
    return f"{digits[2:10]}-{digits[10:14]}-6{digits[14:17]}-{digits[17:]}-{_node}"


def timestamp() -> str:
    """The time now, as `datetime.now(UTC).isoformat()` gives it."""
    global _second
    seconds, micros = divmod(time_ns() // 1000, 1_000_000)
    known, text = _second
    if seconds != known:
        text = strftime("%Y-%m-%dT%H:%M:%S", gmtime(seconds))
        _second = seconds, text
    return f"{text}.{str(micros).zfill(6)}+00:00" if micros else f"{text}+00:00"


def _start_afresh() -> None:
    global _node
    _node = ""


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
