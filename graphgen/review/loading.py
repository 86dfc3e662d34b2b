"""From what the user named, a target or a compiled output, to its survey."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from graphgen import limits
from graphgen.diagnostics import CompileError, refusal
from graphgen.emit.output import MANIFEST, is_generated
from graphgen.project import Project, Target, discover
from graphgen.project.files import read_text
from graphgen.project.model import absolute
from graphgen.project.settings import read_env_file
from graphgen.review.outline import Survey
from graphgen.trace import trace

_ANALYSIS = "graphgen.review.survey:survey"


@dataclass(frozen=True)
class Subject:
    """A program, and how to trace it."""

    project: Project
    exercise: Sequence[str] = ()
    timeout: float = limits.TRACE_SECONDS

    def survey(self) -> Survey:
        traced = trace(self.project, exercise=self.exercise, analyses=[_ANALYSIS], timeout=self.timeout)
        found = Survey.model_validate(traced.analyses[_ANALYSIS])
        if not found.roots:
            remedy = "Name a factory as file.py:name, or run a script that builds one with --exercise."
            reason = refusal("no graph was built when the program was imported", self.project.targets[0].file, remedy)
            raise CompileError(*reason.diagnostics, *traced.warnings)
        for stop in traced.stops:  # a target may be missing from what follows
            print(stop, file=sys.stderr)
        return found


def find_project(written: Sequence[str], env_file: str | None = None) -> Project:
    """A compiled file is a target like any other. A compiled folder lists its targets in its manifest."""
    if len(written) != 1 or not os.path.isfile(Path(written[0], MANIFEST)):
        return discover(written, env_file)
    folder = absolute(written[0])
    targets = _compiled_targets(folder)
    roots = tuple(dict.fromkeys([*(target.root for target in targets), folder]))
    project = Project(targets, folder, folder, roots, (folder,))
    return replace(project, env=read_env_file(absolute(env_file))) if env_file else project


def _compiled_targets(folder: Path) -> tuple[Target, ...]:
    try:
        manifest = json.loads(read_text(folder / MANIFEST))
        files = [folder / name for name in manifest["files"]]
        targets = tuple(_compiled_target(name, text, files) for name, text in manifest["targets"].items())
    except (ValueError, KeyError, TypeError, AttributeError, OSError):
        targets = ()
    if not targets:
        raise refusal("this output is damaged or incomplete", folder / MANIFEST, "Compile it again.")
    return targets


def _compiled_target(name: str, text: str, files: list[Path]) -> Target:
    module, _, attribute = text.partition(":")
    *packages, last = module.split(".")
    forms = [(*packages, last, "__init__.py"), (*packages, f"{last}.py"), (f"{module}.py",)]
    found = [
        (file, file.parents[len(form) - 1]) for form in forms for file in files if file.parts[-len(form) :] == form
    ]
    # Where the output keeps the program's folders, a generated module at its top only forwards to the real one.
    file, root = min(found, key=lambda each: (is_generated(each[0]), len(each[1].parts)))
    return Target(module, file, root, attribute or None, name if name != text else None)
