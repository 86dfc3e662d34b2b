"""The libraries' part of a packed folder: the archive of their code, their other files, the loader and the stubs."""

from __future__ import annotations

import marshal
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path, PurePosixPath
from types import CodeType
from typing import Any

from graphgen.bundle.bytecode import pyc, without_columns
from graphgen.emit.output import MARK
from graphgen.pack import loader
from graphgen.pack.archive import archive
from graphgen.pack.libraries import Libraries

LOADER = "graphgen_pack"
_PLACEHOLDER = ".packed"  # so that the folder exists, also in a zip or a checkout
_LISTS = re.compile(rb"\b(listdir|scandir|iterdir|r?glob|os\.walk)\(")
_SOURCE_SUFFIX = re.compile(rb"""\.py["']""")
_STUB = f"""\
{MARK}. This library's code is packed in {LOADER}/, and importing it starts the loader there.
__import__("{LOADER}.start").start.take_over(globals())
""".encode()


def module_name(place: str) -> str:
    return place.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def compiled(source: bytes, place: str) -> bytes:
    return _if_valid(lambda: marshalled(compile(source, place, "exec", dont_inherit=True, optimize=0)))


def _if_valid(make_bytecode: Callable[[], bytes]) -> bytes:
    """Empty for a file that is not valid in this Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return make_bytecode()
    except (SyntaxError, ValueError, RecursionError):
        return b""


def marshalled(code: CodeType) -> bytes:
    return marshal.dumps(without_columns(code))


def with_bytecode(files: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    for name, data in files.items():
        yield name, data
        path = PurePosixPath(name)
        if path.suffix == ".py" and (bytecode := _if_valid(partial(pyc, data, name, checked=True))):
            yield str(path.parent / "__pycache__" / f"{path.stem}.{sys.implementation.cache_tag}.pyc"), bytecode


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

    def code_files(
        self, plan: Mapping[str, Any], code: Mapping[str, bytes], flags: Mapping[str, int], is_final: bool = False
    ) -> dict[str, bytes]:
        files = archive(self.sources, code, flags, self.tops, plan, is_final)
        return {f"{LOADER}/{name}": data for name, data in files.items()}
