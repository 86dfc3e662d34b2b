"""Where the wiring lives: in each package that needs one, and in one module for all that is outside a package.

A package's wheel then holds its wiring. And importing a wiring never runs an `__init__.py` that had not run already,
which could come before the line that sets its environment up.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from graphgen.emit.layout import Layout
from graphgen.emit.sources import Sources
from graphgen.project import Project
from graphgen.render.text import Names


@dataclass(frozen=True)
class Home:
    package: str  # empty at the top level
    name: str  # of the wiring's module
    file: str  # its place in the output
    has_getattr: bool = False  # the package's `__getattr__` would be asked for the name, and may answer anything

    def import_statement(self, bound_to: str) -> str:
        if self.has_getattr:
            return f"import {self.package}.{self.name} as {bound_to}"
        source = f"from {self.package} " if self.package else ""
        return f"{source}import {self.name}" + (f" as {bound_to}" if bound_to != self.name else "")


def find_homes(project: Project, sources: Sources, layout: Layout) -> dict[Path, Home]:
    """For each module's file, the targets first."""
    roots: dict[Path, Path] = {}
    for file, root in sources.rooted:  # of two names for one file, the shorter runs fewer packages
        roots[file] = max(root, roots.get(file, root), key=lambda each: len(each.parts))
    files = dict.fromkeys([*(target.file for target in project.targets), *sorted(sources.modules)])
    packages = {file: _package_of(file, roots.get(file, file.parent)) for file in files}
    outermost = {package for package in packages.values() if len(package) == 1}
    by_package: dict[tuple[str, ...], Home] = {}
    homes = {}
    for file, package in packages.items():
        root = roots.get(file, file.parent)
        package = package[:1] if package[:1] in outermost else package  # the folder around it is the program's too
        if package not in by_package:
            by_package[package] = _home(package, root, file, sources, layout)
        homes[file] = by_package[package]
    return homes


def _package_of(file: Path, root: Path) -> tuple[str, ...]:
    """The outermost package with an `__init__.py`: those around it may be shared with other distributions."""
    folders = file.relative_to(root).parent.parts
    regular = (n for n in range(1, len(folders) + 1) if root.joinpath(*folders[:n], "__init__.py").is_file())
    package = folders[: next(regular, 1)]
    return package if all(map(str.isidentifier, package)) else ()


def _home(package: tuple[str, ...], root: Path, first: Path, sources: Sources, layout: Layout) -> Home:
    init = sources.modules.get(root.joinpath(*package, "__init__.py")) if package else None
    folder = layout.place_of(root).joinpath(*package) if package else PurePosixPath(layout.home)
    places = (place for place in map(PurePosixPath, layout.files) if folder in place.parents)
    taken = {PurePosixPath(place.relative_to(folder).parts[0]).stem for place in places}
    owner = package[-1] if init else first.relative_to(root).parts[len(package)].partition(".")[0]
    name = Names(taken | (init.index.identifiers if init else set())).allocate(f"{owner}_wiring")
    has_getattr = init is not None and "__getattr__" in init.index.identifiers
    return Home(".".join(package), name, str(folder / f"{name}.py"), has_getattr)
