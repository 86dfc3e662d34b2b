"""Checkpoint ids as `uuid.UUID` objects, for programs that make their own checkpoints."""

import os
import uuid

from graphgen_runtime.engine.names import new_checkpoint_id


class UUID(uuid.UUID):
    __slots__ = ()

    @property
    def time(self) -> int:
        """Ticks of 100 ns since 1582. Before Python 3.14, `uuid.UUID` reads them in version 1's order."""
        return (self.int >> 80 << 12 | self.int >> 64 & 0xFFF) if self.version == 6 else super().time


def uuid6(node: int | None = None, clock_seq: int | None = None) -> UUID:
    """A time-ordered UUID. `node` and `clock_seq` are random unless they are given."""
    text = new_checkpoint_id(int.from_bytes(os.urandom(2)) if clock_seq is None else clock_seq)
    return UUID(text[:-12] + (os.urandom(6).hex() if node is None else f"{node & 2**48 - 1:012x}"))
