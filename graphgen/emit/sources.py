"""Which of the project's files belong to the program."""

from __future__ import annotations

import ast
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from itertools import accumulate
from pathlib import Path

from graphgen import limits
from graphgen.diagnostics import CompileError, Diagnostic, refusal, shown
from graphgen.emit.selection import Selection
from graphgen.link.module import Module
from graphgen.link.scopes import API_PACKAGES
from graphgen.project import Project
from graphgen.project.model import absolute
from graphgen.project.naming import module_name
from graphgen.trace import Trace

_MODULE_AND_NAME = re.compile(r"([A-Za-z_]\w*)(?:\.\w+)*:[A-Za-z_]\w*")


@dataclass
class Sources:
    rooted: dict[tuple[Path, Path], None] = field(default_factory=dict)  # (file, import root): modules, package data
    loose: dict[Path, None] = field(default_factory=dict)  # files that were opened or included
    modules: dict[Path, Module] = field(default_factory=dict)
    own_tops: set[str] = field(default_factory=set)  # the top-level names that are first-party
    warnings: list[Diagnostic] = field(default_factory=list)

    def imported(self) -> Iterator[Path]:
        """The modules that some import names, in a function too, with the packages that hold them."""
        imports = {each.dotted for module in self.modules.values() for each in module.imports if not each.is_for_typing}
        names = {name for dotted in imports for name in accumulate(dotted.split("."), "{}.{}".format)}
        return (file for file, root in self.rooted if file in self.modules and module_name(file, root) in names)


def gather(project: Project, trace: Trace, selection: Selection, include: Iterable[str]) -> Sources:
    """Each first-party package whole, the top-level modules that any import reaches, and the files that were opened."""
    gatherer = _Gatherer(project, selection)
    # What lies beside an exercise script, such as its fakes, is the program's only if the program imports it.
    folders = {script.parent for script in trace.scripts}
    apart = [each for each in folders if not any(each in target.file.parents for target in project.targets)]
    used = {file for file in (*trace.modules.values(), *trace.files_read) if not any(map(file.is_relative_to, apart))}
    for target in project.targets:
        gatherer.add_module(target.file, target.root)
    for name, file in sorted(trace.modules.items()):
        if file in used and (root := _root_of(name, file)):
            gatherer.add_module(file, root)
    for file, root in project.extra_modules:
        gatherer.add_module(file, root)
    for file in sorted(used):
        if file not in gatherer.files and selection.takes(file):
            gatherer.add(file, None)
    for file in selection.included(include):
        gatherer.add(file, None)
    gatherer.follow_imports()
    _check_names(trace, gatherer.sources)
    return gatherer.sources


def gather_one(project: Project) -> Sources:
    """The program for an output of one file, which must be one module."""
    first = project.targets[0]
    remedy = "Give a folder as the output, such as -o build."
    if any(target.file != first.file for target in project.targets):
        raise refusal("the targets are several modules, and the output is one file", remedy=remedy)
    module = Module.read(first.file, first.module.rpartition(".")[0])
    for each in module.imports:
        if not each.is_for_typing and _own_places(each.top, project, project.roots):
            message = f"{each.module} is another module of the project, and the output is one file"
            raise refusal(message, module.site(each.line), remedy)
    return Sources({(first.file, first.file.parent): None}, modules={first.file: module})


class _Gatherer:
    def __init__(self, project: Project, selection: Selection) -> None:
        self.project = project
        self.selection = selection
        self.sources = Sources()
        self.files: set[Path] = set()
        self.size = 0
        self.roots = dict.fromkeys(project.roots)
        self.packages: set[Path] = set()
        self.unread: list[tuple[Path, Path | None]] = []

    def add_module(self, file: Path, root: Path) -> None:
        self.roots[root] = None
        top = root / file.relative_to(root).parts[0]
        self.sources.own_tops.add(top.stem)
        self.add(file, root)
        if top != file and top not in self.packages:
            self.packages.add(top)
            for each in self.selection.walk(top):
                self.add(each, root)

    def add(self, file: Path, root: Path | None) -> None:
        if root:
            self.sources.rooted[file, root] = None
        else:
            self.sources.loose[file] = None
        if file in self.files:
            return
        self.files.add(file)
        self.size += file.stat().st_size
        if len(self.files) > limits.FILES or self.size > limits.COPIED_BYTES:
            limit = f"{limits.FILES:,} files or {limits.COPIED_BYTES // 1_000_000} MB"
            raise refusal(
                f"with this file the program is over the limit of {limit}", file, "Move data out of packages."
            )
        if file.suffix == ".py" or any(file == target.file for target in self.project.targets):
            self.unread.append((file, root))

    def follow_imports(self) -> None:
        looked_up: set[str] = set()
        for file, root in self.unread:  # it grows as imports are found
            try:
                module = Module.read(file, ".".join(file.relative_to(root).parent.parts) if root else "")
            except CompileError as error:  # never imported, or the trace would have failed; it may be a template
                (why,) = error.diagnostics
                if file.stat().st_size > limits.SOURCE_BYTES:
                    raise
                self.sources.warnings.append(Diagnostic(why.message, why.site, "It is copied as it is.", "warning"))
                continue
            self.sources.modules[file] = module
            for top in sorted({*(each.top for each in module.imports), *_named_in_text(module)} - looked_up):
                looked_up.add(top)
                for place in _own_places(top, self.project, self.roots):
                    for first in [place] if place.is_file() else list(self.selection.walk(place))[:1]:
                        self.add_module(first, place.parent)


def _named_in_text(module: Module) -> set[str]:
    """The top-level modules of strings such as the one in `uvicorn.run("server.api:app")`."""
    texts = (node.value for node in module.index.nodes(ast.Constant) if isinstance(node.value, str))
    return {found[1] for found in map(_MODULE_AND_NAME.fullmatch, texts) if found}


def _check_names(trace: Trace, sources: Sources) -> None:
    """An editable install can give a folder another name, which the output would lack."""
    for module in sources.modules.values():
        for each in module.imports:
            if each.top in trace.modules and each.top not in sources.own_tops:
                message = (
                    f"{each.top} is {shown(trace.modules[each.top])}, which has that name only in this environment"
                )
                remedy = f"The output cannot import it by that name. Rename its file or folder to {each.top}."
                sources.warnings.append(Diagnostic(message, module.site(each.line), remedy, "warning"))
                return


def _own_places(top: str, project: Project, roots: Iterable[Path]) -> list[Path]:
    """The first-party file or folders that the top-level name imports, found as Python would find them."""
    if top in API_PACKAGES or top in sys.builtin_module_names:
        return []
    spec = PathFinder.find_spec(top, [*map(str, roots), *sys.path])
    places = [absolute(place) for place in (spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    own = [place for place in places if project.owns(place / "__init__.py" if place.is_dir() else place)]
    # Any folder is a namespace package, such as `redis/` with only a server's settings.
    return [place for place in own if place.is_file() or _holds_python(place)]


def _holds_python(folder: Path) -> bool:
    return any(name.endswith(".py") for _, _, names in os.walk(folder) for name in names)


def _root_of(name: str, file: Path) -> Path | None:
    """None for a module that was loaded by its path, under a name that does not lead to it."""
    depth = name.count(".") + (file.name == "__init__.py")
    root = file.parents[min(depth, len(file.parents) - 1)]
    return root if module_name(file, root).partition(".")[0] == name.partition(".")[0] else None
