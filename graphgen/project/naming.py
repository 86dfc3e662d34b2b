"""Which module a file is. Checkpoints store that name, and the file's own imports depend on it.

Each folder above the file is tried as the import root. What the file's imports would find there decides. Only where
they say nothing do the project's settings, and then its `__init__.py` files.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphgen.project.resolving import Imports, Wanted, hides, imports_from, installed_at, is_reserved


@dataclass(frozen=True)
class Placement:
    root: Path  # under which the file has its name
    others: tuple[Path, ...]  # the rest of the path that it runs with
    found: dict[Wanted, Path]  # the project's files that its imports lead to


def place(file: Path, project: Path, declared: Sequence[Path], known: Sequence[Path], *, is_script: bool) -> Placement:
    """`declared` holds the folders that are said to hold packages, and `known` all that the project may import from.

    With nothing else to go by, a script is a top-level module, and any other file is named from the project's top.
    """
    imports = imports_from(file)
    root = file.parent if file.suffix == ".ipynb" else _root(file, imports, project, declared, is_script)
    roots = [root, *(each for each in known if each != root and not _does_harm(each, file, imports))]
    found = {each: at for each in imports.wanted for folder in reversed(roots) if (at := each.found_under(folder))}
    for folder in (each for each in file.parents if each.is_relative_to(project) and each not in roots):
        missing = (each for each in imports.wanted if each not in found and not installed_at(each.top, folder))
        if more := {each: at for each in missing if (at := each.found_under(folder))}:
            roots.append(folder)
            found |= more
    return Placement(root, tuple(roots[1:]), found)


def module_name(file: Path, root: Path) -> str:
    parts = file.relative_to(root).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts)


def _root(file: Path, imports: Imports, project: Path, declared: Sequence[Path], is_script: bool) -> Path:
    candidates = [file.parent]
    while candidates[-1].name.isidentifier():
        candidates.append(candidates[-1].parent)
    depth = max(imports.depth, int(file.name == "__init__.py"))
    candidates = candidates[depth:] or candidates[-1:]
    candidates = [root for root in candidates if not _is_name_taken(root, file, imports)] or candidates

    # `from agent.state import ...` in src/agent/graph.py says that src is the root.
    by_own_name = {root: _by_own_name(root, file, imports) for root in candidates}
    best = max(candidates, key=lambda root: (len(by_own_name[root]), root in declared))
    beside = {each for each in imports.wanted if not depth and each.found_under(file.parent)}
    # In a mere folder, agent/main.py means agent/agent.py by `agent`.
    is_namesake = beside.issuperset(by_own_name[best]) and not _is_package(file.parent) and best not in declared
    if by_own_name[best] and not is_namesake:
        return best
    if any(not installed_at(each.top, file.parent) for each in beside):
        return file.parent

    inside = [root for root in candidates if root.is_relative_to(project)] or candidates[:1]
    for root in inside:
        if root in declared:
            return root
    packaged = [root for root in inside[:-1] if _is_package(root)]
    if packaged and (packaged[0] == file.parent or depth or not is_script):
        return next(root for root in inside if root in packaged[-1].parents)
    return inside[0] if is_script and not depth else inside[-1]


def _by_own_name(root: Path, file: Path, imports: Imports) -> list[Wanted]:
    top, *below = file.relative_to(root).parts
    return [each for each in imports.wanted if below and each.top == top and each.found_under(root)]


def _is_name_taken(root: Path, file: Path, imports: Imports) -> bool:
    """Whether the file's top folder under `root` is only named like a library, which it would hide or be hidden by."""
    top, *below = file.relative_to(root).parts
    if not below:
        return False
    if is_reserved(top):
        return True
    library = installed_at(top, besides=root)
    return library is not None and not (library.joinpath(*below).is_file() or _by_own_name(root, file, imports))


def _does_harm(root: Path, file: Path, imports: Imports) -> bool:
    """Whether having `root` on the path would hide a library."""
    if any(hides(root, each.top) and not each.found_under(root) for each in imports.wanted):
        return True
    return root in file.parents and _is_name_taken(root, file, imports) and _is_package(_top_folder(root, file))


def _top_folder(root: Path, file: Path) -> Path:
    return root / file.relative_to(root).parts[0]


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()
