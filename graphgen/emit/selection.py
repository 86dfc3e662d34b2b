"""Which files may be copied to the output: never secrets, environments, caches or what a run left behind."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

from graphgen.diagnostics import refusal
from graphgen.emit.output import JOURNALS, MANIFEST, is_generated
from graphgen.project import Project
from graphgen.project.model import absolute, is_tool_folder
from graphgen.trace import Trace

_PRIVATE = ("*.env", "*.env.*", ".envrc", "langgraph.json", ".netrc", ".pgpass", ".pypirc", ".git-credentials")
_LITTER = ("*.py[co]", "*~", ".DS_Store", ".git", ".gitkeep", ".gitignore")
_CREDENTIALS = (
    "*.pem *.key *.p12 *.pfx id_rsa* id_ed25519* credentials*.json client_secret*.json service[-_]account*.json "
    "token.json secret*.json secret*.toml secret*.y*ml secret*.txt"
).split()


class Selection:
    def __init__(self, project: Project, trace: Trace, output: Path) -> None:
        self.project = project
        self.output = output
        self.written = trace.files_written
        self.private = {file.resolve() for file in (*project.private, *trace.env_files)}
        self.left_out: dict[Path, str] = {}  # why, for those that --include can add
        self.named: set[Path] = set()  # a warning has said that the output lacks these

    def takes(self, file: Path) -> bool:
        if self.is_barred(file) or file.name.startswith("."):
            return False
        if any(fnmatch(file.name.lower(), pattern) for pattern in _CREDENTIALS):
            self.left_out[file] = "its name suggests a secret"
        elif file in self.written and file.suffix != ".py":
            self.left_out[file] = "the program wrote it while it was traced"
        elif holds_threads(file):
            self.left_out[file] = "it is a database of saved threads"
        return file not in self.left_out and not file.name.endswith(JOURNALS)

    def is_barred(self, file: Path) -> bool:
        """Whether not even --include copies it."""
        return self.is_private(file) or self.is_litter(file)

    def is_private(self, file: Path) -> bool:
        real = file.resolve()
        return real in self.private or any(fnmatch(each.name, name) for each in (file, real) for name in _PRIVATE)

    def is_litter(self, file: Path) -> bool:
        if any(fnmatch(file.name, pattern) for pattern in _LITTER) or any(map(self._is_output, file.parents)):
            return True
        return file.suffix == ".py" and is_generated(file)

    def walk(self, folder: Path) -> Iterator[Path]:
        return filter(self.takes, self.files_under(folder))

    def included(self, patterns: Iterable[str]) -> Iterator[Path]:
        for pattern in patterns:
            starts = (Path.cwd(), self.project.folder, self.project.targets[0].root)
            files = next(filter(None, (self._matches(pattern, start) for start in starts)), None)
            if not files:
                remedy = "Give a path or glob inside the project. Env files are never copied."
                raise refusal(f"--include {pattern} matches no file that can be copied", remedy=remedy)
            for file in files:
                self.left_out.pop(file, None)
                yield file

    def _matches(self, pattern: str, start: Path) -> list[Path]:
        """As in a shell, what is hidden matches only a pattern that spells its dot."""
        names = [pattern] if os.path.exists(start / pattern) else glob.glob(pattern, root_dir=start, recursive=True)
        found = []
        for path in filter(self.can_include, (absolute(start / name) for name in sorted(names))):
            if path.is_dir():
                found += [each for each in self.files_under(path) if not each.name.startswith(".")]
            elif path.is_file():
                found.append(path)
        return [file for file in found if not self.is_barred(file)]

    def can_include(self, path: Path) -> bool:
        homes = [folder for folder in self.project.owned if path.is_relative_to(folder)]
        return any(not any(is_tool_folder(each) for each in path.parents if home in each.parents) for home in homes)

    def files_under(self, folder: Path, around: frozenset[Path] = frozenset()) -> Iterator[Path]:
        real = folder.resolve()
        if real in around or is_tool_folder(folder) or self._is_output(folder):
            return
        for entry in sorted(folder.iterdir()):
            if entry.is_dir():
                yield from () if entry.name.startswith(".") else self.files_under(entry, around | {real})
            elif entry.is_file():
                yield entry

    def _is_output(self, folder: Path) -> bool:
        holds_source = any(folder in target.file.parents for target in self.project.targets)
        return not holds_source and (folder == self.output or (folder / MANIFEST).is_file())


def holds_threads(file: Path) -> bool:
    with file.open("rb") as data:
        if data.read(16) != b"SQLite format 3\0":
            return False
    import sqlite3

    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    except sqlite3.Error:
        return False
    return not tables or {"checkpoints", "writes"} <= tables
