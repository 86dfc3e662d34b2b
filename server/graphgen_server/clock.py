"""Times and ids. Both sort as text in the order in which they were made."""

import os
import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime.fromtimestamp(0, UTC)
_latest = 0


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def now(plus_seconds: float = 0) -> str:
    """Never the same twice, so that rows sort in the order of their making."""
    global _latest
    microseconds = time.time_ns() // 1000
    _latest = microseconds + 1 if microseconds == _latest else microseconds
    return stamp(_EPOCH + timedelta(seconds=plus_seconds, microseconds=_latest))


def seconds_until(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp() - time.time()


def new_id() -> str:
    """A version 7 UUID: new rows go to the end of an index."""
    millis, random = f"{time.time_ns() // 1_000_000:012x}", os.urandom(10).hex()
    return f"{millis[:8]}-{millis[8:]}-7{random[:3]}-{'89ab'[int(random[3], 16) % 4]}{random[4:7]}-{random[7:19]}"
