"""What a project's packaging files say: where its packages are, what it needs, and which of that is local."""

from __future__ import annotations

import glob
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from graphgen.diagnostics import CompileError
from graphgen.project.files import read_text
from graphgen.project.model import absolute, portable

_NAME = re.compile(r"[\w.-]+")
_LOCAL_REQUIREMENT = re.compile(r"(?:-e|--editable)?[\s=]*(?:[\w.-]+\s*@\s*)?(?:file:)?(\.[^\[#;]*)")
# These stay libraries even where a project takes them from a checkout.
_LIBRARIES = frozenset(
    "graphgen graphgen-runtime langgraph langgraph-prebuilt langgraph-sdk langgraph-checkpoint "
    "langgraph-checkpoint-sqlite langgraph-checkpoint-postgres langchain-core".split()
)


def source_folders(folder: Path) -> list[Path]:
    """The folders under a project that hold its top-level packages: `src`, and any that pyproject.toml names."""
    settings = _pyproject(folder)
    named = ["src", *_list(settings, "tool.setuptools.packages.find.where")]
    for package, where in _table(settings, "tool.setuptools.package-dir").items():
        named.append(f"{where}{'/..' * len(package.split('.'))}" if package else where)
    named += [each.get("from", ".") for each in _list(settings, "tool.poetry.packages") if isinstance(each, dict)]
    for build in ("tool.hatch.build", "tool.hatch.build.targets.wheel"):
        named += [
            *(f"{each}/.." for each in _list(settings, f"{build}.packages")),
            *_list(settings, f"{build}.sources"),
        ]
    keys = ("tool.uv.build-backend.module-root", "tool.pdm.build.package-dir", "tool.maturin.python-source")
    named += filter(None, (_at(settings, key) for key in keys))
    paths = dict.fromkeys(absolute(folder / str(name)) for name in named)
    return [path for path in paths if path.is_dir() and folder in path.parents]


def distribution_name(folder: Path) -> str:
    settings = _pyproject(folder)
    return _normal(str(_at(settings, "project.name") or _at(settings, "tool.poetry.name") or ""))


def declared_dependencies(folder: Path) -> tuple[str, ...]:
    settings = _pyproject(folder)
    if isinstance(listed := _at(settings, "project.dependencies"), list):
        return tuple(map(str, listed))
    if named := _table(settings, "tool.poetry.dependencies"):
        return tuple(name for name in named if name != "python")
    return tuple(line.partition(" #")[0].strip(" \\") for line in _hint(folder / "requirements.txt").splitlines())


def with_local_dependencies(folders: Iterable[Path], workspace: Path | None = None) -> list[Path]:
    """The projects, and those that they depend on by path or as members of a uv workspace."""
    found = list(dict.fromkeys(folders))
    members = workspace_members(workspace or _workspace_around(found[0]))
    for folder in found:
        found += [each for each in dict.fromkeys(_local_dependencies(folder, members)) if each not in found]
    return found


def workspace_members(workspace: Path) -> dict[str, Path]:
    settings = _pyproject(workspace)

    def matching(key: str) -> set[Path]:
        patterns = map(str, _list(settings, f"tool.uv.workspace.{key}"))
        return {absolute(workspace / name) for each in patterns for name in glob.glob(each, root_dir=workspace)}

    folders = [workspace, *sorted(matching("members") - matching("exclude"))]
    return {name: folder for folder in folders if (name := distribution_name(folder))}


def find_member(workspace: Path, name: str) -> Path | None:
    return workspace_members(workspace).get(_normal(name))


def _workspace_around(folder: Path) -> Path:
    for each in (folder, *folder.parents):
        if _at(_pyproject(each), "tool.uv.workspace") is not None:
            return each
    return folder


def _local_dependencies(folder: Path, members: dict[str, Path]) -> Iterator[Path]:
    settings = _pyproject(folder)
    sources = _table(settings, "tool.poetry.dependencies") | _table(settings, "tool.uv.sources")
    paths = {_normal(name): each.get("path") for name, each in sources.items() if isinstance(each, dict)}
    extras = (each for each in _table(settings, "project.optional-dependencies").values() if isinstance(each, list))
    for text in (*declared_dependencies(folder), *(str(each) for listed in extras for each in listed)):
        name = _normal(found[0]) if (found := _NAME.match(text)) else ""
        written = paths.get(name) or ((found := _LOCAL_REQUIREMENT.match(text)) and found[1].strip())
        path = absolute(folder / portable(str(written))) if written else members.get(name)
        if path and path.is_dir() and distribution_name(path) not in _LIBRARIES:
            yield path


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _at(settings: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def _list(settings: dict[str, Any], dotted: str) -> list[Any]:
    return found if isinstance(found := _at(settings, dotted), list) else []


def _table(settings: dict[str, Any], dotted: str) -> dict[str, Any]:
    return found if isinstance(found := _at(settings, dotted), dict) else {}


def _pyproject(folder: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_hint(folder / "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return {}


def _hint(file: Path) -> str:
    """The text of a file that the program itself never reads, and that the compiler can do without."""
    try:
        return read_text(file)
    except CompileError:
        return ""
