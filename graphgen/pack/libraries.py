"""The distributions that a packed program holds, and their files."""

from __future__ import annotations

import csv
import io
import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path, PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

import graphgen_runtime
from graphgen import limits
from graphgen.build import Build
from graphgen.diagnostics import Diagnostic, refusal
from graphgen.emit.installed import Installed, once_each
from graphgen.emit.requirements import OURS
from graphgen.pack.native import stripped
from graphgen.project.model import is_foreign_folder
from graphgen.project.resolving import installed_at

# These say how and from where a distribution was installed on this machine, or speak only to type checkers.
_OF_NO_USE = frozenset(("INSTALLER", "REQUESTED", "direct_url.json", "py.typed"))
_CFFI = "_cffi_backend"


@dataclass
class Libraries:
    versions: dict[str, str] = field(default_factory=dict)
    pins: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)  # by their place, as in site-packages
    executable: set[str] = field(default_factory=set)
    warnings: list[Diagnostic] = field(default_factory=list)
    size: int = 0
    left_out: set[str] = field(default_factory=set)  # what the trace found and imported, though nothing requires it
    direct: set[str] = field(default_factory=set)  # the top-level names of those that the program or the user names

    def add(self, place: str, file: Path) -> None:
        if file.suffix == ".pyc" and "__pycache__" in file.parts or file.name in _OF_NO_USE or not file.is_file():
            return
        self.size += file.stat().st_size
        if self.size > limits.PACKED_BYTES:
            message = f"the libraries have over {limits.PACKED_BYTES // 10**9} GB, which is too much to pack"
            raise refusal(message, file, "Bundle without --pack, and install them beside the bundle.")
        data = file.read_bytes()
        self.files[place] = stripped(data) if ".so" in file.suffixes else data
        if file.stat().st_mode & 0o100 and file.suffix != ".py":
            self.executable.add(place)

    def add_tree(self, top: Path) -> None:
        pending = [top]
        for path in pending:
            if not path.is_dir():
                self.add(path.relative_to(top.parent).as_posix(), path)
            elif path is top or not is_foreign_folder(path):
                pending += sorted(path.iterdir())

    def tops(self) -> set[str]:
        """The names that can be imported."""
        code = (name for name in self.files if name.endswith((".py", *EXTENSION_SUFFIXES)))
        return {top for name in code if (top := name.partition("/")[0].partition(".")[0]).isidentifier()}


def gather(build: Build, added: Iterable[str]) -> Libraries:
    """What the program imports or declares, and all that those require. `added` are the user's own requirements."""
    installed, libraries, trace = Installed(), Libraries(), build.trace
    libraries.add_tree(Path(graphgen_runtime.__file__).parent)
    loaded = trace.libraries - {"langgraph", *sys.stdlib_module_names}
    given = [_given(text, installed) for text in added]
    wanted = [*_required(build, installed, libraries), *given]
    in_use = {name for top in loaded for name in installed.suppliers(top)}
    for name in sorted(_closure(wanted, installed, in_use) - {*build.project.local_names}):
        _add_distribution(libraries, name, installed)
    # An editable install, or a folder on PYTHONPATH, lists no files.
    bare = {name.partition(".")[0] for name in build.requirements.not_installed}
    bare |= {top for top in loaded if not installed.suppliers(top).isdisjoint(libraries.versions)}
    for top in sorted(bare - libraries.tops() - {"langgraph", *sys.stdlib_module_names}):
        if place := installed_at(top, besides=build.project.working_folder):
            libraries.add_tree(place)
    if _CFFI not in libraries.tops():
        libraries.files = {name: data for name, data in libraries.files.items() if not _needs_cffi(name, data)}
    tops = libraries.tops()
    named = {canonicalize_name(each.name) for each in given} | {each.name for each in build.requirements.distributions}
    libraries.direct = {top for top in tops - {"langgraph"} if named & installed.suppliers(top)}
    importers = tops | {name.partition(".")[0] for name in trace.modules}
    libraries.left_out = {top for importer, top in trace.imports if importer in importers and top in loaded - tops}
    return libraries


