"""Finds packed modules at the paths where their files would be, so `__file__`, `__path__` and `pkgutil` work."""

from __future__ import annotations

import marshal
import os
import sys
from _frozen_importlib import ModuleSpec, _call_with_frames_removed  # type: ignore[attr-defined]
from _frozen_importlib_external import (  # type: ignore[attr-defined]
    FileFinder,
    SourceFileLoader,
    _get_supported_file_loaders,
    spec_from_file_location,
)
from _imp import _fix_co_filename  # type: ignore[attr-defined]

from .gate import hide_frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, ModuleType

    from .store import Entry, Store

    Prepare = Callable[[ModuleType, int], None]  # takes a module whose code is about to run, and its flags


class PackedLoader(SourceFileLoader):
    entry: Entry
    store: Store
    prepare: Prepare

    def exec_module(self, module: ModuleType) -> None:
        self.prepare(module, self.entry[0])
        _call_with_frames_removed(exec, self.own_code(), vars(module))

    def own_code(self) -> CodeType:
        if not self.entry[3]:
            return self.get_code(self.name)
        code = marshal.loads(self.store.bytecode(self.entry))
        _fix_co_filename(code, self.path)
        return code

    def get_code(self, name: str | None) -> CodeType:
        """As it is written, for `runpy` and the like."""
        return self.source_to_code(self.get_data(self.path), self.path)

    def get_data(self, path: str) -> bytes:
        return self.store.source(self.entry) if path == self.path else super().get_data(path)


hide_frames(PackedLoader.exec_module)


class Finder:
    """Serves one folder. What the index lacks is looked for on disk."""

    def __init__(self, store: Store, prepare: Prepare, path: str, folder: str) -> None:
        self.store, self.prepare, self.path, self.folder = store, prepare, path, folder
        self.files = FileFinder(path, *_get_supported_file_loaders())

    def find_spec(self, name: str, target: object = None) -> ModuleSpec | None:
        last = name.rpartition(".")[2]
        if entry := self.store.listing(f"{self.folder}{last}/").get("__init__"):
            return self._spec(name, entry, os.path.join(self.path, last, "__init__.py"), os.path.join(self.path, last))
        if entry := self.store.listing(self.folder).get(last):
            return self._spec(name, entry, os.path.join(self.path, f"{last}.py"))
        is_packed = f"{self.folder}{last}/" in self.store.index["folders"]
        found = self.files.find_spec(name)
        is_stub = is_packed and not self.folder and found is not None and found.submodule_search_locations is None
        if is_packed and (found is None or is_stub):  # a folder with no `__init__.py`: a part of a namespace package
            found = ModuleSpec(name, None)
            found.submodule_search_locations = [os.path.join(self.path, last)]
        return found

    def _spec(self, name: str, entry: Entry, file: str, package: str = "") -> ModuleSpec:
        loader = PackedLoader(name, file)
        loader.entry, loader.store, loader.prepare = entry, self.store, self.prepare
        return spec_from_file_location(  # type: ignore[return-value]
            name, file, loader=loader, submodule_search_locations=[package] if package else None
        )

    def invalidate_caches(self) -> None:
        self.files.invalidate_caches()

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """`pkgutil` calls this."""
        import pkgutil

        found = dict(pkgutil.iter_importer_modules(self.files))  # type: ignore[attr-defined]
        found |= {name: False for name in self.store.listing(self.folder) if name != "__init__" and "." not in name}
        for folder in self.store.index["folders"]:
            parent, slash, name = folder[:-1].rpartition("/")
            if name and parent + slash == self.folder and "__init__" in self.store.listing(folder):
                found[name] = True
        return ((prefix + name, is_package) for name, is_package in sorted(found.items()))


def install(store: Store, prepare: Prepare, root: str) -> None:
    inside = os.path.join(os.path.abspath(root), "")

    def finder_of(entry: str) -> Finder:
        path = os.path.abspath(entry)
        folder = os.path.join(path, "")
        relative = folder[len(inside) :].replace(os.sep, "/")
        if not folder.startswith(inside) or relative not in store.index["folders"]:
            raise ImportError("not a packed folder")
        return Finder(store, prepare, path, relative)

    sys.path_hooks.insert(0, finder_of)
    for entry in list(sys.path_importer_cache):
        if os.path.join(os.path.abspath(entry), "").startswith(inside):
            sys.path_importer_cache.pop(entry, None)
