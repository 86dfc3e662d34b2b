"""Watches ordinary imports: their order, which succeed, and what each module asks for while it loads."""

from __future__ import annotations

import builtins
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from importlib.util import resolve_name
from types import FrameType, ModuleType
from typing import Any, Protocol

_bootstrap: Any = sys.modules["_frozen_importlib"]


class Observer(Protocol):
    def leaves(self, name: str) -> None:
        """The module's own code stops running, for good or for an import. With no name, the probe's does."""

    def resumes(self, name: str) -> None:
        """The import is over, and the module's own code goes on."""


class Recorder:
    def __init__(self, folder: str, observer: Observer) -> None:
        self.folder, self.observer = os.path.join(folder, ""), observer
        self.stack: list[str] = []
        self.order: list[str] = []  # as they began
        self.clean: list[str] = []  # as they ended
        self.needs: defaultdict[str, set[str]] = defaultdict(set)
        self.supplies: defaultdict[str, set[str]] = defaultdict(set)  # what `__getattr__` imports for "module.name"
        self.clashes: set[str] = set()  # submodules whose package had another use for their name
        self.aliases: dict[str, tuple[str, str]] = {}  # entries of sys.modules that no import made
        self.seen_as_files: set[str] = set()
        self.known, self.count = set(sys.modules), len(sys.modules)

    def __enter__(self) -> Recorder:
        self.plain = _bootstrap._load_unlocked, builtins.__import__, _bootstrap._gcd_import
        _bootstrap._load_unlocked, _bootstrap._gcd_import = self._load, self._import_module
        builtins.__import__ = self._import
        sys.addaudithook(self._audit)
        for name in list(sys.modules):
            self.observer.leaves(name)
        return self

    def __exit__(self, *error: object) -> None:
        _bootstrap._load_unlocked, builtins.__import__, _bootstrap._gcd_import = self.plain

    def _load(self, spec: Any) -> ModuleType:
        name = spec.name
        parent, _, last = name.rpartition(".")
        if last in getattr(sys.modules.get(parent), "__dict__", ()):
            self.clashes.add(name)
        self._observe(self._leave)
        if self.stack:
            self.needs[self.stack[-1]].add(name)
        self.order.append(name)
        self.known.add(name)
        self.count += 1
        self.stack.append(name)
        try:
            module = self.plain[0](spec)
            self.clean.append(name)
            return module
        finally:
            self._observe(self._leave)
            self.stack.pop()
            if self.stack:
                self._observe(self.observer.resumes, self.stack[-1])

    def _observe(self, look: Callable[..., None], *arguments: str) -> None:
        try:
            look(*arguments)
        except Exception:  # a fault of ours must not reach a library, which might swallow it
            sys.__excepthook__(*sys.exc_info())
            os._exit(1)

    def _leave(self) -> None:
        name = self.stack[-1] if self.stack else ""
        for alias in sys.modules.keys() - self.known if len(sys.modules) != self.count else ():
            self.known.add(alias)
            self.aliases[alias] = name, getattr(sys.modules[alias], "__dict__", {}).get("__name__", "")
        self.count = len(sys.modules)
        self.observer.leaves(name)

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        module = self.plain[1](name, globals, locals, fromlist, level)
        if self.stack:
            source = resolve_name("." * level + name, globals["__package__"]) if level else name
            self._note(source, *(f"{source}.{each}" for each in fromlist or ()))
        return module

    def _import_module(self, name: str, package: str | None = None, level: int = 0) -> ModuleType:
        module = self.plain[2](name, package, level)
        if self.stack:
            self._note(resolve_name("." * level + name, package))
        return module

    def _note(self, *needed: str) -> None:
        self.needs[self.stack[-1]].update(needed)
        frame: FrameType | None = sys._getframe(2)
        while frame and frame.f_code.co_name != "<module>":
            code = frame.f_code
            if code.co_argcount == 1 and code is getattr(frame.f_globals.get("__getattr__"), "__code__", None):
                self.supplies[f"{frame.f_globals['__name__']}.{frame.f_locals[code.co_varnames[0]]}"].update(needed)
            frame = frame.f_back

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        """A library that lists its folder or opens its own source needs those files on disk."""
        if event in ("open", "os.listdir", "os.scandir") and self.stack and isinstance(args[0], str | os.PathLike):
            path = str(os.fspath(args[0]))
            if not path.startswith(self.folder) or (event == "open" and not path.endswith(".py")):
                return
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if not caller.startswith(("importlib", "_frozen_importlib", "pkgutil", "tokenize", "graphgen_pack")):
                self.seen_as_files.add(path[len(self.folder) :].replace(os.sep, "/"))

    def _with_supplied(self, needed: set[str]) -> set[str]:
        """A `__getattr__` that stores its answer imports nothing for the second module that asks."""
        return needed.union(*(self.supplies[name] for name in needed & self.supplies.keys()))

    def facts(self) -> dict[str, Any]:
        clean = set(self.clean)
        modules = {*sys.modules, *self.order}  # one that failed may have closed a cycle
        for name in self.clean:
            parent, _, last = name.rpartition(".")
            if parent and getattr(sys.modules.get(parent), "__dict__", {}).get(last) is not sys.modules.get(name):
                self.clashes.add(name)
        return {
            "order": [name for name in dict.fromkeys(self.order) if name in clean],
            "clean": self.clean,
            "needs": {name: self._with_supplied(needed) & modules for name, needed in self.needs.items()},
            "supplies": {name: self._with_supplied(needed) & modules for name, needed in self.supplies.items()},
            "clashes": self.clashes,
            "aliases": self.aliases,
            "seen_as_files": self.seen_as_files,
            "standard": [name for name in sys.modules if _is_standard_submodule(name)],
            "locks_rebuild": hasattr(sys.modules.get("pydantic.main"), "_rebuild_lock"),
        }


def _is_standard_submodule(name: str) -> bool:
    parent, _, last = name.rpartition(".")
    is_attribute = getattr(sys.modules.get(parent), "__dict__", {}).get(last) is sys.modules[name]
    return is_attribute and name.partition(".")[0] in sys.stdlib_module_names
