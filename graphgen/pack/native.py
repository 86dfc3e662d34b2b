"""Native libraries, less what only a debugger reads."""

from __future__ import annotations

import struct

_ELF_64_LITTLE = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<32xQQ6xHHHH2x")  # where the two tables are, and the size and number of each one's entries
_SEGMENT = struct.Struct("<8xQ16xQ")  # its offset and size in the file


def stripped(data: bytes) -> bytes:
    """The system's loader reads an ELF file's segments alone, so they stay byte for byte and where they are.

    `strip` moves them, and is known to break libraries that auditwheel has patched. Other formats are left as they are.
    """
    if not data.startswith(_ELF_64_LITTLE) or len(data) < _HEADER.size:
        return data
    segments_at, sections_at, segment_size, segments, section_size, sections = _HEADER.unpack_from(data)
    table = segments_at, segment_size * segments
    if not segments or not sections or segment_size < _SEGMENT.size or sum(table) > len(data):
        return data
    spans = [_SEGMENT.unpack_from(data, segments_at + number * segment_size) for number in range(segments)]
    spans = [(0, _HEADER.size), table, *(span for span in spans if span[1])]
    end = max(map(sum, spans))
    if max(end, sections_at + section_size * sections) != len(data):  # cut short, or with something of its own appended
        return data
    kept = bytearray(end)
    for offset, size in spans:
        kept[offset : offset + size] = data[offset : offset + size]
    kept[40:48], kept[60:64] = bytes(8), bytes(4)  # it has no table of sections now
    return bytes(kept)
