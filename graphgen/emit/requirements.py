"""The distributions that the output needs, and commands that install them without `langgraph`."""

from __future__ import annotations

import json
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

import graphgen_runtime
from graphgen.link.imports import Import
from graphgen.link.scopes import API_PACKAGES

# Names of the runtime's that load a library when they are used.
_RUNTIME_NEEDS = dict.fromkeys(("add_messages", "MessagesState", "MessageGraph", "RunnableCallable"), "langchain_core")
# What libraries count on `langgraph` to bring along.
_BROUGHT_BY_LANGGRAPH = ("langgraph-prebuilt", "langgraph-checkpoint", "langchain-core", "pydantic")
_OURS = frozenset(("langgraph", "graphgen", "graphgen-runtime"))


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    needs_langgraph: bool = False  # in its metadata, directly or not, so it must be installed with --no-deps

    def __str__(self) -> str:
        return f"{self.name}=={self.version}"


@dataclass(frozen=True)
class Requirements:
    distributions: tuple[Distribution, ...] = ()  # what the program imports
    commands: tuple[tuple[str, ...], ...] = ()  # each is arguments for `pip install`; the first has the runtime
    not_installed: tuple[str, ...] = ()  # imports that no distribution here supplies
    uses_langgraph: bool = False  # one of them may import `langgraph` at run time

    def shell_commands(self) -> list[str]:
        return [shlex.join(("pip", "install", *arguments)) for arguments in self.commands]


def find_requirements(imports: Iterable[Import], own_tops: Set[str], loaded: Set[str], *, jit: bool) -> Requirements:
    """`loaded` holds the top-level names that the trace loaded."""
    installed = _Installed()
    names, missing = set(), set()
    for module, is_optional in _third_party(imports, own_tops, loaded):
        found = installed.suppliers(module)
        names |= found
        if not found and not is_optional:
            missing.add(module if module.startswith("langgraph.") else module.partition(".")[0])
    distributions = [installed.describe(name) for name in sorted(names - _OURS)]

    # pip cannot leave one requirement out, so whatever leads to `langgraph` is installed bare, beside all it needs.
    bare: dict[str, str] = {}
    others: dict[str, str] = {}
    pending = [Requirement(str(each)) for each in distributions]
    for requirement in pending:
        name = canonicalize_name(requirement.name)
        if name == "langgraph":
            pending += [Requirement(each) for each in _BROUGHT_BY_LANGGRAPH if installed.get(each)]
        elif not installed.needs_langgraph(name):
            pin = installed.pinned(requirement)
            others[name] = max(pin, others.get(name, ""), key=len)  # the longer one has the extras
        elif name not in bare:
            bare[name] = str(installed.describe(name))
            pending += installed.requirements(name, requirement.extras)
    commands = [(_own_source(jit), *sorted(others.values()))]
    if bare:
        commands.append(("--no-deps", *sorted(bare.values())))
    # Some integrations import LangGraph without declaring it.
    suspects = {*missing, *names} - {"langchain-core", "langchain_core", *_OURS}
    uses_langgraph = bool(bare) or any(name.startswith(("langchain", "langgraph", "langmem")) for name in suspects)
    return Requirements(tuple(distributions), tuple(commands), tuple(sorted(missing)), uses_langgraph)


def is_third_party(each: Import, own_tops: Set[str]) -> bool:
    if each.top in API_PACKAGES:
        return each.foreign_path is not None
    return each.top not in own_tops and each.top not in sys.stdlib_module_names and each.top != "graphgen_runtime"


def _third_party(imports: Iterable[Import], own_tops: Set[str], loaded: Set[str]) -> set[tuple[str, bool]]:
    # `init_chat_model("openai:...")` imports its provider by name.
    found = {(top, True) for top in loaded if top.startswith("langchain_") and top != "langchain_protocol"}
    for each in imports:
        if each.is_for_typing:
            continue
        if is_third_party(each, own_tops):
            module = f"langgraph.{each.foreign_path}" if each.foreign_path else each.dotted
            found.add((module, each.is_optional))
        elif each.top in API_PACKAGES and each.name in _RUNTIME_NEEDS:
            found.add((_RUNTIME_NEEDS[each.name], each.is_optional))
    return found


class _Installed:
    def __init__(self) -> None:
        self._needs: dict[str, bool] = {}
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

    def describe(self, name: str) -> Distribution:
        return Distribution(name, self._by_name[name].version, self.needs_langgraph(name))

    def pinned(self, requirement: Requirement) -> str:
        name = canonicalize_name(requirement.name)
        extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        found = self.get(name)
        return f"{name}{extras}{f'=={found.version}' if found else requirement.specifier}"

    def suppliers(self, module: str) -> set[str]:
        """Several distributions share a namespace such as `google`: take those with the most of the module's path."""
        parts = module.split(".")
        names = self._by_top[parts[0]]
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

    def _paths(self, name: str) -> list[str]:
        if name not in self._files:
            self._files[name] = [file.as_posix() for file in self._by_name[name].files or ()]
        return self._files[name]

    def requirements(self, name: str, extras: Iterable[str] = ()) -> Iterator[Requirement]:
        found = self.get(name)
        for text in (found.requires if found else None) or ():
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                continue
            if not requirement.marker or any(requirement.marker.evaluate({"extra": each}) for each in ("", *extras)):
                yield requirement

    def needs_langgraph(self, name: str) -> bool:
        if name not in self._needs:
            self._needs[name] = name == "langgraph"  # also the answer inside a cycle
            self._needs[name] |= any(self.needs_langgraph(canonicalize_name(r.name)) for r in self.requirements(name))
        return self._needs[name]


def _own_source(with_compiler: bool) -> str:
    """Where pip can get this very runtime, or the whole of graphgen. The name on PyPI is someone else's."""
    runtime = Path(graphgen_runtime.__file__).parents[1]
    if (runtime / "pyproject.toml").is_file():
        return str(runtime.parent if with_compiler else runtime)
    records = (each.read_text("direct_url.json") for each in metadata.distributions(name="graphgen"))
    match json.loads(next(filter(None, records), "{}")):
        case {"url": url, "vcs_info": {"vcs": vcs, "commit_id": commit}}:
            return f"{vcs}+{url}@{commit}" + ("" if with_compiler else "#subdirectory=runtime")
        case {"url": url, "dir_info": _}:
            return str(url) + ("" if with_compiler else "/runtime")
        case {"url": url}:  # a wheel, which holds the runtime too
            return str(url)
    return "GRAPHGEN_CHECKOUT" + ("" if with_compiler else "/runtime")
