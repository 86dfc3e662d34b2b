"""Surrounds each import of a library, outside Python's lock for its module."""

from __future__ import annotations

import _frozen_importlib
import sys

from .turns import TURNS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Set
    from types import ModuleType
    from typing import Any

bootstrap: Any = _frozen_importlib


def import_module(name: str) -> ModuleType:
    __import__(name)
    return sys.modules[name]


class Gate:
    def __init__(self, libraries: Set[str]) -> None:
        self.libraries = libraries  # their top-level names
        self.entries: Mapping[str, str] = {}  # for each member of an import cycle, the one at which it is entered
        self.aliases: Mapping[str, tuple[str, str]] = {}  # the module that gives this second name, and the first name
        self.after: dict[str, Callable[[ModuleType], None]] = {}  # each is called once, with the module of its key
        self.when_idle: Callable[[], None] | None = None
        self.entered: set[str] = set()
        self.plain_find_and_load = bootstrap._find_and_load

    def install(self) -> None:
        bootstrap._find_and_load = self.find_and_load

    def find_and_load(self, name: str, importer: object, **keywords: bool) -> ModuleType:
        if name in sys.modules:
            return self.plain_find_and_load(name, importer, **keywords)
        if name.partition(".")[0] not in self.libraries:
            return self._finished(name, self.plain_find_and_load(name, importer, **keywords))
        with TURNS:
            TURNS.quiet_collector()
            if name in self.aliases:
                maker, first_name = self.aliases[name]
                import_module(maker)
                return sys.modules.setdefault(name, import_module(first_name))
            if (entry := self.entries.get(name)) and entry not in self.entered:
                self.entered.add(entry)
                import_module(entry)
            module = self._finished(name, self.plain_find_and_load(name, importer, **keywords))
            if self.when_idle and TURNS.depth == 1:
                self.when_idle()
            return module

    def _finished(self, name: str, module: ModuleType) -> ModuleType:
        if module is not None and (finish := self.after.pop(name, None)):  # 3.15 may only be asking
            finish(module)
        return module


def hide_frames(*functions: Any) -> None:
    """Tracebacks leave out the import system's frames, and so does a warning that names its module's importer."""
    for function in functions:
        function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")


hide_frames(import_module, Gate.find_and_load)
