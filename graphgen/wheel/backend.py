"""Running the project's build backend, through `build`."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path

from graphgen.diagnostics import refusal, shown
from graphgen.project import Project

_QUOTED_LINES = 20


def project_around(file: Path) -> Path | None:
    """The nearest folder that a backend can build."""
    for folder in file.parents:
        is_package = (folder / "__init__.py").is_file()  # in which setup.py is a module like any other
        if (folder / "pyproject.toml").is_file() or ((folder / "setup.py").is_file() and not is_package):
            return folder
        if os.path.exists(folder / ".git"):
            break
    return None


def packaged_folder(project: Project) -> Path:
    first = project.targets[0].file
    if folder := project_around(first):
        for target in project.targets:
            if project_around(target.file) != folder:
                message = f"a wheel is of one project, and this target is not in that of {shown(first)}"
                raise refusal(message, target.file, "Build a wheel for each, with only its own targets.")
        return folder
    remedy = "Add one with the project's name, version and dependencies. `graphgen bundle` needs none."
    raise refusal("a wheel is built from a pyproject.toml, and no folder above this file has one", first, remedy)


def run(
    copy: Path, home: Path, scratch: Path, importable: Mapping[str, bytes], isolated: bool, settings: Iterable[str]
) -> Path:
    """Build `copy`, which stands for `home`. `importable` is for a backend that imports the package for its version."""
    for name, data in importable.items():
        (scratch / "path" / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "path" / name).write_bytes(data)
    # -P, since the project may have a `build` of its own.
    command = [sys.executable, "-P", "-m", "build", "--wheel", f"--outdir={scratch / 'wheel'}", str(copy)]
    command += [f"--config-setting={each}" for each in settings]
    if not isolated:
        command.append("--no-isolation")
    elif not find_spec("pip") and (find_spec("uv") or shutil.which("uv")):
        command.append("--installer=uv")
    paths = [str(scratch / "path"), *map(os.path.abspath, filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep)))]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    wheels = list((scratch / "wheel").glob("*.whl"))
    if done.returncode or len(wheels) != 1:
        lines = done.stdout.decode(errors="replace").replace(str(copy), str(home)).strip().splitlines()
        quoted = [f"    | {line}" for line in lines[-_QUOTED_LINES:]]
        advice = f"Check that `python -m build --wheel` works in {shown(home / '.')}, or use `graphgen bundle`."
        if isolated:
            advice += " With no package index, install the backend and add --no-isolation."
        raise refusal("the project's build backend failed", remedy="\n".join([f"{advice} It last printed:", *quoted]))
    return wheels[0]
