"""`graphgen bundle --pack`: a compiled program with all its libraries, laid out to start soon. See docs/pack.md."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphgen import limits
from graphgen.diagnostics import Diagnostic, refusal, stage

if TYPE_CHECKING:
    from graphgen.build import Build
    from graphgen.pack.packing import Outcome
    from graphgen.project.model import StrPath


@dataclass(frozen=True)
class Packed:
    output: Path
    size: int
    files: int
    pins: tuple[str, ...]  # the distributions that it holds, as lines of a requirements file
    left_out: tuple[str, ...]  # what the trace found and imported, though nothing requires it
    outcome: Outcome
    warnings: tuple[Diagnostic, ...]
    build: Build


def pack_program(
    targets: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    eager: Iterable[str] = (),
    libraries: Iterable[str] = (),
    env_file: StrPath | None = None,
    timeout: float = limits.TRACE_SECONDS,
    **options: Any,
) -> Packed:
    """Do what `graphgen bundle TARGETS -o OUTPUT --pack` does. The other keywords are `compile_program`'s.

    It prints nothing, and raises CompileError, having written nothing, if the program is refused.
    """
    from graphgen.build import build_in_memory
    from graphgen.bundle.archive import SUFFIXES
    from graphgen.emit import output as destination
    from graphgen.pack.libraries import gather
    from graphgen.pack.loader.store import platform
    from graphgen.pack.packing import Packing
    from graphgen.pack.program import program_files
    from graphgen.pack.trial import Trial
    from graphgen.project import discover
    from graphgen.project.model import absolute

    path = absolute(output)
    if not os.fspath(output) or destination.is_single_file(path) or path.suffix in SUFFIXES:
        message = "--pack writes a folder, since native code cannot load from an archive"
        raise refusal(message, remedy="Give a folder. If your platform takes a zip and unpacks it, zip that folder.")
    project = discover(targets, env_file)
    destination.check_apart(path, [target.file for target in project.targets])
    build = build_in_memory(project, path, jit=False, timeout=timeout, **options)
    with stage("Reading the libraries"):
        held = gather(build, libraries)
    program = program_files(build, held)
    with tempfile.TemporaryDirectory(prefix="graphgen-") as scratch:
        outcome = Packing(build, held, list(eager), Trial(Path(scratch).resolve(), build, timeout)).run(program)
    files = dict(sorted((outcome.files | program).items()))
    facts = {key: value for key, value in json.loads(build.files[destination.MANIFEST]).items() if key != "files"}
    packed = {"for": platform(), "distributions": held.versions, "eager": outcome.eager}
    files[destination.MANIFEST] = destination.manifest(files, **facts, packed=packed)
    written = destination.write(path, files, build.executable | held.executable, build.sources)
    warnings = (*build.warnings, *held.warnings, *outcome.warnings, *written.warnings)
    size, left_out = sum(map(len, files.values())), tuple(sorted(held.left_out))
    return Packed(path, size, len(files), tuple(held.pins), left_out, outcome, warnings, build)
