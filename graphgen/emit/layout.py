"""Where each file goes in the output folder.

The folder is the import root: src/agent/graph.py becomes agent/graph.py. That would break a module that climbs out of
`src` from its `__file__`, so a program that may do so keeps its folders, behind modules that forward to them.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from graphgen.diagnostics import refusal, shown
from graphgen.emit.selection import holds_threads
from graphgen.emit.sources import Sources
from graphgen.project import Project
from graphgen.trace import Trace


@dataclass(frozen=True)
class Layout:
    files: dict[str, Path]  # by their place in the output, written with /
    empty_folders: tuple[str, ...] = ()  # that the program writes to, and does not make
    roots: tuple[str, ...] = ()  # import roots below the top of the output
    forwarded: tuple[str, ...] = ()  # the top-level modules that live in those
    home: str = ""  # the folder for the wiring of top-level modules, with its /
    top: Path | None = None  # what the output's top mirrors, if the program keeps its folders

    def place_of(self, root: Path) -> PurePosixPath:
        """Where the modules of an import root are."""
        return PurePosixPath(root.relative_to(self.top).as_posix() if self.top else "")


def lay_out(project: Project, trace: Trace, sources: Sources) -> Layout:
    roots = list(dict.fromkeys(root for _, root in sources.rooted))
    # What is opened by a relative path is found from the working folder, which will be the output.
    copied = {*sources.loose, *(file for file, _ in sources.rooted)}
    relative = [file for file in sorted(copied) if trace.files_read.get(file)]
    relative = [file for file in relative if file.is_relative_to(project.working_folder)]
    anchored = [file for file in sources.loose if file not in relative]
    is_astray = len(roots) > 1 or any(not file.is_relative_to(roots[0]) for file in anchored)
    keeps_folders = is_astray and any("__file__" in module.index.identifiers for module in sources.modules.values())

    top = Path(os.path.commonpath([*roots, *(_base_of(file, project, []) for file in anchored)]))
    bases = [(file, top if keeps_folders else root) for file, root in sources.rooted]
    bases += [(file, top if keeps_folders else _base_of(file, project, roots)) for file in anchored]
    files: dict[str, Path] = {}
    for file, base in (*bases, *((file, project.working_folder) for file in relative)):
        place = (file.with_suffix(".py") if file in sources.modules else file).relative_to(base).as_posix()
        if files.setdefault(place, file) != file:
            raise refusal(f"this file and {shown(files[place])} would both be {place}", file, "Rename one of them.")
    needed = _folders_written_to(project, trace, [top] if keeps_folders else roots)
    empty = tuple(sorted(needed - {str(folder) for place in files for folder in PurePosixPath(place).parents} - {"."}))
    if not keeps_folders:
        return Layout(files, empty)

    nested = {root: root.relative_to(top).as_posix() for root in roots if root != top}
    tops = {Path(file.relative_to(root).parts[0]).stem for file, root in sources.rooted if root in nested}
    forwarded = sorted(name for name in tops if name.isidentifier() and f"{name}.py" not in files)
    home = f"{nested[roots[0]]}/" if roots[0] in nested else ""
    return Layout(files, empty, tuple(nested.values()), tuple(forwarded), home, top)


def _folders_written_to(project: Project, trace: Trace, roots: list[Path]) -> set[str]:
    """By their place in the output. A log or a database of threads is not copied, but opening it needs its folder."""
    databases = {file: is_relative for file, is_relative in trace.files_read.items() if holds_threads(file)}
    found = set()
    for file, is_relative in {**databases, **trace.files_written}.items():
        if file.parent not in trace.folders_made:
            base = _base_of(file, project, [project.working_folder] if is_relative else roots)
            found.add(file.parent.relative_to(base).as_posix())
    return found


def _base_of(file: Path, project: Project, roots: list[Path]) -> Path:
    inner_first = sorted(roots, key=lambda root: -len(root.parts))
    return next(base for base in (*inner_first, project.folder, *project.owned, file.parent) if base in file.parents)
