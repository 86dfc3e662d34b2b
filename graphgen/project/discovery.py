"""From targets, as the user wrote them, to a Project."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from graphgen.diagnostics import CompileError, Diagnostic, Site, refusal
from graphgen.project.files import python_file
from graphgen.project.model import Project, StrPath, Target, absolute
from graphgen.project.naming import import_root, module_name
from graphgen.project.settings import declared_dependencies, read_env_file, read_langgraph_json, source_folders

_MARKS = ("langgraph.json", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
_FORMS = "A target is file.py, file.py:name, pkg.module:name or langgraph.json."
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")


def discover(targets: StrPath | Iterable[StrPath], env_file: StrPath | None = None) -> Project:
    """Find the project that the targets belong to. It runs none of the user's code."""
    written = [os.fspath(t) for t in ([targets] if isinstance(targets, str | os.PathLike) else targets)]
    if not written:
        raise refusal("no target was given", remedy=_FORMS)
    parts = [_from_json(absolute(text)) if text.endswith(".json") else _from_text(text) for text in written]
    project = Project(
        targets=tuple(dict.fromkeys(target for part in parts for target in part.targets)),
        folder=parts[0].folder,
        working_folder=parts[0].working_folder,
        roots=tuple(dict.fromkeys(root for part in parts for root in part.roots)),
        owned=tuple(dict.fromkeys(folder for part in parts for folder in part.owned)),
        env={name: value for part in parts for name, value in part.env.items()},
        private=tuple(file for part in parts for file in part.private),
        notes=tuple(note for part in parts for note in part.notes),
        dependencies=tuple(each for part in parts for each in part.dependencies),
    )
    _check_names(project.targets)
    if env_file is None:
        return project
    file = absolute(env_file)
    return replace(project, env={**project.env, **read_env_file(file)}, private=(*project.private, file))


def _from_text(text: str) -> Project:
    where, attribute = _split(text)
    here = Path.cwd()
    if _is_path(where):
        file = python_file(absolute(where), _FORMS)
        folder = _project_folder(file.parent, here)
        target = _file_target(file, attribute, folder, source_folders(folder), is_script=True)
        folder = folder if target.root.is_relative_to(folder) else target.root
        owned = [folder]
    else:
        folder = _project_folder(here, here)
        target = _module_target(where, attribute, [here, *source_folders(folder), folder], None)
        owned = [folder, _top_of(target)]
    return Project(
        (target,), folder, here, _roots([target], [folder]), tuple(owned), dependencies=declared_dependencies(folder)
    )


def _from_json(path: Path) -> Project:
    settings = read_langgraph_json(path)
    folder, site = path.parent, Site(str(path))
    folders = [folder, *settings.local_dependencies]
    sources = [source for each in folders for source in source_folders(each)]
    # A dependency is a project of its own, a folder of modules, or one package.
    packages = [each for each in folders[1:] if each != folder and (each / "__init__.py").is_file()]
    tops = [each.parent if each in packages else each for each in folders]
    targets, notes = [], list(settings.notes)
    for graph_id, text in settings.graphs.items():
        where, attribute = _split(text.strip().replace("\\", "/"))
        if where.endswith(_JAVASCRIPT):
            message = f'the graph "{graph_id}" is not Python, so it is left out'
            notes.append(Diagnostic(message, site, "Keep it on LangGraph.js.", "warning"))
            continue
        if _is_path(where):
            file = python_file(absolute(folder / where), _FORMS, site)
            projects = [each for each in tops if any((each / mark).is_file() for mark in _MARKS)]
            home = next((each for each in reversed(projects) if file.is_relative_to(each)), folder)
            target = _file_target(file, attribute, home, sources, is_script=False)
        else:
            target = _module_target(where, attribute, [*sources, *tops], site)
        targets.append(replace(target, graph_id=graph_id))
    if not targets:
        raise refusal("this file lists no graph that is written in Python", site, "graphgen compiles only Python.")
    owned = (*folders, *map(_top_of, targets))
    private = (path, settings.env_file) if settings.env_file else (path,)
    declared = (*settings.requirements, *(text for each in folders for text in declared_dependencies(each)))
    roots = _roots(targets, tops)
    return Project(tuple(targets), folder, folder, roots, owned, settings.env, private, tuple(notes), declared)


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
    return where.endswith(".py") or not is_dotted or os.path.isfile(where)


def _project_folder(start: Path, here: Path) -> Path:
    """The nearest folder with a project's marks. Failing that, the working folder if `start` is in it."""
    for folder in (start, *start.parents):
        if folder == Path.home() or folder == folder.parent:
            break
        if any(os.path.isfile(folder / mark) for mark in _MARKS) and not (folder / "__init__.py").is_file():
            return folder
        if os.path.exists(folder / ".git"):
            return folder
    if start.is_relative_to(here) and here != here.parent and here != Path.home():
        return here
    while (start / "__init__.py").is_file() and start.name.isidentifier():
        start = start.parent
    return start


def _file_target(file: Path, attribute: str | None, folder: Path, sources: list[Path], *, is_script: bool) -> Target:
    root = import_root(file, folder, sources, is_script=is_script)
    return Target(module_name(file, root), file, root, attribute)


def _module_target(module: str, attribute: str | None, roots: Sequence[Path], named_in: Site | None) -> Target:
    top, *below = module.split(".")
    spec = PathFinder.find_spec(top, [*map(str, roots), *sys.path]) or _find_editable(top)
    places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    for root in (absolute(place).parent for place in places):
        base = root.joinpath(top, *below)
        for file in (base / "__init__.py", base.with_suffix(".py")):
            if file.is_file():
                return Target(module, file, root, attribute)
    raise refusal(f'there is no module "{module}"', named_in, f"Run graphgen from the project's folder. {_FORMS}")


def _find_editable(top: str) -> ModuleSpec | None:
    return next(filter(None, (finder.find_spec(top, None) for finder in sys.meta_path)), None)


def _top_of(target: Target) -> Path:
    """The target's top-level package, or its file."""
    return target.root / target.file.relative_to(target.root).parts[0]


def _roots(targets: Sequence[Target], folders: Sequence[Path]) -> tuple[Path, ...]:
    others = [root for folder in folders for root in (folder, *source_folders(folder))]
    return tuple(dict.fromkeys([*(target.root for target in targets), *others]))


def _check_names(targets: Sequence[Target]) -> None:
    files: dict[str, Path] = {}
    for target in targets:
        if files.setdefault(target.module, target.file) != target.file:
            message = f'this file and {Site(str(files[target.module]))} are both the module "{target.module}"'
            remedy = "Compile them one at a time, or make their folders packages by adding __init__.py."
            raise CompileError(Diagnostic(message, Site(str(target.file)), remedy))
