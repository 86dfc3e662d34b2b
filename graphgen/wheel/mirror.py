"""A copy of the project for its backend to build, since backends write into the folder that they are given."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from graphgen.diagnostics import refusal
from graphgen.emit.output import MANIFEST
from graphgen.project.model import is_tool_folder

# From the project's top. A backend would pack what an earlier build left in its own folders.
_LEFT_OUT = ".*cache .tox .nox .graphgen .pdm-build build/lib build/lib.* build/bdist.* build/temp.*".split()
_LARGEST_COPIED = 8 * 2**20  # a larger file is data, which no backend writes to


def mirror(home: Path, scratch: Path, replacements: Mapping[Path, bytes]) -> Path:
    """Copy `home` to somewhere under `scratch`, with these of its files replaced or added, and say where."""
    repository = next((each for each in (home, *home.parents) if os.path.exists(each / ".git")), None)
    top = repository or home.parent
    copy = scratch / top.name / home.relative_to(top)
    try:
        copy.parent.mkdir(parents=True)
        _link_surroundings(home, copy, top)
        _copy(home, copy, home, {scratch.parent})
        for file, data in replacements.items():
            target = copy / file.relative_to(home)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            target.write_bytes(data)
            if file.exists():
                shutil.copymode(file, target)
        if repository and shutil.which("git"):
            _share_history(repository, scratch / top.name)
    except OSError as error:
        where = Path(error.filename) if error.filename else home
        raise refusal(f"cannot copy the project: {error.strerror}", where, "Check permissions and space.") from None
    return copy


def _link_surroundings(folder: Path, copy: Path, top: Path) -> None:
    """A project may name a file above it, as in `readme = "../README.md"`."""
    while folder != top:
        with suppress(OSError):  # Windows may not allow links
            for entry in folder.parent.iterdir():
                if entry != folder and entry.name != ".git":
                    (copy.parent / entry.name).symlink_to(entry, entry.is_dir())
        folder, copy = folder.parent, copy.parent


def _copy(folder: Path, copy: Path, home: Path, around: set[Path]) -> None:
    """Links are followed, so that nothing can write through one."""
    copy.mkdir()
    around = around | {folder.resolve()}
    for entry in folder.iterdir():
        if entry.name == ".git" or not os.access(entry, os.R_OK):
            continue
        if entry.is_dir():
            place = entry.relative_to(home).as_posix()
            is_litter = is_tool_folder(entry) or any(fnmatch(place, pattern) for pattern in _LEFT_OUT)
            if not (is_litter or (entry / MANIFEST).is_file() or entry.resolve() in around):
                _copy(entry, copy / entry.name, home, around)
        elif entry.is_file():
            if entry.stat().st_size > _LARGEST_COPIED:
                with suppress(OSError):
                    os.link(entry.resolve(), copy / entry.name)
                    continue
            shutil.copy2(entry, copy / entry.name)


def _share_history(repository: Path, copy: Path) -> None:
    """Many backends ask git for the version and the files. The copy must look as changed as the project, and no more.

    So it is made a linked working tree that the repository is not told of, with an index of its own.
    """
    with suppress(subprocess.CalledProcessError):  # then git is as useless to the backend in the project itself
        own, common = (
            repository / os.fsdecode(_git(repository, "rev-parse", option).rstrip(b"\r\n"))
            for option in ("--git-dir", "--git-common-dir")
        )
        (copy / ".git").mkdir()
        (copy / ".git" / "commondir").write_bytes(os.fsencode(common.resolve()) + b"\n")
        for file in (own / "HEAD", *own.glob("index"), *own.glob("sharedindex.*")):
            shutil.copy2(file, copy / ".git")
        for folder in own.glob("reftable"):
            shutil.copytree(folder, copy / ".git" / folder.name)
        listed, changed = (set(_git(repository, "ls-files", "-z", kind).split(b"\0")) for kind in ("-c", "-m"))
        unchanged = b"".join(name + b"\0" for name in listed - changed)
        _git(copy, "update-index", "--assume-unchanged", "-z", "--stdin", given=unchanged)


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "CONFIG" in name}
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    return subprocess.run(command, cwd=folder, env=env, input=given, capture_output=True, check=True).stdout
