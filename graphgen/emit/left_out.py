"""The files that the program reads, names or may find by a pattern, and that the output lacks."""

from __future__ import annotations

import ast
import glob
import os
import re
import shlex
from collections.abc import Iterator, Set
from fnmatch import fnmatch
from functools import cache
from itertools import islice
from pathlib import Path

from graphgen import limits
from graphgen.diagnostics import Diagnostic, Site, shown, some_of
from graphgen.emit.selection import Selection
from graphgen.emit.sources import Sources
from graphgen.link.module import Module
from graphgen.link.scopes import assigned_by
from graphgen.project import Project
from graphgen.project.model import portable
from graphgen.trace import Trace

_LONGEST_PATH = 200
_MOST_NAMED = 40
_PATH_MAKERS = frozenset(("Path", "join", "joinpath", "listdir", "glob", "open", "with_name", "scandir", "walk"))
_LISTINGS = {"iterdir": "*", "listdir": "*", "scandir": "*", "walk": "**/*"}
_GLOBS = {"glob": "", "iglob": "", "rglob": "**/"}
_FIELD = re.compile(r"\{\w*(?:[!:][^{}]*)?\}|%(?:\(\w+\))?\d*[sd]")
_WITH_EXTENSION = re.compile(r"\*.*\.[\w\[\]]+$")
_CROWD = 3
_OUTSIDE = "the program reads it, but it is outside the project"
_SUPPLY_IT = "If the program needs it, supply it where the program runs"


def files_left_out(
    project: Project, trace: Trace, sources: Sources, selection: Selection, copied: Set[Path]
) -> Iterator[Diagnostic]:
    """Each file is named once."""
    seen = {*copied, *selection.named}
    read = {*trace.files_read, *trace.env_files, *trace.files_apart}
    reasons = {file: why for file in read - seen if (why := _why_not(file, selection))} | selection.left_out
    unseen = sorted(reasons.keys() - seen)
    crowds = _crowds([file for file in unseen if reasons[file] == _OUTSIDE], project.folder)
    for folder, files in crowds.items():
        names = ", ".join(file.relative_to(folder).as_posix() for file in files)
        message = f"not copied: the program reads these files, but they are outside the project: {names}"
        remedy = "If the program needs them, supply them where the program runs."
        yield Diagnostic(message, Site(str(folder)), remedy, "warning")
    for file in sorted(set(unseen).difference(*crowds.values())):
        can_include = selection.can_include(file) and not selection.is_barred(file)
        remedy = _SUPPLY_IT + (", or add it with --include." if can_include else ".")
        yield Diagnostic(f"not copied: {reasons[file]}", Site(str(file)), remedy, "warning")
    seen |= {*reasons, *selection.written}
    finder = _Finder(project, selection)
    for module in sources.modules.values():
        for line, pattern in sorted(set(_patterns(module))):
            for base in finder.bases(module):
                if files := [each for each in finder.matches(base, pattern) if each not in seen]:
                    seen.update(files)
                    yield _not_seen_opened(files, base / pattern, module.site(line), selection)


def files_named(project: Project, sources: Sources, selection: Selection) -> dict[Path, bool]:
    """The data that the code names by a path, or by a pattern in a named folder, in the form of `Trace.files_read`."""
    finder, found = _Finder(project, selection), dict[Path, bool]()
    for module in sources.modules.values():
        for _, pattern in _patterns(module):
            for base in () if "*" in pattern.partition("/")[0] else finder.bases(module):
                is_relative = base == project.working_folder and "__file__" not in module.index.identifiers
                for file in finder.matches(base, pattern):
                    if file.suffix != ".py" and project.owns(file):
                        found[file] = found.get(file, False) or is_relative
    return found


def _crowds(files: list[Path], project: Path) -> dict[Path, list[Path]]:
    """The folders beside the project that hold several of these files. A warning for each would bury the others."""
    groups: dict[Path, list[Path]] = {}
    for file in files:
        branch = next((each for each in reversed(file.parents) if not project.is_relative_to(each)), file)
        groups.setdefault(branch, []).append(file)
    return {Path(os.path.commonpath(group)): group for group in groups.values() if len(group) >= _CROWD}


def _why_not(file: Path, selection: Selection) -> str:
    if selection.is_private(file):
        return "the program reads it, but it may hold secrets"
    if selection.is_litter(file):
        return ""
    if not selection.can_include(file):
        return _OUTSIDE
    is_hidden = file.name.startswith(".") or not selection.project.owns(file)
    return "the program reads it, but it is hidden, and may hold secrets" if is_hidden else ""


def _not_seen_opened(files: list[Path], pattern: Path, site: Site, selection: Selection) -> Diagnostic:
    them = "it" if len(files) == 1 else "them"
    message = f"{some_of([*map(shown, files)], _MOST_NAMED)}: not copied, since the trace did not see {them} opened"
    if all(selection.can_include(file) and not selection.is_barred(file) for file in files):
        remedy = f"If the program reads {them}, add --include {shlex.quote(shown(pattern))}"
    else:
        remedy = f"If the program reads {them}, supply {them} where the program runs."
    return Diagnostic(message, site, remedy, "warning")


