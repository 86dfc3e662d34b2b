"""`graphgen bundle`: a compiled program together with the part of the runtime that it can use."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphgen.bundle.layers import ALL, LAYERS
from graphgen.diagnostics import Diagnostic, did_you_mean, refusal

if TYPE_CHECKING:
    from graphgen.build import Build
    from graphgen.project.model import StrPath


@dataclass(frozen=True)
class Bundle:
    output: Path
    files: Mapping[str, bytes]  # by their place in the archive or the folder
    size: int  # of the archive, or of the folder's files together
    layers: tuple[str, ...]  # the optional ones that it holds
    warnings: tuple[Diagnostic, ...]
    build: Build
    saves_state: bool  # it can use msgpack


def bundle_program(
    targets: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    layers: Iterable[str] = (),
    env_file: StrPath | None = None,
    **options: Any,
) -> Bundle:
    """Do what `graphgen bundle TARGETS -o OUTPUT` does. `layers` is --with; the other keywords are `compile_program`'s.

    It prints nothing, and raises CompileError, having written nothing, if the program is refused.
    """
    from graphgen.build import build_in_memory
    from graphgen.bundle import archive
    from graphgen.bundle.contents import bundle_files
    from graphgen.bundle.selection import select
    from graphgen.emit import output as destination
    from graphgen.project import discover
    from graphgen.project.model import absolute

    added, path = _known([layers] if isinstance(layers, str) else list(layers)), absolute(output)
    if not os.fspath(output) or destination.is_single_file(path):
        raise refusal("a bundle is an archive or a folder", remedy="Give a name that ends in .pyz, or a folder.")
    project = discover(targets, env_file)
    is_archive = path.suffix in archive.SUFFIXES
    if is_archive:
        archive.check_replaceable(path)
    else:
        destination.check_apart(path, [target.file for target in project.targets])
    build = build_in_memory(project, path, jit=False, **options)
    warnings = (*build.warnings, *(archive.check_files(build) if is_archive else ()))
    selection = select(build, added)
    files = bundle_files(build, selection, is_archive=is_archive)
    if is_archive:
        data = archive.zipped(files, runnable=path.suffix == ".pyz")
        archive.write(path, data)
    else:
        warnings += destination.write(path, files, build.executable, build.sources).warnings
    size = len(data) if is_archive else sum(map(len, files.values()))
    return Bundle(path, files, size, selection.layers, warnings, build, selection.imports("msgpack"))


def _known(layers: list[str]) -> list[str]:
    choices = [*LAYERS, ALL]
    for name in layers:
        if name not in choices:
            remedy = did_you_mean(name, choices) or f"The layers are: {', '.join(choices)}."
            raise refusal(f'there is no layer "{name}"', remedy=remedy)
    return layers
