"""The program as it was at a git revision, in a temporary folder. The repository and its index are only read."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path

from graphgen.diagnostics import CompileError, Diagnostic, refusal
from graphgen.project import Project
from graphgen.project.model import absolute, is_foreign_folder
from graphgen.review.links import link_or_copy
from graphgen.review.loading import Subject, find_project
from graphgen.review.outline import Survey, printable

# Of a repository with more files than this, only the project's own folders are checked out.
_WHOLE_REPOSITORY = 2_000
_SUBMODULE = b"160000"


class Revision:
    """A subject's older self. It is found while the process has one thread, since that changes the working folder."""

    def __init__(self, ref: str, current: Subject, scratch: Path) -> None:
        self.ref, self.current = ref, current
        self.copy = scratch / "tree"
        self.repository = _repository(current.project.targets[0].file.parent)
        self.commit = _commit(self.repository, ref)

    def find(self, written: Sequence[str]) -> None:
        project = self.current.project
        wanted = [folder.resolve() for folder in (*project.owned, *project.roots)]
        _check_out(self.repository, self.commit, self.copy, wanted)
        (self.copy / ".git").mkdir()  # the search for the project's top ends at one
        here = self._moved(Path.cwd()) or self.copy
        here.mkdir(parents=True, exist_ok=True)
        with self._explained():
            targets = [self._moved_target(text) for text in written]
            with chdir(here):
                old = find_project(targets)
            for target in old.targets:
                if not target.file.is_relative_to(self.copy):  # found through an editable install
                    raise refusal(f'there is no module "{target.module}"')
        _link_ignored(self.repository, self.copy)
        self.subject = replace(self.current, project=self._surrounded(old), exercise=self._scripts())

    def survey(self) -> Survey:
        with self._explained():
            return self.subject.survey()

    def _moved(self, path: Path) -> Path | None:
        real = path.resolve()
        return self.copy / real.relative_to(self.repository) if real.is_relative_to(self.repository) else None

    def _moved_target(self, text: str) -> str:
        for path in (text, text.rpartition(":")[0]):
            if path and os.path.exists(path):
                return f"{self._moved(Path(path)) or absolute(path)}{text[len(path) :]}"
        return text

    def _surrounded(self, old: Project) -> Project:
        """Give it today's env file, and its own copy of any folder of the repository that is on the import path."""
        moved = (self._moved(Path(entry)) for entry in sys.path if entry and absolute(entry) != Path.cwd())
        roots = dict.fromkeys([*old.roots, *(folder for folder in moved if folder and _is_tracked(folder, self.copy))])
        return replace(old, env={**old.env, **self.current.project.env}, roots=tuple(roots))

    def _scripts(self) -> list[str]:
        """A script puts its folder on the import path, so one that is newer than the revision is copied into it."""
        scripts = []
        for script in map(absolute, self.current.exercise):
            moved = self._moved(script) or script
            if script.is_file() and not moved.exists():
                moved.parent.mkdir(parents=True, exist_ok=True)
                moved.write_bytes(script.read_bytes())
            scripts.append(str(moved))
        return scripts

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Name files as git does, and quote their lines while they still exist."""
        try:
            yield
        except CompileError as error:
            why = str(error).replace(f"{self.copy}{os.sep}", f"{self.ref}:").replace("\n", "\n  ")
            raise CompileError(Diagnostic(f"cannot load the program as it was at {self.ref}", remedy=why)) from None


@contextmanager
def at_revision(ref: str, written: Sequence[str], current: Subject) -> Iterator[Revision]:
    with tempfile.TemporaryDirectory(prefix="graphgen-") as scratch:
        revision = Revision(ref, current, Path(scratch).resolve())
        revision.find(written)
        yield revision


def _git(folder: Path, *arguments: str, given: bytes = b"", index: Path | None = None) -> bytes:
    # In a hook, git sets these to paths that are relative to the hook's own working folder.
    env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
    env |= {"GIT_INDEX_FILE": str(index)} if index else {}
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, env=env, input=given, capture_output=True)
    except FileNotFoundError:
        raise refusal("--base needs git, which is not on PATH", remedy="Install it, or give OLD and NEW.") from None
    if done.returncode:
        raise refusal(f"git {arguments[0]} failed", folder, done.stderr.decode(errors="replace").strip())
    return done.stdout


def _repository(folder: Path) -> Path:
    if not any((each / ".git").exists() for each in (folder.resolve(), *folder.resolve().parents)):
        raise refusal("--base needs a git repository, and this folder is not in one", folder, "Give OLD and NEW.")
    return Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel").rstrip(b"\r\n"))).resolve()


def _commit(repository: Path, ref: str) -> str:
    try:
        return _git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    except CompileError:
        remedy = "Check the name. A shallow clone may lack it: fetch it, or check out with fetch-depth: 0."
        raise refusal(f'git has no commit named "{printable(ref)}"', remedy=remedy) from None


def _check_out(repository: Path, commit: str, copy: Path, wanted: Sequence[Path]) -> None:
    """Through an index of its own: `git archive` would leave out what is marked export-ignore."""
    listed = _git(repository, "ls-tree", "-r", "-z", commit).split(b"\0")[:-1]
    entries = [(*facts.split(), path) for facts, path in (entry.split(b"\t", 1) for entry in listed)]
    if len(entries) > _WHOLE_REPOSITORY and not any(map(repository.is_relative_to, wanted)):
        inside = (folder.relative_to(repository) for folder in wanted if folder.is_relative_to(repository))
        tops = tuple(os.fsencode(f"{folder.as_posix()}/") for folder in inside)
        entries = [entry for entry in entries if (entry[-1] + b"/").startswith(tops) or b"/" not in entry[-1]]
    copy.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="graphgen-") as scratch:
        index, plain = Path(scratch, "index"), ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
        paths = b"".join(path + b"\0" for *_, path in entries)
        _git(repository, *plain, "read-tree", commit, index=index)
        _git(repository, *plain, "checkout-index", "-z", "--stdin", f"--prefix={copy}/", given=paths, index=index)
    for mode, _, pinned, path in entries:
        if mode == _SUBMODULE and (repository / os.fsdecode(path) / ".git").exists():
            _check_out(repository / os.fsdecode(path), pinned.decode(), copy / os.fsdecode(path), wanted)


def _link_ignored(repository: Path, copy: Path) -> None:
    """What git ignores, such as .env or a data folder, has no older version, so both sides use today's."""
    listed = _git(repository, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    for name in map(os.fsdecode, listed.split(b"\0")[:-1]):
        real, link = repository / name, copy / name
        if link.parent.is_dir() and not os.path.lexists(link) and not (real.is_dir() and is_foreign_folder(real)):
            link_or_copy(link, real, "give OLD and NEW")


def _is_tracked(folder: Path, copy: Path) -> bool:
    return folder.is_dir() and folder.resolve().is_relative_to(copy)
