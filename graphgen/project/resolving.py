"""What an import would find under a given folder, worked out from the files and without running any."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from graphgen.diagnostics import CompileError
from graphgen.project.files import parse_python, read_bytes
from graphgen.project.model import absolute

# The trace has loaded these before any folder of the project is on the path.
_SERVED = frozenset(("langgraph", "graphgen", "graphgen_runtime"))
_MOST_FILES = 200


@dataclass(frozen=True)
class Wanted:
    """One name of an absolute import."""

    parts: tuple[str, ...]
    name: str | None
    importer: Path

    @property
    def top(self) -> str:
        return self.parts[0]

    def found_under(self, root: Path) -> Path | None:
        """The file that supplies it with `root` first on the path. A folder that only has the right name is none."""
        if _is_namespace(root / self.top) and installed_at(self.top, besides=root):  # a real package wins over it
            return None
        file = _module_at(root, self.parts)
        if self.name not in (None, "*") and (inner := _module_at(root, (*self.parts, self.name or ""))):
            return inner
        if file is None or file == self.importer:
            return None
        return file if self.name in (None, "*") or _may_define(file, self.name or "") else None


@dataclass(frozen=True)
class Imports:
    wanted: tuple[Wanted, ...]  # by a file, and by those that its relative imports lead to
    depth: int  # how many folders up from the file they go


def imports_from(file: Path) -> Imports:
    wanted, depth, files = [], 0, [file]
    for current in files:
        for level, parts, name in _statements(current, is_required=current == file):
            if not level:
                wanted.append(Wanted(parts, name, current))
            elif level <= len(current.parents):
                package = current.parents[level - 1]
                depth = max(depth, len(file.parts) - len(package.parts))
                found = _module_at(package, (*parts, name or "")) or _module_at(package, parts)
                if found and found not in files and len(files) < _MOST_FILES:
                    files.append(found)
    return Imports(tuple(each for each in dict.fromkeys(wanted) if not is_reserved(each.top)), depth)


def is_reserved(top: str) -> bool:
    return top in _SERVED or top in sys.stdlib_module_names


def hides(root: Path, top: str) -> bool:
    """Whether, with `root` first on the path, something of its own takes the name of an installed library."""
    return bool(_module_at(root, (top,)) and installed_at(top, besides=root))


def installed_at(top: str, besides: Path) -> Path | None:
    """The file or package that the name imports in this environment, unless that is the one in `besides`."""
    skipped = (besides, Path.cwd())
    spec = PathFinder.find_spec(top, [entry for entry in sys.path if absolute(entry) not in skipped])
    spec = spec if spec and spec.origin else find_editable(top)
    if not spec or not spec.has_location or not spec.origin:
        return None
    place = absolute(spec.origin).parent if spec.submodule_search_locations else absolute(spec.origin)
    return None if place.parent.resolve() == besides.resolve() else place


def find_editable(top: str) -> ModuleSpec | None:
    """Some editable installs add a finder, and no folder to the path."""
    finders = (finder for finder in sys.meta_path if finder is not PathFinder and hasattr(finder, "find_spec"))
    return next(filter(None, (finder.find_spec(top, None) for finder in finders)), None)


def _module_at(root: Path, parts: tuple[str, ...]) -> Path | None:
    for length in range(1, len(parts)):
        folder = root.joinpath(*parts[:length])
        if not (folder / "__init__.py").is_file() and folder.with_name(f"{folder.name}.py").is_file():
            return None  # a module, which holds no others
    base = root.joinpath(*parts)
    files = (base / "__init__.py", *([base.with_name(f"{base.name}.py")] if parts else []))
    return next(filter(Path.is_file, files), None)


def _is_namespace(folder: Path) -> bool:
    return folder.is_dir() and _module_at(folder.parent, (folder.name,)) is None


def _may_define(file: Path, name: str) -> bool:
    with suppress(CompileError):
        return bool(re.search(rb"\b%b\b|import\s*\*|__getattr__|globals\(\)" % name.encode(), read_bytes(file)))
    return True


def _statements(file: Path, *, is_required: bool) -> Iterator[tuple[int, tuple[str, ...], str | None]]:
    """The level, the module and the name of each import."""
    try:
        tree = parse_python(read_bytes(file), file)
    except CompileError:
        if is_required:
            raise
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, tuple(alias.name.split(".")), None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parts = tuple(node.module.split(".")) if node.module else ()
            yield from ((node.level, parts, alias.name) for alias in node.names)
