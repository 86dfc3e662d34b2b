"""Goes into each bundle as `graphgen_runtime._bundle`, and finds the runtime's modules there.

A zip compresses each member alone, so an archive holds the runtime as two members: all the source, and all the
bytecode. That is a third smaller, and quicker to load. Another version of Python uses the source.
"""

from __future__ import annotations

import marshal
import os
import sys
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from types import ModuleType
    from typing import NoReturn

SOURCE = "source.txt"
BYTECODE = "bytecode.{}"
SEPARATOR = "\f# "  # then a module's path, on the line before its source
VENDOR = "graphgen_vendor"

_TOP = os.path.dirname(__file__)
_left_out: dict[str, str] = {}
_members: dict[str, dict] = {}


class LeftOutError(ImportError):
    """The program used a layer of the runtime that its bundle does not hold."""


def install(*, packed: bool, vendored: bool, left_out: dict[str, tuple[str, str]]) -> None:
    """`left_out` gives, for each absent layer, its feature and the paths of its modules."""
    if sys.hexversion < 0x030B0000:
        raise ImportError(f"This bundle needs Python 3.11 or later, not {sys.version.split()[0]}")
    for layer, (feature, paths) in left_out.items():
        message = f"{feature} needs a layer that this bundle leaves out. Run graphgen bundle again with: --with {layer}"
        _left_out.update(dict.fromkeys(paths.split(), message))
    if vendored:  # last, so that an installed msgpack, which has a C extension, is preferred
        sys.path.append(os.path.join(os.path.dirname(_TOP), VENDOR))
    sys.path_hooks.insert(0, lambda folder: _Finder(folder, packed))
    sys.path_importer_cache.pop(_TOP, None)


class _Finder:
    """Serves one folder of the runtime."""

    def __init__(self, folder: str, packed: bool) -> None:
        if not os.path.join(folder, "").startswith(os.path.join(_TOP, "")):
            raise ImportError("not a folder of graphgen's runtime")
        self.prefix = os.path.join(folder, "")[len(_TOP) + 1 :].replace(os.sep, "/")
        self.files = None if packed else FileFinder(folder, (SourceFileLoader, [".py"]))

    def find_spec(self, name: str, target: object = None) -> ModuleSpec | None:
        stem = self.prefix + name.rpartition(".")[2]
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if path in _left_out:
                return ModuleSpec(name, _Refusal(_left_out[path]))  # type: ignore[arg-type]
        if self.files:
            return self.files.find_spec(name)
        for member in (_bytecode, _sources):
            for path in (f"{stem}.py", f"{stem}/__init__.py"):
                if path in member():
                    origin = os.path.join(_TOP, *path.split("/"))
                    spec = ModuleSpec(name, _Packed(path), origin=origin)  # type: ignore[arg-type]
                    spec.has_location = True
                    if path != f"{stem}.py":
                        spec.submodule_search_locations = [os.path.dirname(origin)]
                    return spec
        return None


class _Refusal:
    def __init__(self, message: str) -> None:
        self.message = message

    def create_module(self, spec: object) -> NoReturn:
        raise LeftOutError(self.message)

    exec_module = create_module


class _Packed:
    def __init__(self, path: str) -> None:
        self.path = path

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if data := _bytecode().pop(self.path, None):
            code = marshal.loads(data)
        else:
            code = compile(_sources()[self.path], f"graphgen_runtime/{self.path}", "exec", dont_inherit=True)
        exec(code, vars(module))

    def get_source(self, name: str) -> str:
        return _sources()[self.path]


def _read(name: str) -> bytes:
    return __spec__.loader.get_data(os.path.join(_TOP, name))  # type: ignore[union-attr]


def _bytecode() -> dict[str, bytes]:
    if BYTECODE not in _members:
        try:
            _members[BYTECODE] = marshal.loads(_read(BYTECODE.format(sys.implementation.cache_tag)))
        except OSError:  # another version of Python made the bundle
            _members[BYTECODE] = {}
    return _members[BYTECODE]


def _sources() -> dict[str, str]:
    if SOURCE not in _members:
        _members[SOURCE] = dict(part.split("\n", 1) for part in _read(SOURCE).decode().split(SEPARATOR)[1:])
    return _members[SOURCE]
