"""Writes the three files that `loader/store.py` reads: an index, the bytecode, and blocks of what is seldom needed."""

from __future__ import annotations

import hashlib
import marshal
import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any

from graphgen.pack.loader.store import COMPRESSED, IN_BLOCK, INDEX, platform

_SOURCE_BLOCK_BYTES = 1_500_000
_BYTECODE_BLOCK_BYTES = 250_000
_WINDOW_BYTES = 2**15  # zlib's


class _Blocks:
    """Files that are compressed together."""

    def __init__(self) -> None:
        self.blocks: list[bytearray] = []

    def add(self, files: Mapping[str, bytes], size: int) -> dict[str, tuple[int, int, int]]:
        """Gives each one's block, offset and size."""
        places: dict[str, tuple[int, int, int]] = {}
        for name, data in files.items():
            if not places or len(self.blocks[-1]) >= size:
                self.blocks.append(bytearray())
            places[name] = len(self.blocks) - 1, len(self.blocks[-1]), len(data)
            self.blocks[-1] += data
        return places

    def compressed(self, is_final: bool) -> tuple[str, list[bytes]]:
        """The name of the module that reads them, and the blocks."""
        if not is_final:
            return "zlib", [zlib.compress(block, 0) for block in self.blocks]
        try:
            import lzma
        except ImportError:  # a Python that was built without it
            return "zlib", [zlib.compress(block, 9) for block in self.blocks]

        def compress(block: bytearray) -> bytes:
            window = max(len(block), _WINDOW_BYTES)
            return lzma.compress(block, filters=[{"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": window, "pb": 0}])

        with ThreadPoolExecutor(4) as pool:
            return "lzma", list(pool.map(compress, self.blocks))


def archive(
    sources: Mapping[str, bytes],
    code: Mapping[str, bytes],
    flags: Mapping[str, int],
    libraries: Collection[str],
    plan: Mapping[str, Any],
    is_final: bool,
) -> dict[str, bytes]:
    """All by the places of modules. One that is not in `code` is compiled when it is imported."""
    blocks = _Blocks()
    # A package may read its own source whenever it is imported, as anyio does, so those are in small blocks.
    outer = {name: sources[name] for name in sources if name.endswith("/__init__.py") and name.count("/") <= 2}
    source_at = blocks.add(outer, _WINDOW_BYTES)
    source_at |= blocks.add({name: sources[name] for name in sources if name not in outer}, _SOURCE_BLOCK_BYTES)
    code_at = blocks.add({name: code[name] for name in sources if flags.get(name, 0) & IN_BLOCK}, _BYTECODE_BLOCK_BYTES)
    samples = _samples([code[name] for name in sources if flags.get(name, 0) & COMPRESSED])
    bytecode = bytearray()
    folders: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for name in sources:
        if name not in code_at:
            data = _deflated(code[name], samples) if flags.get(name, 0) & COMPRESSED else code.get(name, b"")
            code_at[name] = 0, len(bytecode), len(data)
            bytecode += data
        parts = name.split("/")
        for depth in range(len(parts)):
            listing = folders["".join(f"{part}/" for part in parts[:depth])]
        listing[parts[-1].removesuffix(".py")] = flags.get(name, 0), *code_at[name], *source_at[name]
    codec, pieces = blocks.compressed(is_final)
    contents, sizes = {"bytecode": bytes(bytecode), "blocks": b"".join(pieces)}, list(map(len, pieces))
    # A process that outlives its folder's replacement gets an error from these names, and not another's bytes.
    names = {kind: f"{kind}-{hashlib.sha256(data).hexdigest()[:8]}.bin" for kind, data in contents.items()}
    index = {
        **names,
        "codec": codec,
        "samples": samples,
        "spans": list(zip(accumulate(sizes, initial=0), sizes, strict=False)),
        "folders": {folder: marshal.dumps(listing, 2) for folder, listing in folders.items()},
        "libraries": dict.fromkeys(sorted(libraries)),
        "plan": plan,
    }
    files = {names[kind]: data for kind, data in contents.items()}
    return files | {INDEX: f"{platform()}\n".encode() + marshal.dumps(index, 2)}


def _samples(modules: Sequence[bytes]) -> bytes:
    """Small modules are much alike, so zlib does better when it starts with a few of them in its window."""
    small = [each for each in modules if len(each) < _WINDOW_BYTES // 10]
    return b"".join(small[:: sum(map(len, small)) // _WINDOW_BYTES + 1])[-_WINDOW_BYTES:]


def _deflated(data: bytes, samples: bytes) -> bytes:
    compressor = zlib.compressobj(9, zdict=samples)
    return compressor.compress(data) + compressor.flush()
