"""`graphgen wheel`: the project's own wheel, built by its own backend from the compiled source, with the runtime."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphgen.diagnostics import Diagnostic, refusal, stage

if TYPE_CHECKING:
    from graphgen.build import Build
    from graphgen.project import Project
    from graphgen.project.model import StrPath


@dataclass(frozen=True)
class Wheel:
    output: Path  # the .whl file
    size: int
    requires: tuple[str, ...]  # its metadata's requirements, apart from those of extras
    bring_langgraph: tuple[str, ...]  # those of them whose own metadata requires LangGraph
    saves_state: bool
    warnings: tuple[Diagnostic, ...]
    build: Build


def build_wheel(
    targets: StrPath | Iterable[StrPath],
    output: StrPath = "dist",
    *,
    isolated: bool = True,
    config_settings: Sequence[str] = (),
    env_file: StrPath | None = None,
    **options: Any,
) -> Wheel:
    """Do what `graphgen wheel TARGETS -o OUTPUT` does. The other keywords are `compile_program`'s.

    It prints nothing, and raises CompileError, having written nothing, if the program is refused.
    """
    from graphgen.build import build_in_memory
    from graphgen.bundle.selection import select
    from graphgen.emit.pinned import write_whole
    from graphgen.project import discover
    from graphgen.project.model import absolute
    from graphgen.wheel import backend, metadata
    from graphgen.wheel.archive import Archive, check_replaceable
    from graphgen.wheel.contents import Contents
    from graphgen.wheel.mirror import mirror

    folder = absolute(output)
    if not os.fspath(output) or folder.suffix == ".whl" or (os.path.exists(folder) and not folder.is_dir()):
        raise refusal("the output is not a folder", folder, "Give one, such as -o dist. The backend names the wheel.")
    project = discover(targets, env_file)
    home = backend.packaged_folder(project)

    def attempt(project: Project) -> tuple[Contents, str, Archive]:
        with tempfile.TemporaryDirectory(prefix="graphgen-", ignore_cleanup_errors=True) as name:
            scratch = Path(name).resolve()
            contents = Contents(build_in_memory(project, scratch / "compiled", jit=False, **options), home)
            with stage("Building the wheel"):
                copy = mirror(home, scratch / "project", contents.replacements())
                built = backend.run(copy, home, scratch, contents.beside_the_project(), isolated, config_settings)
            return contents, built.name, Archive.read(built)

    contents, name, archive = attempt(project)
    if others := contents.beyond_the_targets(archive):  # only the backend can say what else the wheel holds
        contents, name, archive = attempt(replace(project, extra_modules=others))
    build = contents.build
    warnings = [*contents.warnings_of_the_build(), *contents.complete(archive)]
    saves_state = select(build, ()).imports("msgpack")
    requires = metadata.rewrite(archive, build, contents.private_names, saves_state)
    file, data = folder / name, archive.zipped()
    check_replaceable(file)
    write_whole(file, data)
    bringers = metadata.bringing_langgraph(requires)
    return Wheel(file, len(data), requires, bringers, saves_state, tuple(warnings), build)
