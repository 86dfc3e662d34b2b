"""What the metadata of this environment's distributions says."""

from __future__ import annotations

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

import graphgen_runtime
from graphgen.project.resolving import installed_at
from graphgen_runtime.aliases import ENGINE, STORAGE

_MAY_IMPORT = re.compile(rb"""(?:from|import)\s+langgraph\b|["']langgraph[."']""")


def once_each(pending: list[Requirement]) -> Iterator[tuple[str, Requirement]]:
    """Each name with each set of extras once, also of those that the caller appends on the way."""
    seen = set()
    for requirement in pending:
        name = canonicalize_name(requirement.name)
        if (key := (name, frozenset(requirement.extras))) not in seen:
            seen.add(key)
            yield name, requirement


def applicable(texts: Iterable[str], extras: Iterable[str] = ()) -> Iterator[Requirement]:
    """The requirements that pip would act on here."""
    for text in texts:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:  # an option or a path in requirements.txt
            continue
        if not requirement.marker or any(requirement.marker.evaluate({"extra": each}) for each in ("", *extras)):
            yield requirement


class Installed:
    def __init__(self) -> None:
        self._needs: dict[str, bool] = {}
        self._imports: dict[str, bool] = {}
        self._files: dict[str, list[str]] = {}

    @cached_property
    def _by_name(self) -> dict[str, metadata.Distribution]:
        return {canonicalize_name(each.name): each for each in reversed(list(metadata.distributions())) if each.name}

    @cached_property
    def _by_top(self) -> dict[str, set[str]]:
        tops: defaultdict[str, set[str]] = defaultdict(set)
        for top, names in metadata.packages_distributions().items():
            tops[top].update(canonicalize_name(name) for name in names if name)
        return tops

    def get(self, name: str) -> metadata.Distribution | None:
        return self._by_name.get(name)

    def version(self, name: str) -> str:
        return self._by_name[name].version

    def pinned(self, requirement: Requirement) -> str:
        name = canonicalize_name(requirement.name)
        extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        found = self.get(name)
        if origin := self.origin(name) or requirement.url:
            return f"{name}{extras} @ {origin}"
        return f"{name}{extras}{f'=={found.version}' if found else requirement.specifier}"

    def origin(self, name: str) -> str:
        """The address that a distribution was installed from. Empty for one from an index, or from conda."""
        found = self.get(name)
        if found is None or (found.read_text("INSTALLER") or "").strip() == "conda":
            return ""
        record = json.loads(found.read_text("direct_url.json") or "{}")
        folder = f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else ""
        match record:
            case {"url": url, "vcs_info": {"vcs": vcs, "commit_id": commit}}:
                return f"{vcs}+{url}@{commit}{folder}"
            case {"url": url}:
                return f"{url}{folder}"
        return ""

    def suppliers(self, module: str) -> set[str]:
        """Several distributions share a namespace such as `google`: take those with the most of the module's path."""
        parts = module.split(".")
        names = self._by_top[parts[0]] or self._editable(parts[0])
        if len(names) < 2 and parts[0] != "langgraph":
            return names
        shortest = 1 if parts[0] != "langgraph" else 3 if parts[1] in ("checkpoint", "store", "cache") else 2
        for length in range(len(parts), shortest - 1, -1):
            path = "/".join(parts[:length])
            if found := {
                name for name in names if any(f.startswith((f"{path}/", f"{path}.")) for f in self._paths(name))
            }:
                return found
        return set()

    def _editable(self, top: str) -> set[str]:
        """An editable install often lists no module. It is the one whose folder is nearest around the module."""
        place = installed_at(top, besides=Path.cwd())
        around = (folder.as_uri() for folder in (place.resolve().parents if place else ()))
        return next(({self._by_origin[url]} for url in around if url in self._by_origin), set())

    @cached_property
    def _by_origin(self) -> dict[str, str]:
        return {origin.rstrip("/"): name for name in self._by_name if (origin := self.origin(name))}

    def _paths(self, name: str) -> list[str]:
        if name not in self._files:
            self._files[name] = [file.as_posix() for file in self._by_name[name].files or ()]
        return self._files[name]

    def requirements(self, name: str, extras: Iterable[str] = ()) -> Iterator[Requirement]:
        found = self.get(name)
        return applicable((found.requires if found else None) or (), extras)

    def with_dependencies(self, names: Iterable[str]) -> set[str]:
        found = list(names)
        for name in found:
            found += {canonicalize_name(each.name) for each in self.requirements(name)}.difference(found)
        return set(found)

    def needs_langgraph(self, name: str) -> bool:
        if name not in self._needs:
            self._needs[name] = name == "langgraph"  # also the answer inside a cycle
            self._needs[name] |= any(self.needs_langgraph(canonicalize_name(r.name)) for r in self.requirements(name))
        return self._needs[name]

    def is_overridden(self, requirement: Requirement) -> bool:
        """Whether it requires, directly or not, another release than is installed, as a lock with overrides has it."""
        pending = [requirement]
        for name, each in once_each(pending):
            needed = list(self.requirements(name, each.extras))
            if not all(map(self._is_met, needed)):
                return True
            pending += needed
        return False

    def _is_met(self, requirement: Requirement) -> bool:
        """One that is not installed overrides nothing."""
        name = canonicalize_name(requirement.name)
        return not self.get(name) or requirement.specifier.contains(self.version(name), prereleases=True)

    def imports_langgraph(self, top: str, suppliers: set[str]) -> bool:
        """Whether a library, or one that it requires, has such an import. Monitoring tools do not declare it."""
        if not any(path.startswith((f"{top}/", f"{top}.py")) for name in suppliers for path in self._paths(name)):
            place = installed_at(top, besides=Path.cwd())  # an editable install, or a library without metadata
            if place and any(map(_imports_langgraph, place.rglob("*.py") if place.is_dir() else [place])):
                return True
        indirect = self.with_dependencies(suppliers) - self.with_dependencies(["langchain-core"])
        return any(map(self._has_import, sorted(indirect)))

    def _has_import(self, name: str) -> bool:
        if name not in self._imports:
            found = self.get(name)
            files = (Path(str(found.locate_file(path))) for path in self._paths(name)) if found else ()
            self._imports[name] = any(_imports_langgraph(file) for file in files if file.suffix == ".py")
        return self._imports[name]


