"""A frame's line. `f_lineno` scans the code from its start, which is quadratic over a module of builder calls."""

from __future__ import annotations

from bisect import bisect_right
from types import CodeType, FrameType

_NEAR_THE_START = 2_000  # bytes of bytecode

# The last long code that was asked about, where each of its ranges starts, and their lines
_table: tuple[CodeType | None, list[int], list[int]] = (None, [], [])


def line_of(frame: FrameType) -> int:
    global _table
    if frame.f_lasti < _NEAR_THE_START:
        return frame.f_lineno
    code, starts, lines = _table
    if code is not frame.f_code:
        ranges = list(frame.f_code.co_lines())
        code, starts, lines = _table = frame.f_code, [each[0] for each in ranges], [each[2] or 0 for each in ranges]
    return lines[bisect_right(starts, frame.f_lasti) - 1]
