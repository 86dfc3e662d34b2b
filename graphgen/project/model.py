"""A project: what to import, from where, and which files are the user's own."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import graphgen.templates
import graphgen_runtime
from graphgen.diagnostics import Diagnostic

StrPath = str | os.PathLike[str]

_INSTALLED = frozenset(("site-packages", "dist-packages", "node_modules", "__pycache__", ".git", ".cache"))


@dataclass(frozen=True)
class Target:
    module: str
    file: Path
    root: Path  # the folder on sys.path under which `file` has the name `module`
    attribute: str | None = None  # a graph, a builder or a factory; None takes what the import builds
    graph_id: str | None = None  # its key in langgraph.json
    cells: str | None = field(default=None, repr=False)  # the module that a notebook becomes
    setting: str | None = None  # the key of langgraph.json, such as auth.path, if only a server imports it

    def __str__(self) -> str:
        return f"{self.module}:{self.attribute}" if self.attribute else self.module


@dataclass(frozen=True)
class Project:
    """Paths are absolute."""

    targets: tuple[Target, ...]
    folder: Path  # the top of the project
    working_folder: Path  # where the trace runs
    roots: tuple[Path, ...]  # put in front of sys.path
    owned: tuple[Path, ...]  # the folders that hold first-party files
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    private: tuple[Path, ...] = ()  # env files and langgraph.json, which may hold secrets
    notes: tuple[Diagnostic, ...] = ()
    dependencies: tuple[str, ...] = ()  # the requirements that it declares
    local_names: frozenset[str] = frozenset()  # the distributions whose source is in `owned`
    server: Mapping[str, Any] = field(default_factory=dict, repr=False)  # the manifest's settings for a server
    extra_modules: tuple[tuple[Path, Path], ...] = ()  # (file, import root): linked, though no target leads to them

    @property
    def name(self) -> str:
        return self.targets[0].module.partition(".")[0]

    def owns(self, file: str | Path) -> bool:
        """Whether a file is first-party: in the project, and not in an environment or a hidden folder there."""
        path = absolute(file)
        for folder in self.owned:
            if path.is_relative_to(folder):
                between = [parent for parent in path.parents if folder in parent.parents]
                if not any(map(is_foreign_folder, between)):
                    return True
        return False


def absolute(path: StrPath) -> Path:
    """Without `..`, but with links kept, since Python names a module after the link."""
    return Path(os.path.abspath(path))


def portable(written: str) -> str:
    """A path from a settings file, which may have been written on Windows."""
    return written.strip().replace("\\", "/")


def is_foreign_folder(folder: Path) -> bool:
    """Whether a folder inside a project holds tools, caches or installed packages."""
    return folder.name.startswith(".") or is_tool_folder(folder)


def is_tool_folder(folder: Path) -> bool:
    """The same, but not for a folder that is only hidden."""
    if folder.name in _INSTALLED or folder.suffix == ".egg-info":
        return True
    return folder in _tool_folders() or any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


@cache
def _tool_folders() -> frozenset[Path]:
    folders = [sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), os.path.join(sys.base_prefix, "DLLs")]
    return frozenset(
        map(absolute, [*folders, *graphgen.__path__, *graphgen.templates.__path__, *graphgen_runtime.__path__])
    )
