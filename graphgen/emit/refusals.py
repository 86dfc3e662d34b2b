"""What is wrong with a program as a whole, once it has been traced."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from graphgen.diagnostics import CompileError, Diagnostic, Site, refusal, shown
from graphgen.emit.selection import Selection
from graphgen.emit.sources import Sources
from graphgen.link.builders import Stayed
from graphgen.project import Project
from graphgen.trace import Trace

NOT_INSTALLED = "this raises PackageNotFoundError in the output, which is not an installed distribution"

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)$", re.I)
_METADATA_READERS = frozenset(f"importlib.metadata.{name}" for name in ("version", "metadata", "distribution"))
_SHORTEST_SECRET = 12


def no_graph(project: Project, gaps: Sequence[Diagnostic]) -> CompileError:
    remedy = "Build one on import, name a factory as file.py:name, or run a script that builds one with --exercise."
    reason = Diagnostic("no graph was built when the program was imported", Site(str(project.targets[0].file)), remedy)
    return CompileError(reason, *(replace(each, severity="note") for each in gaps))


def too_loose(stayed: Sequence[Stayed], gaps: Sequence[Diagnostic], ran_on: Sequence[Diagnostic]) -> CompileError:
    remedy = "Write its calls out in one block, with literal edges, or compile without --strict."
    return CompileError(
        *(Diagnostic(f"this builder stays on the stand-in: {each.reason}", each.site, remedy) for each in stayed),
        *(replace(each, severity="error") for each in gaps),
        *ran_on,
    )


def single_file_warnings(project: Project, trace: Trace, output: Path, selection: Selection) -> Iterator[Diagnostic]:
    target = project.targets[0]
    if output.stem != target.module:
        message = f"the output renames the module {target.module} to {output.stem}"
        remedy = "Checkpoints store module names with the program's own classes: keep the name if threads are stored."
        yield Diagnostic(message, Site(str(target.file)), remedy, "warning")
    packages = {folder / "__init__.py" for folder in target.file.parents}
    for file in sorted({*trace.files_read, *trace.modules.values()} - packages - {target.file}):
        if selection.takes(file):
            selection.named.add(file)
            message = f"the program reads {shown(file)}, and an output of one file cannot hold it"
            yield Diagnostic(
                message, Site(str(target.file)), "Put it beside the output, or compile to a folder.", "warning"
            )


def own_metadata_warnings(project: Project, sources: Sources) -> Iterator[Diagnostic]:
    """The project's packages are copied and not installed, so the output has no metadata for them."""
    for module in sources.modules.values():
        for call in module.index.nodes(ast.Call):
            match call.args:
                case [ast.Constant(value=str(name))] if canonicalize_name(name) in project.local_names:
                    pass
                case [ast.Name(id="__package__" | "__name__")]:
                    pass
                case _:
                    continue
            is_caught = any(isinstance(each, ast.Try) for each in module.index.ancestors(call))
            if not is_caught and not _METADATA_READERS.isdisjoint(module.index.origins(call.func)):
                yield Diagnostic(
                    NOT_INSTALLED, module.site(call.lineno), "Catch it, or use `graphgen wheel`.", "warning"
                )


def check_for_secrets(wiring: str, project: Project, sources: Sources) -> None:
    """Wiring holds no live value, but a program can make a node's name or a state key from one."""
    for name, value in sorted({**project.env, **os.environ}.items()):
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET and value in wiring:
            if not any(os.fsencode(value) in module.source for module in sources.modules.values()):
                message = f"the value of {name} is part of a node's name or a state key, so the output would hold it"
                raise refusal(message, project.targets[0].file, "Pass it to the node instead, or as metadata.")
