"""What the program reads, writes and imports while it is traced."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from graphgen.project import Project
from graphgen.project.model import absolute


class Watcher:
    def __init__(self, project: Project, own_file: Callable[[str], str | None]) -> None:
        self.project = project
        self.own_file = own_file
        self.is_on = True
        self.needs_alias = False
        self.imports: set[tuple[str, str]] = set()
        self.read: dict[str, bool] = {}  # true while it has been opened by relative paths only
        self.written: set[str] = set()
        self.env_files: set[str] = set()

    def install(self) -> None:
        sys.addaudithook(self._audit)
        # A finder would see only the first import of each module, whoever made it.
        plain_import = builtins.__import__

        def watched_import(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            if not level:
                importer, top = sys._getframe(1), name.partition(".")[0]
                self.imports.add((str(importer.f_globals.get("__name__")).partition(".")[0], top))
                if top == "langgraph" and not self.own_file(importer.f_code.co_filename):
                    self.needs_alias = True
            return plain_import(name, globals, locals, fromlist, level)

        builtins.__import__ = watched_import

    def own(self, paths: Any) -> list[Path]:
        return [Path(path) for path in list(paths) if os.path.isfile(path) and self.project.owns(path)]

    def modules(self) -> tuple[dict[str, Path], frozenset[str]]:
        """The first-party modules that are loaded, and the top-level names of the others."""
        own, others = {}, set()
        for name, module in list(sys.modules.items()):
            try:
                file = object.__getattribute__(module, "__dict__").get("__file__")  # does not wake a lazy module
            except AttributeError:
                continue
            if isinstance(file, str) and self.own_file(file):
                own[name] = absolute(file)
            elif file:
                others.add(name.partition(".")[0])
        return own, frozenset(others)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event not in ("open", "sqlite3.connect") or not self.is_on or isinstance(args[0], int):
            return
        given = os.fsdecode(args[0])
        if event != "open" and given.startswith("file:"):
            given = unquote(urlsplit(given).path)
        path = os.path.abspath(given)
        if sys._getframe(1).f_globals.get("__name__") == "dotenv.main":
            self.env_files.add(path)
        elif _writes(path, args[2]) if event == "open" else not (os.path.exists(path) and os.path.getsize(path)):
            self.written.add(path)
        else:
            self.read[path] = self.read.get(path, True) and not os.path.isabs(given)


def _writes(path: str, flags: int) -> bool:
    """Whether opening makes the file the program's output, and not something that it is given."""
    return bool(flags & (os.O_WRONLY | os.O_TRUNC)) or (bool(flags & os.O_CREAT) and not os.path.exists(path))