def _imports_langgraph(file: Path) -> bool:
    """By a statement, or by a call that is given a module's name. An example in a docstring does not count."""
    try:
        source = file.read_bytes()
        tree = ast.parse(source if b"langgraph" in source and _MAY_IMPORT.search(source) else b"")
    except (OSError, SyntaxError, ValueError):
        return False
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names) if any(each.name.split(".")[0] == "langgraph" for each in names):
                return True
            case ast.ImportFrom(module=str(module), level=0) if module.split(".")[0] == "langgraph":
                return True
            case ast.Call(args=[ast.Constant(value=str(text)), *_], func=function):
                top, _, path = text.partition(".")
                is_lookup = ast.unparse(function).endswith(("import_module", "__import__", "find_spec"))
                if top == "langgraph" and (is_lookup or path.partition(".")[0] in ENGINE | STORAGE):
                    return True
    return False


def own_source() -> str:
    """Where pip can get this very runtime. The name on PyPI is someone else's."""
    runtime = Path(graphgen_runtime.__file__).parents[1]
    if (runtime / "pyproject.toml").is_file():
        return str(runtime)
    records = (each.read_text("direct_url.json") for each in metadata.distributions(name="graphgen"))
    match json.loads(next(filter(None, records), "{}")):
        case {"url": url, "vcs_info": {"vcs": vcs, "commit_id": commit}}:
            return f"{vcs}+{url}@{commit}#subdirectory=runtime"
        case {"url": url, "dir_info": _}:
            return f"{url}/runtime"
        case {"url": url}:  # a wheel, which holds the runtime too
            return str(url)
    return "GRAPHGEN_CHECKOUT/runtime"
