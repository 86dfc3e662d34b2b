"""Running the script on one side, in a copy of the project: neither side sees what the other stored."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from graphgen import limits
from graphgen.diagnostics import refusal
from graphgen.emit.output import MANIFEST
from graphgen.processes import wait_and_stop
from graphgen.project import Project
from graphgen.project.model import is_foreign_folder
from graphgen.review.links import link_or_copy
from graphgen.review.verify.compare import Log
from graphgen.review.verify.values import Scrubber

_PROBE = Path(__file__).with_name("probe.py")
_TAIL_BYTES = 2_000
_TAIL_LINES = 8


@dataclass(frozen=True)
class Outcome:
    log: Log
    status: int | None  # None if it ran out of time
    printed: str  # the end of what it wrote to stderr


@dataclass(frozen=True)
class Trial:
    project: Project
    script: Path
    timeout: float
    ignored: Collection[str]
    in_place: bool

    def run(self, python: str, scratch: Path, output: Path | None = None) -> Outcome:
        """On the compiled `output`, a folder, or else on LangGraph."""
        top = self.project.folder
        home = top if self.in_place else scratch / "project"
        scratch.mkdir()
        if not self.in_place:
            _copy(top, home)

        def moved(path: Path) -> Path:
            return home / path.relative_to(top) if path.is_relative_to(top) else path

        script = (output and self._compiled_script(output)) or moved(self.script)
        inherited = [Path(entry).absolute() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        path = [*([output] if output else []), moved(self.script).parent, *map(moved, self.project.roots)]
        request = {"log": scratch / "log", "script": script, "output": output, "path": path}
        env = {"PYTHONHASHSEED": "0", **self.project.env, **os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
        env["PYTHONPATH"] = os.pathsep.join(str(moved(entry)) for entry in inherited)
        command = [python, "-P", str(_PROBE), json.dumps(request, default=str)]
        status = _wait(command, moved(self.project.working_folder), env, scratch / "errors", self.timeout)

        (scratch / "log").touch()
        folders = [*map(moved, (top, *self.project.roots)), *([output] if output else [])]
        with (scratch / "log").open("rb") as lines:
            log = Log.read(lines, Scrubber(map(str, folders), self.ignored))
        return Outcome(log, status, _tail(scratch / "errors").replace(str(home), str(top)))

    def _compiled_script(self, output: Path) -> Path | None:
        """The script may be a module of the program itself."""
        bases = (base for base in (self.project.folder, *self.project.roots) if self.script.is_relative_to(base))
        return next((file for base in bases if (file := output / self.script.relative_to(base)).is_file()), None)


def copy_output(output: Path, copy: Path, project: Project) -> Path:
    """An output as a folder that the script cannot alter the original of."""
    if output.is_file():
        target = project.targets[0]
        file = copy / target.file.relative_to(target.root)
        file.parent.mkdir(parents=True)
        shutil.copy(output, file)
    elif (output / MANIFEST).is_file():
        _copy(output, copy)
    else:
        problem = "this is not a compiled output" if output.exists() else "this does not exist"
        raise refusal(problem, output, "--compiled takes the OUT of `graphgen compile`.")
    return copy


def link_env_file(project: Project, scratch: Path) -> None:
    """`load_dotenv()` looks upwards from its caller. Neither an output nor a copy has the folders that were above."""
    files = (folder / ".env" for folder in project.targets[0].file.parents)
    if found := next(filter(Path.is_file, files), None):
        link_or_copy(scratch / ".env", found, "name the file with --env-file")


def _copy(top: Path, copy: Path) -> None:
    """Environments, caches and hidden folders are linked. Everything is listed first, to refuse quickly."""
    folders, files, links, size = [top], [], [], 0
    try:
        for folder in folders:
            for entry in folder.iterdir():
                if entry.is_symlink() or (entry.is_dir() and is_foreign_folder(entry)):
                    links.append(entry)
                elif entry.is_dir() and not copy.is_relative_to(entry):
                    folders.append(entry)
                elif entry.is_file():
                    files.append(entry)
                    size += entry.stat().st_size
                if len(files) > limits.FILES or size > limits.COPIED_BYTES:
                    most = f"{limits.FILES:,} files or {limits.COPIED_BYTES // 10**9} GB"
                    raise refusal(f"this folder is too large to copy: it has over {most}", top, "Add --in-place.")
        for folder in folders:
            (copy / folder.relative_to(top)).mkdir(parents=True)
        for file in files:
            shutil.copy(file, copy / file.relative_to(top))
        for link in links:
            real = link.resolve()
            is_copied = link.is_symlink() and real.is_relative_to(top.resolve())
            real = copy / real.relative_to(top.resolve()) if is_copied else real
            link_or_copy(copy / link.relative_to(top), real, "add --in-place")
    except OSError as error:
        raise refusal(f"cannot copy this: {error.strerror}", Path(error.filename or top), "Add --in-place.") from None


def _wait(command: list[str], folder: Path, env: dict[str, str], errors: Path, timeout: float) -> int | None:
    quiet = subprocess.DEVNULL
    with errors.open("wb") as stderr:
        try:
            child = subprocess.Popen(
                command, cwd=folder, env=env, stdin=quiet, stdout=quiet, stderr=stderr, start_new_session=True
            )
        except OSError as error:
            raise refusal(f"cannot run {command[0]}: {error.strerror}", remedy="Check --python.") from None
    return wait_and_stop(child, timeout)


def _tail(file: Path) -> str:
    with file.open("rb") as data:
        data.seek(max(0, file.stat().st_size - _TAIL_BYTES))
        lines = data.read().decode(errors="replace").strip().splitlines()
    return "\n".join(f"    | {line}" for line in lines[-_TAIL_LINES:])
