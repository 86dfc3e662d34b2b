"""Which files may be copied to the output: never secrets, environments, caches or what a run left behind."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

from graphgen.diagnostics import Diagnostic, Site, refusal
from graphgen.emit.output import MANIFEST, is_generated
from graphgen.project import Project
from graphgen.project.model import absolute, is_foreign_folder
from graphgen.trace import Trace

_NEVER = (".*", "*.env", "*.env.*", "langgraph.json", "*.py[co]", "*~")
_CREDENTIALS = (
    "*.pem *.key *.p12 *.pfx id_rsa* id_ed25519* credentials*.json client_secret*.json service[-_]account*.json "
    "token.json secret*.json secret*.toml secret*.y*ml secret*.txt"
).split()
_JOURNALS = ("-wal", "-shm", "-journal")


class Selection:
    def __init__(self, project: Project, trace: Trace, output: Path) -> None:
        self.project = project
        self.output = output
        self.written = trace.files_written
        self.private = {file.resolve() for file in (*project.private, *trace.env_files)}
        self.left_out: dict[Path, str] = {}  # why, for those that --include can add

    def takes(self, file: Path) -> bool:
        if self.is_barred(file):
            return False
        if any(fnmatch(file.name.lower(), pattern) for pattern in _CREDENTIALS):
            self.left_out[file] = "its name suggests a secret"
        elif file in self.written and file.suffix != ".py":
            self.left_out[file] = "the program wrote it while it was traced"
        elif holds_threads(file):
            self.left_out[file] = "it is a database of saved threads"
        return file not in self.left_out and not file.name.endswith(_JOURNALS)

    def is_barred(self, file: Path) -> bool:
        real = file.resolve()
        if real in self.private or any(fnmatch(each.name, pattern) for each in (file, real) for pattern in _NEVER):
            return True
        return any(map(self._is_output, file.parents)) or (file.suffix == ".py" and is_generated(file))

    def walk(self, folder: Path) -> Iterator[Path]:
        return filter(self.takes, self._files_under(folder, frozenset()))

    def included(self, patterns: Iterable[str]) -> Iterator[Path]:
        for pattern in patterns:
            starts = (Path.cwd(), self.project.folder, self.project.targets[0].root)
            files = next(filter(None, (self._matches(pattern, start) for start in starts)), None)
            if not files:
                remedy = "Give a path or glob inside the project. Dotfiles and env files are never copied."
                raise refusal(f"--include {pattern} matches no file that can be copied", remedy=remedy)
            for file in files:
                self.left_out.pop(file, None)
                yield file

    def warnings(self, copied: Iterable[Path]) -> list[Diagnostic]:
        remedy = "If the program needs it, supply it where the program runs, or add it with --include."
        return [
            Diagnostic(f"not copied: {self.left_out[file]}", Site(str(file)), remedy, "warning")
            for file in sorted(self.left_out.keys() - set(copied))
        ]

    def _matches(self, pattern: str, start: Path) -> list[Path]:
        names = [pattern] if os.path.exists(start / pattern) else glob.glob(pattern, root_dir=start, recursive=True)
        paths = [path for name in sorted(names) if self.project.owns(path := absolute(start / name))]
        files = (self._files_under(path, frozenset()) if path.is_dir() else [path] for path in paths)
        return [file for found in files for file in found if file.is_file() and not self.is_barred(file)]

    def _files_under(self, folder: Path, around: frozenset[Path]) -> Iterator[Path]:
        real = folder.resolve()
        if real in around or is_foreign_folder(folder) or self._is_output(folder):
            return
        for entry in sorted(folder.iterdir()):
            if entry.is_dir():
                yield from self._files_under(entry, around | {real})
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
