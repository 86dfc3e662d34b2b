"""What the program reads, writes and imports while it is traced."""

from __future__ import annotations

import builtins
import functools
import importlib
import os
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FrameType
from typing import Any
from urllib.parse import unquote, urlsplit

from graphgen.project import Project
from graphgen.project.model import absolute, is_tool_folder

_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr")
_EVENTS = frozenset(("open", "sqlite3.connect", "os.listdir", "os.scandir", "os.mkdir"))


class Watcher:
    def __init__(self, project: Project, own_file: Callable[[str], str | None]) -> None:
        self.project = project
        self.own_file = own_file
        self.is_on = True
        self.needs_alias = False
        self.imports: set[tuple[str, str]] = set()
        self.sought: dict[str, None] = {}  # modules, in the order in which their imports began
        # Each is true for a path while the program has named it by relative paths only.
        self.read: dict[str, bool] = {}
        self.written: dict[str, bool] = {}
        self.listed: dict[str, bool] = {}
        self.read_by_program: set[str] = set()  # and not by a library, for reasons of its own
        self.made: set[str] = set()
        self.env_files: set[str] = set()

    def install(self) -> None:
        sys.addaudithook(self._audit)
        sys.meta_path.insert(0, self)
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

        @functools.wraps(plain_import_module := importlib.import_module)
        def watched_import_module(name: str, package: str | None = None) -> Any:
            module, importer = plain_import_module(name, package), sys._getframe(1)
            if not package and self.own_file(importer.f_code.co_filename):
                self.imports.add((str(importer.f_globals.get("__name__")).partition(".")[0], name.partition(".")[0]))
            return module

        builtins.__import__, importlib.import_module = watched_import, watched_import_module
        write_bytecode = SourceFileLoader.set_data

        def write_only_for_libraries(loader: SourceFileLoader, *args: Any, **keywords: Any) -> None:
            if not self.own_file(loader.path):
                write_bytecode(loader, *args, **keywords)

        SourceFileLoader.set_data = write_only_for_libraries  # type: ignore[method-assign, assignment]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self.sought[name] = None

    def import_order(self) -> tuple[str, ...]:
        """Those that were loaded before the program began come last."""
        return tuple(name for name in {**self.sought, **sys.modules} if name in sys.modules)

    def files_read(self) -> dict[Path, bool]:
        """With those of a folder that was listed, unless it is one that holds the whole program."""
        whole = {self.project.folder, self.project.working_folder, *self.project.roots}
        folders = {Path(name): each for name, each in self.listed.items() if os.path.isdir(name)}
        listed = {str(file): folders[each] for each in folders.keys() - whole for file in each.iterdir()}
        paths = listed | self.read
        return {path: paths[str(path)] for path in self.own(paths)}

    def files_apart(self) -> frozenset[Path]:
        """Data that the program read from where nothing is copied: a hidden folder, or outside the project."""
        near = self.project.folder.parent
        paths = (Path(name) for name in {*self.read, *self.env_files} if os.path.isfile(name))
        return frozenset(
            path
            for path in paths
            if (str(path) in self.read_by_program or self.read.get(str(path)) or near in path.parents)
            and path.suffix not in (".py", ".pyc")
            and not self.project.owns(path)
            and not self._is_the_machine_s(path)
        )

    def _is_the_machine_s(self, path: Path) -> bool:
        if any(map(is_tool_folder, path.parents)) or any(each.suffix == ".dist-info" for each in path.parents):
            return True
        homes = (folder for folder in map(Path, (*_SYSTEM, *sys.path)) if folder not in self.project.roots)
        return any(home in path.parents and not self.project.folder.is_relative_to(home) for home in homes)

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
        if event not in _EVENTS or not self.is_on or not isinstance(args[0], str | bytes | os.PathLike):
            return
        given = os.fsdecode(args[0])
        if event == "sqlite3.connect" and given.startswith("file:"):
            given = unquote(urlsplit(given).path)
        path = os.path.abspath(given)
        caller = sys._getframe(1)
        if event == "os.mkdir":
            self.made.add(path)
        elif event in ("os.listdir", "os.scandir"):
            if self._is_the_program(caller):
                _note(self.listed, path, given)
        elif caller.f_globals.get("__name__") == "dotenv.main":
            self.env_files.add(path)
        elif _writes(path, args[2]) if event == "open" else not (os.path.exists(path) and os.path.getsize(path)):
            _note(self.written, path, given)
        else:
            _note(self.read, path, given)
            if self._is_the_program(caller):
                self.read_by_program.add(path)

    def _is_the_program(self, frame: FrameType | None) -> bool:
        """Whether the program made a call, itself or through the standard library. An import lists folders too."""
        while frame and not self.own_file(frame.f_code.co_filename):
            top = str(frame.f_globals.get("__name__")).partition(".")[0]
            if top not in sys.stdlib_module_names or "importlib" in top:
                return False
            frame = frame.f_back
        return frame is not None


def _note(paths: dict[str, bool], path: str, given: str) -> None:
    paths[path] = paths.get(path, True) and not os.path.isabs(given)


def _writes(path: str, flags: int) -> bool:
    """Whether opening makes the file the program's output, and not something that it is given."""
    return bool(flags & (os.O_WRONLY | os.O_TRUNC)) or (bool(flags & os.O_CREAT) and not os.path.exists(path))
