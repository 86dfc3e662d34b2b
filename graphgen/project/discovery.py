"""From targets, as the user wrote them, to a Project."""

from __future__ import annotations

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

from graphgen.diagnostics import Diagnostic, Site, refusal, shown
from graphgen.project import serving
from graphgen.project.files import is_notebook, python_file, read_notebook
from graphgen.project.model import Project, StrPath, Target, absolute, portable
from graphgen.project.naming import Placement, module_name, place
from graphgen.project.pyproject import declared_dependencies, distribution_name, source_folders, with_local_dependencies
from graphgen.project.resolving import find_editable
from graphgen.project.settings import read_env_file, read_langgraph_json

_MARKS = ("langgraph.json", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
_FORMS = "A target is file.py, file.py:name, pkg.module:name, file.ipynb or langgraph.json."
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")

_Placed = tuple[Target, Placement]


def discover(targets: StrPath | Iterable[StrPath], env_file: StrPath | None = None, *, served: bool = False) -> Project:
    """Find the project that the targets belong to. It runs none of the user's code.

    With `served`, it includes the settings and the modules that a langgraph.json names for a server.
    """
    written = [os.fspath(t) for t in ([targets] if isinstance(targets, str | os.PathLike) else targets)]
    if not written:
        raise refusal("no target was given", remedy=_FORMS)
    parts = [_from_json(absolute(text), served) if text.endswith(".json") else _from_text(text) for text in written]
    project = parts[0].project
    placed = _told_apart([each for part in parts for each in part.placed], project.folder)
    _check_imports(placed)
    projects = [part.project for part in parts]
    project = Project(
        targets=tuple(dict.fromkeys(target for target, _ in placed)),
        folder=project.folder,
        working_folder=project.working_folder,
        roots=tuple(
            dict.fromkeys([*(each.root for _, each in placed), *(r for _, each in placed for r in each.others)])
        ),
        owned=tuple(dict.fromkeys(folder for part in projects for folder in part.owned)),
        env={name: value for part in projects for name, value in part.env.items()},
        private=tuple(file for part in projects for file in part.private),
        notes=(*(note for part in projects for note in part.notes), *_notebook_notes(placed)),
        dependencies=tuple(each for part in projects for each in part.dependencies),
        local_names=frozenset(name for part in projects for name in part.local_names),
        server=serving.recorded([part.server for part in projects], [target for target, _ in placed]),
    )
    if env_file is None:
        return project
    file = absolute(env_file)
    return replace(project, env={**project.env, **read_env_file(file)}, private=(*project.private, file))


class _Part(NamedTuple):
    """What one argument gives."""

    project: Project  # with no targets or roots
    placed: list[_Placed]


def _from_text(text: str) -> _Part:
    where, attribute = _split(text)
    here = Path.cwd()
    file = python_file(absolute(where), _FORMS, or_notebook=True) if _is_path(where) else None
    folders = with_local_dependencies([folder := _project_folder(file.parent if file else here, here)])
    if file:
        target, placement = _file_target(file, attribute, folder, folders, is_script=True)
        folder = folder if target.root.is_relative_to(folder) else target.root
    else:
        target, placement = _module_target(where, attribute, folders, None, here)
    return _Part(_of_folders(folders, [target], folder, here), [(target, placement)])


def _from_json(path: Path, served: bool) -> _Part:
    settings = read_langgraph_json(path, served=served)
    folder, site = path.parent, Site(str(path))
    folders = with_local_dependencies([folder, *settings.local_dependencies], settings.workspace)
    placed, notes = [], list(settings.notes)
    for graph_id, text in settings.graphs.items():
        where, attribute = _split(portable(text))
        if where.endswith(_JAVASCRIPT):
            message = f'the graph "{graph_id}" is not Python, so it is left out'
            notes.append(Diagnostic(message, site, "Keep it on LangGraph.js.", "warning"))
            continue
        target, placement = _named_target(where, attribute, folders, site)
        placed.append((replace(target, graph_id=graph_id), placement))
    if not placed:
        raise refusal("this file lists no graph that is written in Python", site, "graphgen compiles only Python.")
    for setting, text in serving.code_named(settings.server, path):
        where, attribute = _split(portable(text))
        if attribute is None or where.endswith(_JAVASCRIPT):
            raise refusal(f'"{setting}" does not name a Python object', site, 'Write it as "./file.py:name".')
        target, placement = _named_target(where, attribute, folders, site)
        placed.append((replace(target, setting=setting), placement))
    project = _of_folders(folders, [target for target, _ in placed], folder, folder)
    private = (path, settings.env_file) if settings.env_file else (path,)
    declared = (*settings.requirements, *project.dependencies)
    project = replace(project, env=settings.env, private=private, notes=tuple(notes), dependencies=declared)
    return _Part(replace(project, server=settings.server), placed)


def _named_target(where: str, attribute: str | None, folders: list[Path], site: Site) -> _Placed:
    """One that the langgraph.json in the first of `folders` names."""
    if not _is_path(where):
        return _module_target(where, attribute, folders, site)
    file = python_file(absolute(folders[0] / where), _FORMS, site, or_notebook=True)
    homes = [each for each in _tops(folders) if each in file.parents and _has_marks(each)]
    home = max(homes, key=lambda each: len(each.parts), default=folders[0])
    return _file_target(file, attribute, home, folders, is_script=False)


def _of_folders(folders: Sequence[Path], targets: Sequence[Target], top: Path, working_folder: Path) -> Project:
    return Project(
        targets=(),
        folder=top,
        working_folder=working_folder,
        roots=(),
        owned=(top, *folders, *map(_top_of, targets)),
        dependencies=tuple(text for each in folders for text in declared_dependencies(each)),
        local_names=frozenset(filter(None, map(distribution_name, folders))),
    )


def _split(text: str) -> tuple[str, str | None]:
    """Part a target from the name after its colon, which is not the colon of a Windows drive."""
    found = re.fullmatch(r"(.+):([^\\/:]*)", text, re.S)
    if found is None or os.path.isfile(text):
        return text, None
    if not all(part.isidentifier() for part in found[2].split(".")):
        raise refusal(f'"{found[2]}" in the target "{text}" is not a Python name', remedy=_FORMS)
    return found[1], found[2]


def _is_path(where: str) -> bool:
    is_dotted = all(part.isidentifier() for part in where.split("."))
    return where.endswith((".py", ".ipynb")) or not is_dotted or os.path.isfile(where)


def _project_folder(start: Path, here: Path) -> Path:
    """The nearest folder with a project's marks. Failing that, the working folder if `start` is in it."""
    for folder in (start, *start.parents):
        if folder == Path.home() or folder == folder.parent:
            break
        if _has_marks(folder) and not (folder / "__init__.py").is_file():
            return folder
        if os.path.exists(folder / ".git"):
            return folder
    if start.is_relative_to(here) and here != here.parent and here != Path.home():
        return here
    while (start / "__init__.py").is_file() and start.name.isidentifier():
        start = start.parent
    return start


def _has_marks(folder: Path) -> bool:
    return any(os.path.isfile(folder / mark) for mark in _MARKS)


def _tops(folders: Sequence[Path]) -> list[Path]:
    """A dependency is a project of its own, a folder of modules, or one package."""
    packages = [each for each in folders[1:] if (each / "__init__.py").is_file()]
    return [each.parent if each in packages else each for each in folders]


def _known_roots(folders: Sequence[Path]) -> list[Path]:
    return [root for top in _tops(folders) for root in (top, *source_folders(top))]


def _file_target(file: Path, attribute: str | None, home: Path, folders: list[Path], *, is_script: bool) -> _Placed:
    declared = [source for each in folders for source in source_folders(each)]
    placement = place(file, home, declared, _known_roots(folders), is_script=is_script)
    cells = read_notebook(file).source if is_notebook(file) else None
    return Target(module_name(file, placement.root), file, placement.root, attribute, cells=cells), placement


def _module_target(
    module: str, attribute: str | None, folders: list[Path], named_in: Site | None, *first: Path
) -> _Placed:
    top, *below = module.split(".")
    roots = [*first, *(source for each in folders for source in source_folders(each)), *_tops(folders)]
    specs = (PathFinder.find_spec(top, [*map(str, roots), *sys.path]), find_editable(top))
    places = [each for spec in specs if spec for each in spec.submodule_search_locations or [spec.origin or ""]]
    for root in (absolute(each).parent for each in places):
        base = root.joinpath(top, *below)
        for file in (base / "__init__.py", base.with_suffix(".py")):
            if file.is_file():
                return Target(module, file, root, attribute), Placement(root, tuple(_known_roots(folders)), {})
    raise refusal(f'there is no module "{module}"', named_in, f"Run graphgen from the project's folder. {_FORMS}")


def _top_of(target: Target) -> Path:
    """The target's top-level package, or its file."""
    return target.root / target.file.relative_to(target.root).parts[0]


def _notebook_notes(placed: Sequence[_Placed]) -> list[Diagnostic]:
    files = dict.fromkeys(target.file for target, _ in placed if target.cells is not None)
    return [note for file in files for note in read_notebook(file).notes]


def _told_apart(placed: Sequence[_Placed], folder: Path) -> list[_Placed]:
    """Files that would have one name are named by their folders too. A server loads each by its path."""
    rivals: defaultdict[str, set[Path]] = defaultdict(set)
    for target, _ in placed:
        rivals[_claimed_name(target)].add(target.root)
    result = []
    for target, placement in placed:
        if len(roots := rivals[_claimed_name(target)]) > 1:
            top = Path(os.path.commonpath([folder, *roots]))
            is_needed = any(each.found_under(target.root) for each in placement.found)
            placement = Placement(top, (*[target.root] * is_needed, *placement.others), placement.found)
            target = replace(target, module=module_name(target.file, top), root=top)
        result.append((target, placement))
    return result


def _claimed_name(target: Target) -> str:
    """Several roots may add to a package that has no `__init__.py`."""
    top = _top_of(target)
    return top.name if (top / "__init__.py").is_file() else target.module


def _check_imports(placed: Sequence[_Placed]) -> None:
    """One process has one module of each name."""
    files: dict[tuple[str, ...], Path] = {}
    for _, placement in placed:
        for wanted, file in placement.found.items():
            is_inner = wanted.name in (file.stem, file.parent.name) and wanted.name != wanted.parts[-1]
            name = (*wanted.parts, wanted.name or "") if is_inner else wanted.parts
            if files.setdefault(name, file) != file and wanted.name != wanted.parts[-1]:
                message = f'this file and {shown(files[name])} are both imported as "{".".join(name)}"'
                raise refusal(message, file, "Compile their graphs one at a time, or import them relatively.")
