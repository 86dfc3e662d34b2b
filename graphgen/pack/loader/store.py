"""Reads the three files that hold the libraries' code: an index, the bytecode, and compressed blocks."""

from __future__ import annotations

import marshal
import os
import sys
from _imp import extension_suffixes

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

    # The flags. Then the block, offset and size of the bytecode, and those of the source.
    Entry = tuple[int, int, int, int, int, int, int]

INDEX = "index.bin"
SWITCH = "GRAPHGEN_WAITING"
COMPRESSED, IN_BLOCK = 1, 2  # how a module's bytecode is stored, if not plainly
REWRITTEN, DEFINES, DEFERS_SCHEMAS = 4, 8, 16  # what waits in it
_KEPT_BLOCKS = 3


def platform() -> str:
    """What bytecode and native modules are good for."""
    return f"{sys.implementation.cache_tag} ({extension_suffixes()[0]})"


class Store:
    def __init__(self, home: str) -> None:
        self.home = home
        with open(os.path.join(home, INDEX), "rb") as file:
            packed_for = file.readline().decode().strip()
            if packed_for != platform():
                raise ImportError(
                    f"This folder was packed for {packed_for}, and this Python is {platform()}. "
                    "Pack it again on the Python and platform that you deploy."
                )
            self.index: dict[str, Any] = marshal.loads(file.read())
        self._recent: dict[int, bytes] = {}

    def listing(self, folder: str) -> dict[str, Entry]:
        """The modules of a folder, by their file names less `.py`."""
        folders = self.index["folders"]
        if isinstance(found := folders.get(folder, {}), bytes):
            found = folders[folder] = marshal.loads(found)
        return found

    def bytecode(self, entry: Entry) -> bytes:
        if entry[0] & IN_BLOCK:
            return self._from_block(*entry[1:4])
        data = self._read(self.index["bytecode"], *entry[2:4])
        if entry[0] & COMPRESSED:
            import zlib

            return zlib.decompressobj(zdict=self.index["samples"]).decompress(data)
        return data

    def source(self, entry: Entry) -> bytes:
        return self._from_block(*entry[4:])

    def _from_block(self, number: int, offset: int, size: int) -> bytes:
        if (block := self._recent.get(number)) is None:
            data = self._read(self.index["blocks"], *self.index["spans"][number])
            block = __import__(self.index["codec"]).decompress(data)
            self._recent = dict([*self._recent.items(), (number, block)][-_KEPT_BLOCKS:])
        return block[offset : offset + size]

    def _read(self, name: str, offset: int, size: int) -> bytes:
        # Opened each time: a descriptor that is kept would be shared with forks, and closed by daemons.
        with _open(os.path.join(self.home, name), "rb") as file:
            file.seek(offset)
            return file.read(size)


_open = open  # as Python's own imports, ours are deaf to a patch of `open`