class _Finder:
    def __init__(self, project: Project, selection: Selection) -> None:
        self.project = project
        self.selection = selection
        self.under = cache(self._under)
        self.matches = cache(self._matches)

    def bases(self, module: Module) -> list[Path]:
        """The folders that a relative path in the module may start from."""
        above = [each for each in module.path.parents if each.is_relative_to(self.project.folder)]
        return list(dict.fromkeys([module.path.parent, self.project.working_folder, *above]))

    def _matches(self, base: Path, pattern: str) -> list[Path]:
        path = Path(os.path.normpath(base / pattern))
        if os.path.isfile(path):
            files = [path]
        elif os.path.isdir(path):  # "." and "src" are in too many strings to mean all that they hold
            is_whole = any(root.is_relative_to(path) for root in (self.project.folder, *self.project.roots))
            files = [] if is_whole or not self.selection.can_include(path) else self.under(path)
        elif "**" in pattern:
            start, _, rest = pattern.partition("**")
            folder = Path(os.path.normpath(base / start))
            is_own = os.path.isdir(folder) and self.selection.can_include(folder)
            files = (
                [each for each in self.under(folder) if fnmatch(each.name, Path(rest).name or "*")] if is_own else []
            )
        else:
            names = islice(glob.iglob(pattern, root_dir=base), limits.FILES)
            paths = sorted(Path(os.path.normpath(base / name)) for name in names)
            files = [each for each in paths if self.selection.can_include(each) and each.is_file()]
        is_named = files == [path]
        selection = self.selection
        return [
            each for each in files if not selection.is_litter(each) and (is_named or not selection.is_private(each))
        ]

    def _under(self, folder: Path) -> list[Path]:
        return list(islice(self.selection.files_under(folder), limits.FILES))


def _patterns(module: Module) -> Iterator[tuple[int, str]]:
    """Each path or glob that the module's code may give, with its line."""
    index = module.index
    for node in index.nodes(ast.Constant):
        text, parent = node.value, index.parent[node]
        if not isinstance(text, str) or not 0 < len(text) < _LONGEST_PATH or not text.isprintable():
            continue
        called = _called(parent)
        if _opens_to_write(parent):
            continue
        if called in _GLOBS:
            if not os.path.isabs(text):
                yield node.lineno, _GLOBS[called] + text
            continue
        is_piece = isinstance(parent, ast.JoinedStr) or (isinstance(parent, ast.BinOp) and not _divides(parent))
        pattern = portable(_FIELD.sub("*", _with_gaps(parent) if is_piece else text))
        if called in ("with_suffix", "endswith"):
            pattern = f"*{pattern}" if called == "with_suffix" else ""
        pattern = re.sub(r"^\*/(?!\*)", "", pattern) if is_piece else pattern  # the gap is the folder to start from
        if os.path.isabs(pattern) or not pattern.strip("*./"):
            continue
        if "*" not in pattern:
            is_path = set(pattern) & set("./") or called in _PATH_MAKERS or _divides(parent) or _names_a_path(parent)
            if is_path and (not pattern.endswith(".py") or called in _PATH_MAKERS or _divides(parent)):
                yield node.lineno, pattern
        elif _WITH_EXTENSION.search(pattern) or "/" in pattern.partition("*")[0]:
            yield node.lineno, pattern
    for call in index.nodes(ast.Call):
        if (called := _called(call)) in _LISTINGS:
            folder = call.args[0] if call.args else call.func.value if called == "iterdir" else ast.Constant(".")
            if _is_a_base(folder, module):
                yield call.lineno, _LISTINGS[called]


def _with_gaps(node: ast.AST) -> str:
    """A string that is put together, with `*` for each part that is computed."""
    parts = node.values if isinstance(node, ast.JoinedStr) else [node.left, node.right]  # type: ignore[attr-defined]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
        parts = parts[:1]
    texts = (each.value if isinstance(each, ast.Constant) and isinstance(each.value, str) else "*" for each in parts)
    return re.sub(r"\*\*+(?!/)", "*", "".join(texts))[:_LONGEST_PATH].replace("\0", "")


def _is_a_base(folder: ast.expr, module: Module) -> bool:
    """Whether an expression is the working folder, or one above the module, and names none below."""
    if isinstance(folder, ast.Name):
        variable = module.index.variable(folder)
        statements = (module.index.statement(each) for each in variable.mentions)
        assignments = (each for each in statements if any(t in variable.mentions for t in assigned_by(each)))
        folder = next(filter(None, (getattr(each, "value", None) for each in assignments)), folder)
    nodes = list(ast.walk(folder))
    texts = {each.value for each in nodes if isinstance(each, ast.Constant) and isinstance(each.value, str)}
    words = {getattr(each, "id", None) or getattr(each, "attr", None) for each in nodes}
    return texts <= {".", ".."} and bool(texts or words & {"__file__", "cwd", "getcwd"} or words - {None} == {"Path"})


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "id", None) or getattr(function, "attr", "")


def _opens_to_write(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="open"), args=[_, ast.Constant(value=str(mode)), *_]):
            return not set(mode) & set("r+")
    return False


def _divides(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)


def _names_a_path(node: ast.AST) -> bool:
    """As in `DOCS_DIR = "docs"`, `persist_directory="db"` and `DirectoryLoader("docs")`."""
    targets = assigned_by(node) if isinstance(node, ast.stmt) else []
    names = [_called(node), getattr(node, "arg", None) or "", *(getattr(each, "id", "") for each in targets)]
    return any(re.search(r"dir|path|folder|file", name, re.I) for name in names)
