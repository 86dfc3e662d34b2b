"""What the backend builds from, and what is then added to its wheel: the wiring, the runtime and local dependencies."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from importlib.machinery import EXTENSION_SUFFIXES
from itertools import compress
from pathlib import Path, PurePosixPath

from graphgen.build import Build
from graphgen.bundle.modules import runtime_modules
from graphgen.diagnostics import CompileError, Diagnostic, Site, shown, some_of
from graphgen.emit.output import MARK
from graphgen.emit.refusals import NOT_INSTALLED
from graphgen.link.deep import with_deep_stack
from graphgen.link.scopes import API_PACKAGES
from graphgen.project.pyproject import distribution_name, source_folders
from graphgen.wheel import loader
from graphgen.wheel.archive import PRIVATE_PREFIX, Archive
from graphgen.wheel.backend import project_around
from graphgen.wheel.imports import imported_tops, with_first_import
from graphgen_runtime.aliases import RUNTIME

_LAUNCHER = f"""{MARK}. It is `python -m {RUNTIME}`, for an environment whose only runtime is this wheel's.
from {RUNTIME}.__main__ import main

main()
"""
_TESTS = ("test_*.py", "*_test.py", "conftest.py")
_ADD_IT = "Add it to the packages or modules that pyproject.toml gives the backend."


class Contents:
    """Files go by their *place*: their path from the import root, written with /."""

    def __init__(self, build: Build, home: Path) -> None:
        self.build, self.home = build, home
        name = distribution_name(home) or build.project.targets[0].module
        self.package = PRIVATE_PREFIX + re.sub(r"\W", "_", name, flags=re.ASCII).lower()
        self.origins = {self._place(name): file for name, file in build.layout.files.items()}
        self.wirings = set(map(self._place, build.wirings))
        # Another project's package is held apart, so that two wheels which both need it share no file.
        self.private = {place for place, file in self.origins.items() if self._is_dependency(file, place)}
        own = self.origins.keys() - self.private
        folders = {folder for place in own for folder in PurePosixPath(place).parents}
        self.private |= {place for place in self.wirings if PurePosixPath(place).parent not in folders}
        self.private_tops = set(map(_top, self.private))
        named = {self._place(name): build.files[name] for name in (*build.layout.files, *build.wirings)}
        self.files = with_deep_stack(lambda: {place: self._loading(place, data) for place, data in named.items()})

    def _place(self, name: str) -> str:
        """An output may keep the program's folders. A wheel cannot."""
        roots = (f"{root}/" for root in sorted(self.build.layout.roots, key=len, reverse=True))
        return name.removeprefix(next(filter(name.startswith, roots), ""))

    def _is_dependency(self, file: Path, place: str) -> bool:
        if any(file == target.file for target in self.build.project.targets):
            return False
        is_importable = file.as_posix().endswith(f"/{place}") and (place.endswith(".py") or "/" in place)
        return is_importable and project_around(file) != self.home

    def _loading(self, place: str, data: bytes) -> bytes:
        """Any module may be the first that is imported. So each that needs the loader imports it."""
        needs = place.endswith(".py") and not imported_tops(data).isdisjoint({RUNTIME, *self.private_tops})
        return with_first_import(data, self.package) if needs else data

    @property
    def private_names(self) -> set[str]:
        """The distributions whose compiled source it holds, beside the project's own."""
        folders = {project_around(self.origins[place]) for place in self.private & self.origins.keys()}
        return {distribution_name(folder) for folder in folders if folder} - {""}

    def warnings_of_the_build(self) -> list[Diagnostic]:
        """The project is an installed distribution now. A dependency that it holds is still none."""
        held = {str(self.origins[place]) for place in self.private & self.origins.keys()}
        applies = (
            each.message != NOT_INSTALLED or (each.site and each.site.file in held) for each in self.build.warnings
        )
        return list(compress(self.build.warnings, applies))

    def replacements(self) -> dict[Path, bytes]:
        """The files of the project that compiling changes or adds."""
        own = {place: file for place, file in self.origins.items() if place not in self.private}
        own = {place: file for place, file in own.items() if file.suffix == ".py" and file.is_relative_to(self.home)}
        # A wiring at the top stays out: a backend that looks for the project's one module would find two.
        folders = {
            str(PurePosixPath(place).parents[up]): file.parents[up]
            for place, file in own.items()
            for up in range(place.count("/"))
        }
        wirings = (PurePosixPath(place) for place in self.wirings)
        added = {str(each): folders[str(each.parent)] / each.name for each in wirings if str(each.parent) in folders}
        changed = {place: file for place, file in own.items() if file.read_bytes() != self.files[place]}
        return {file: self.files[place] for place, file in (changed | added).items() if file.is_relative_to(self.home)}

    def beside_the_project(self) -> dict[str, bytes]:
        """What no backend knows to pack."""
        runtime = f"{self.package}/{loader.RUNTIME}/{RUNTIME}"
        return {
            f"{self.package}/__init__.py": Path(loader.__file__).read_bytes(),
            f"{self.package}/__main__.py": _LAUNCHER.encode(),
            **{f"{runtime}/{module.path}": module.source.encode() for module in runtime_modules().values()},
            **{f"{self.package}/{loader.LIBRARIES}/{place}": self.files[place] for place in self.private},
            **{place: self.files[place] for place in self.wirings - self.private if "/" not in place},
        }

    def beyond_the_targets(self, archive: Archive) -> tuple[tuple[Path, Path], ...]:
        """The wheel's other modules, with their import roots, if some of them use a library and so may need linking."""
        roots = [*self.build.project.roots, *source_folders(self.home), self.home]
        found, imports = [], set()
        for place, data in self._other_modules(archive).items():
            same = (root for root in roots if (root / place).is_file() and (root / place).read_bytes() == data)
            if root := next(same, None):
                found.append((root / place, root))
                imports |= imported_tops(data)
        own = map(_top, archive.importable())
        return tuple(found) if imports.difference(sys.stdlib_module_names, own) else ()

    def _other_modules(self, archive: Archive) -> dict[str, bytes]:
        others = {place: archive.files[name] for place, name in archive.importable().items() if place not in self.files}
        return {place: data for place, data in sorted(others.items()) if place.endswith(".py") and not _is_test(place)}

    def complete(self, archive: Archive) -> list[Diagnostic]:
        """Add to the backend's wheel what the program needs. The result is warnings."""
        held, trace = archive.importable(), self.build.trace
        tops = {_top(place) for place in held if "/" in place}
        targets = {target.file for target in self.build.project.targets}
        loaded = {*targets, *trace.modules.values()}
        needed = {*loaded, *trace.files_read, *self.build.included, *self.build.mentioned}
        lacking = {
            place: file
            for place, file in self.origins.items()
            if place not in self.private and place not in held and not _is_native(place, held)
        }
        if outside := [place for place, file in lacking.items() if file in loaded and _top(place) not in tops]:
            raise CompileError(*(_not_packaged(lacking[place], place, held) for place in outside[:10]))
        added = {place for place, file in lacking.items() if file in needed and _top(place) in tops}
        for place in added | (self.wirings - self.private - held.keys()):
            archive.files[place] = self.files[place]
        for place, name in held.items():
            if place in self.private:  # the backend packs that dependency too, and did so from its plain source
                archive.files[name] = self.files[place]
        left = {place: file for place, file in lacking.items() if place not in added}
        warnings = [*self._left_out(left, tops), *self._uncompiled(archive), *self._without_secrets(archive)]
        if unasked := sorted(shown(lacking[place]) for place in added if lacking[place] not in self.build.included):
            message = f"the program uses these files, so they are added to the backend's: {some_of(unasked)}"
            warnings.append(Diagnostic(message, None, severity="note"))
        archive.files |= self.beside_the_project()
        return warnings

    def _left_out(self, lacking: dict[str, Path], tops: set[str]) -> Iterator[Diagnostic]:
        site = Site(str(self.home / "pyproject.toml")) if (self.home / "pyproject.toml").is_file() else None
        wanted = {place: shown(file) for place, file in sorted(lacking.items()) if not _is_test(place)}
        if inside := [file for place, file in wanted.items() if _top(place) in tops]:
            message = f"the backend leaves these files of the package out of the wheel: {some_of(inside)}"
            yield Diagnostic(message, site, "If the program needs them, add them with --include.", "warning")
        if outside := [file for place, file in wanted.items() if _top(place) not in tops]:
            message = f"the program uses files that are in no package of the wheel: {some_of(outside)}"
            yield Diagnostic(message, site, "Move them into a package, or deploy them beside the wheel.", "warning")

    def _uncompiled(self, archive: Archive) -> Iterator[Diagnostic]:
        """Scripts, and modules that the backend generates or moves. It may also have copied a compiled one."""
        others = {**self._other_modules(archive), **archive.scripts()}
        imports = {place: imported_tops(data) for place, data in others.items()}
        users = [
            place for place, tops in imports.items() if tops.intersection(API_PACKAGES) and self.package not in tops
        ]
        if users:
            message = f"these files of the wheel are not compiled, so they still need LangGraph: {some_of(users)}"
            yield Diagnostic(message, None, "Move their use of it into a module of the project.", "warning")

    def _without_secrets(self, archive: Archive) -> Iterator[Diagnostic]:
        project, trace = self.build.project, self.build.trace
        names = {".env", *(file.name for file in (*project.private, *trace.env_files) if file.suffix != ".json")}
        for name in [name for name in archive.files if PurePosixPath(name).name in names]:
            del archive.files[name]
            yield Diagnostic(f"{name} is an env file, so it is left out of the wheel", None, severity="warning")


def _top(place: str) -> str:
    return place.partition("/")[0].removesuffix(".py")


def _is_test(place: str) -> bool:
    *folders, name = place.split("/")
    return "tests" in folders or any(fnmatch(name, pattern) for pattern in _TESTS)


def _is_native(place: str, held: dict[str, str]) -> bool:
    """Whether the backend has compiled this module further, as Cython does."""
    return any(f"{place.removesuffix('.py')}{suffix}" in held for suffix in EXTENSION_SUFFIXES)


def _not_packaged(file: Path, place: str, held: dict[str, str]) -> Diagnostic:
    tops = some_of(sorted({_top(each) for each in held})) or "no module"
    module = place.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    message = f"the program imports this file as {module}, and the backend's wheel has {tops} but not that"
    return Diagnostic(message, Site(str(file)), _ADD_IT)
