"""`--requirements FILE`: every distribution that an output needs, pinned, for `pip install --no-deps -r FILE`."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from graphgen.diagnostics import Diagnostic, Site, refusal, shown, some_of
from graphgen.emit.installed import Installed, own_source
from graphgen.emit.output import MARK, SEAL, is_generated, sealed
from graphgen.emit.requirements import BROUGHT_BY_LANGGRAPH, OURS, Requirements
from graphgen.trace import Trace
from graphgen_runtime import __version__


@dataclass(frozen=True)
class Pinned:
    lines: tuple[str, ...]
    absent: tuple[str, ...]  # imported or required, but not installed here

    @property
    def text(self) -> bytes:
        python = f"Python {sys.version_info.major}.{sys.version_info.minor} on {sys.platform}"
        head = [f"{MARK} {__version__}, for {python}. Install it with: pip install --no-deps -r FILE", SEAL]
        return sealed("".join(f"{line}\n" for line in (*head, *self.lines)).encode())

    def warnings(self, file: Path) -> Iterator[Diagnostic]:
        if self.absent:
            message = f"this lacks what is not installed here: {some_of(list(self.absent))}"
            yield Diagnostic(message, Site(str(file)), "Install what the program needs, and run this again.", "warning")


def pin(needs: Requirements, trace: Trace, *, saves_state: bool, with_runtime: bool = False) -> Pinned:
    """What the program imports or declares, and all that those require, apart from LangGraph."""
    installed = Installed()
    suppliers = {top: installed.suppliers(top) for top in trace.libraries if top != "langgraph"}
    loaded = {name for names in suppliers.values() for name in names}
    own = {name.partition(".")[0] for name in trace.modules}
    # A name that is computed is in no import statement.
    seen_imported = [name for importer, top in trace.imports if importer in own for name in suppliers.get(top, ())]
    pending = [*map(Requirement, (*needs.libraries, *needs.only_declared, *seen_imported, *["msgpack"] * saves_state))]
    seen: set[tuple[str, frozenset[str]]] = set()
    for requirement in pending:
        name = str(canonicalize_name(requirement.name))
        if name == "langgraph":
            pending += [Requirement(each) for each in BROUGHT_BY_LANGGRAPH if installed.get(each)]
        elif name not in OURS and (key := (name, frozenset(requirement.extras))) not in seen:
            seen.add(key)
            pending += installed.requirements(name, {*requirement.extras, *_extras_in_use(name, loaded, installed)})
    names = sorted({name for name, _ in seen})
    lines = [installed.pinned(Requirement(name)) for name in names if installed.get(name)]
    absent = {*needs.not_installed, *(name for name in names if not installed.get(name))}
    return Pinned((*([_runtime_line()] if with_runtime else ()), *lines), tuple(sorted(absent)))


def _extras_in_use(name: str, loaded: set[str], installed: Installed) -> Iterator[str]:
    """Those of which the trace loaded all, as it does for `psycopg[binary]`. An install keeps no record of extras."""

    def required(extras: Iterable[str]) -> set[str]:
        return {canonicalize_name(each.name) for each in installed.requirements(name, extras)}

    if name in loaded and (found := installed.get(name)):
        for extra in found.metadata.get_all("Provides-Extra") or ():
            if (added := required([extra]) - required([])) <= loaded and added.isdisjoint((*OURS, name)):
                yield extra


def _runtime_line() -> str:
    """Never a bare name, which pip would ask an index for."""
    source = own_source()
    if os.path.isabs(source):
        source = Path(source).as_uri()
    elif "://" not in source:
        remedy = "Install graphgen by path or git URL. Or use `graphgen bundle` or `graphgen wheel`, which hold it."
        raise refusal("the runtime cannot be listed, since this graphgen's origin is not recorded", remedy=remedy)
    return f"{'graphgen-runtime' if source.endswith('runtime') else 'graphgen'} @ {source}"


def check_replaceable(file: Path) -> None:
    if not os.path.lexists(file):
        return
    if not file.is_file():
        raise refusal("--requirements takes a file, and this is not one", file, "Give a name such as pinned.txt.")
    try:
        data = file.read_bytes()
    except OSError as error:
        raise refusal(f"cannot read this file: {error.strerror}", file, "Check its permissions.") from None
    if data and not is_generated(file):
        raise refusal("--requirements would replace this, and graphgen did not write it", file, "Choose another name.")
    if data and sealed(data) != data:
        remedy = "Move the change to the project's dependencies. Then delete this file."
        raise refusal("this file has changed since graphgen wrote it", file, remedy)


def is_current(file: Path, pinned: Pinned) -> bool:
    return file.is_file() and file.read_bytes().splitlines()[2:] == pinned.text.splitlines()[2:]


def write(file: Path, pinned: Pinned) -> None:
    check_replaceable(file)
    write_whole(file, pinned.text)


def write_whole(file: Path, data: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".graphgen-", dir=file.parent) as scratch:
            Path(scratch, file.name).write_bytes(data)
            os.replace(Path(scratch, file.name), file)
    except OSError as error:
        raise refusal(f"cannot write {shown(file)}: {error.strerror}", remedy="Check the path.") from None
