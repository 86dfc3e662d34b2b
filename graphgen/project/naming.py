"""Which module a file is. Checkpoints store that name, and the file's own imports depend on it."""

from __future__ import annotations

import ast
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from pathlib import Path

from graphgen.project.files import parse_python, read_bytes


def import_root(file: Path, project: Path, source_folders: Sequence[Path], *, is_script: bool) -> Path:
    """The folder that must be on sys.path for `file` to import as its author meant.

    With nothing else to go by, a script is a top-level module, and any other file is named from the project's top.
    """
    tree = parse_python(read_bytes(file), file)
    imported, depth = _imported_tops(tree)
    candidates = [file.parent]
    while candidates[-1].name.isidentifier():
        candidates.append(candidates[-1].parent)
    depth = max(depth, int(file.name == "__init__.py"))
    candidates = candidates[depth:] or candidates[-1:]

    # `from agent.state import ...` in src/agent/graph.py says that src is the root.
    for root in candidates:
        top, *below = file.relative_to(root).parts
        if below and top in imported and (project in (root, *root.parents) or not _is_installed(top, root)):
            if root != file.parent.parent or not _is_module_in(file.parent, top, besides=file):
                return root
    if not depth and any(_is_module_in(file.parent, top) and not _is_installed(top, file.parent) for top in imported):
        return file.parent

    inside = [root for root in candidates if root.is_relative_to(project)] or candidates[:1]
    for root in inside:
        if root in source_folders:
            return root
    packaged = [root for root in inside[:-1] if (root / "__init__.py").is_file()]
    if packaged and (packaged[0] == file.parent or depth or not is_script):
        return packaged[-1].parent
    return inside[0] if is_script and not depth else inside[-1]


def module_name(file: Path, root: Path) -> str:
    parts = file.relative_to(root).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts)


def _imported_tops(tree: ast.Module) -> tuple[set[str], int]:
    """The top-level names of a module's absolute imports, and how far up its relative imports go."""
    names: set[str] = set()
    depth = 0
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            depth = max(depth, node.level)
            if node.module and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"langgraph", "graphgen"}, depth


def _is_module_in(folder: Path, name: str, besides: Path | None = None) -> bool:
    module = folder / f"{name}.py"
    return (module != besides and module.is_file()) or any((folder / name).glob("*.py"))


def _is_installed(name: str, besides: Path) -> bool:
    spec = PathFinder.find_spec(name, [entry for entry in sys.path if Path(entry).absolute() != besides])
    return spec is not None and spec.loader is not None
