"""The libraries' part of a packed folder: the index, the bytecode, the source, the loader and the stubs."""

from __future__ import annotations

import ast
import hashlib
import marshal
import re
import sys
import warnings
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from importlib.machinery import EXTENSION_SUFFIXES
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import Any

from graphgen.bundle.bytecode import pyc, without_columns
from graphgen.emit.output import MARK
from graphgen.pack import loader
from graphgen.pack.libraries import Libraries
from graphgen.pack.loader.store import COMPRESSED, INDEX, platform

LOADER = "graphgen_pack"
_BLOCK_BYTES = 600_000  # of source, compressed together
_WINDOW_BYTES = 2**15  # zlib's
_PLACEHOLDER = ".packed"  # so that the folder exists, also in a zip or a checkout
_LISTS = re.compile(rb"\b(listdir|scandir|iterdir|r?glob|os\.walk)\(")
_SOURCE_SUFFIX = re.compile(rb"""\.py["']""")
_STUB = f"""\
{MARK}. This library's code is packed in {LOADER}/, and importing it starts the loader there.
__import__("{LOADER}.start").start.take_over(globals())
""".encode()


def module_name(place: str) -> str:
    return place.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def compiled(source: bytes | ast.Module, place: str) -> bytes:
    """Empty for a file that is not valid in this Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return marshal.dumps(without_columns(compile(source, place, "exec", dont_inherit=True, optimize=0)))
    except (SyntaxError, ValueError, RecursionError):
        return b""


def with_bytecode(files: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    for name, data in files.items():
        yield name, data
        path = PurePosixPath(name)
        if path.suffix == ".py" and compiled(data, name):
            cached = path.parent / "__pycache__" / f"{path.stem}.{sys.implementation.cache_tag}.pyc"
            yield str(cached), pyc(data, name, checked=True)


class Layout:
    def __init__(self, libraries: Libraries, unpacked: Collection[str]) -> None:
        """`unpacked` are the places of modules that stay ordinary files."""
        every = libraries.files
        self.tops = libraries.tops()
        self.sources = {
            name: every[name] for name in sorted(every) if name not in unpacked and self._is_module(name, every)
        }
        self._bytecode: dict[str, bytes] = {}
        own = {f"{LOADER}/{file.name}": file.read_bytes() for file in Path(loader.__file__).parent.glob("*.py")}
        self.plain = dict(with_bytecode({name: every[name] for name in every.keys() - self.sources.keys()} | own))
        for top in {name.partition("/")[0].removesuffix(".py") for name in self.sources}:
            self.plain.setdefault(f"{top}.py", _STUB)
        for name, source in self.sources.items():
            if b"__file__" in source or b"__path__" in source:
                self.show(name, with_neighbours=bool(_LISTS.search(source) and _SOURCE_SUFFIX.search(source)))

    def _is_module(self, name: str, every: Collection[str]) -> bool:
        if not name.endswith(".py") or name.partition("/")[0].removesuffix(".py") not in self.tops:
            return False
        # Where a library has a module in both forms, Python takes the native one.
        return not any(name.removesuffix(".py") + suffix in every for suffix in EXTENSION_SUFFIXES)

    def show(self, place: str, with_neighbours: bool = False) -> None:
        """Have a copy of a module's source on disk too, or of a folder's, for code that goes by paths."""
        folder = place.rpartition("/")[0] if with_neighbours else place.rstrip("/")
        for name in [place] if place in self.sources and not with_neighbours else self.sources:
            if name == place or (folder and name.startswith(f"{folder}/")):
                if name.count("/") == 1 and name.endswith("/__init__.py"):  # Python would take it for the stub
                    self.plain[name.replace("__init__.py", _PLACEHOLDER)] = b""
                elif "/" in name:
                    self.plain[name] = self.sources[name]

    def bytecode(self, place: str) -> bytes:
        if place not in self._bytecode:
            self._bytecode[place] = compiled(self.sources[place], place)
        return self._bytecode[place]

    @cached_property
    def _blocks(self) -> tuple[list[bytearray], dict[str, tuple[int, int, int]]]:
        """The source in blocks, and where each file is in them."""
        blocks, places = [bytearray()], {}
        # A package may read its own source whenever it is imported, as anyio does, so those are in small blocks.
        for name, source in sorted(self.sources.items(), key=lambda each: not _is_outer_package(each[0])):
            if len(blocks[-1]) >= (_WINDOW_BYTES if _is_outer_package(name) else _BLOCK_BYTES):
                blocks.append(bytearray())
            places[name] = len(blocks) - 1, len(blocks[-1]), len(source)
            blocks[-1] += source
        return blocks, places

    @cached_property
    def _quickly_compressed(self) -> list[bytes]:
        return [zlib.compress(block, 0) for block in self._blocks[0]]

    def code_files(
        self, plan: Mapping[str, Any], code: Mapping[str, bytes], flags: Mapping[str, int], is_final: bool = False
    ) -> dict[str, bytes]:
        """A module that is not in `code` is compiled when it is imported."""
        blocks, places = self._blocks
        bytecode, samples = (
            bytearray(),
            _samples([code[name] for name in sorted(code) if flags.get(name, 0) & COMPRESSED]),
        )
        folders: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for name in self.sources:
            data = _deflated(code[name], samples) if flags.get(name, 0) & COMPRESSED else code.get(name, b"")
            parts = name.split("/")
            for depth in range(len(parts)):
                listing = folders["".join(f"{part}/" for part in parts[:depth])]
            listing[parts[-1].removesuffix(".py")] = len(bytecode), len(data), flags.get(name, 0), *places[name]
            bytecode += data
        codec, pieces = _compressed(blocks) if is_final else ("zlib", self._quickly_compressed)
        source, sizes = b"".join(pieces), list(map(len, pieces))
        # A process that outlives its folder's replacement gets an error from these names, and not another's bytes.
        names = {"bytecode": _named("bytecode", bytecode), "source": _named("source", source)}
        index = {
            **names,
            "codec": codec,
            "samples": samples,
            "blocks": list(zip(accumulate(sizes, initial=0), sizes, strict=False)),
            "folders": {folder: marshal.dumps(listing, 2) for folder, listing in folders.items()},
            "libraries": dict.fromkeys(sorted(self.tops)),
            "plan": plan,
        }
        return {
            f"{LOADER}/{names['bytecode']}": bytes(bytecode),
            f"{LOADER}/{names['source']}": source,
            f"{LOADER}/{INDEX}": f"{platform()}\n".encode() + marshal.dumps(index, 2),
        }


def _is_outer_package(place: str) -> bool:
    return place.endswith("/__init__.py") and place.count("/") <= 2


def _samples(modules: list[bytes]) -> bytes:
    """Small modules are much alike, so zlib does better when it starts with a few of them in its window."""
    small = [each for each in modules if len(each) < _WINDOW_BYTES // 10]
    return b"".join(small[:: sum(map(len, small)) // _WINDOW_BYTES + 1])[-_WINDOW_BYTES:]


def _deflated(data: bytes, samples: bytes) -> bytes:
    compressor = zlib.compressobj(9, zdict=samples)
    return compressor.compress(data) + compressor.flush()


def _compressed(blocks: list[bytearray]) -> tuple[str, list[bytes]]:
    """The name of the module that reads them, and the blocks."""
    try:
        import lzma
    except ImportError:  # a Python that was built without it
        return "zlib", [zlib.compress(block, 9) for block in blocks]
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": 2 * _BLOCK_BYTES, "pb": 0}]
    return "lzma", [lzma.compress(block, filters=filters) for block in blocks]


def _named(kind: str, data: bytes | bytearray) -> str:
    return f"{kind}-{hashlib.sha256(data).hexdigest()[:8]}.bin"