def _needs_cffi(name: str, data: bytes) -> bool:
    """Whether it is a native module that cffi made, which cannot load without it."""
    is_native = name.endswith(tuple(EXTENSION_SUFFIXES))
    return is_native and b"_cffi_backend\0" in data and b"_init_cffi_1_0_external_module" in data


def _required(build: Build, installed: Installed, libraries: Libraries) -> Iterator[Requirement]:
    needs, own = build.requirements, {name.partition(".")[0] for name in build.trace.modules}
    # A name that is computed is in no import statement.
    tops = {top for importer, top in build.trace.imports if importer in own} & build.trace.libraries
    imported = sorted(name for top in tops - {"langgraph"} for name in installed.suppliers(top))
    for requirement in map(Requirement, (*needs.libraries, *needs.only_declared, *imported, "msgpack")):
        if installed.get(canonicalize_name(requirement.name)):
            yield requirement
        else:
            message = f"the project declares {requirement.name}, which is not installed here and so is not packed"
            libraries.warnings.append(Diagnostic(message, None, "If it is needed, install it first.", "warning"))


def _given(text: str, installed: Installed) -> Requirement:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise refusal(f'"{text}" does not name a distribution', remedy="--library takes NAME or NAME[EXTRA].") from None
    name = canonicalize_name(requirement.name)
    if name in OURS:
        raise refusal(f"{name} cannot be packed", remedy="The runtime, which is always packed, takes its place.")
    if not installed.get(name) or not requirement.specifier.contains(installed.version(name), prereleases=True):
        raise refusal(f"{text} is not installed here, so it cannot be packed", remedy="Install it first.")
    return requirement


def _closure(wanted: list[Requirement], installed: Installed, in_use: Collection[str]) -> set[str]:
    found = set()
    for name, requirement in once_each(wanted):
        if name not in OURS and installed.get(name):
            found.add(name)
            wanted += installed.requirements(name, requirement.extras)
            wanted += (each for each in _own_parts(name, installed) if canonicalize_name(each.name) in in_use)
    return found


def _own_parts(name: str, installed: Installed) -> Iterator[Requirement]:
    """Those of its extras that bear its name, such as psycopg-binary. An install keeps no record of extras."""
    distribution = installed.get(name)
    extras = distribution and distribution.metadata.get_all("Provides-Extra") or ()
    return (
        each for each in installed.requirements(name, extras) if canonicalize_name(each.name).startswith(f"{name}-")
    )


def _add_distribution(libraries: Libraries, name: str, installed: Installed) -> None:
    distribution = installed.get(name)
    assert distribution
    libraries.versions[name] = distribution.version
    libraries.pins.append(installed.pinned(Requirement(name)))
    if distribution.files is None:
        message = f"{name} was installed with no list of its files, so it cannot be packed"
        raise refusal(message, remedy="Install it with pip or uv, in a virtual environment.")
    places = [each for each in distribution.files if ".." not in each.parts and not each.is_absolute()]
    for place in places:
        if place.suffix != ".pth" and not place.name.startswith("__editable__"):
            libraries.add(place.as_posix(), Path(str(distribution.locate_file(place))))
        elif place.suffix == ".pth" and not installed.origin(name):
            message = f"{name} has {place}, which Python runs at start-up only in site-packages, and not when packed"
            libraries.warnings.append(Diagnostic(message, None, "Check that the program works without it.", "warning"))
    for record in (place.as_posix() for place in places if place.name == "RECORD"):
        if PurePosixPath(record).parent.suffix == ".dist-info":  # its sizes and hashes are no longer true
            rows = io.StringIO()
            csv.writer(rows, lineterminator="\n").writerows(
                (each, "", "") for each in places if str(each) in libraries.files
            )
            libraries.files[record] = rows.getvalue().encode()
