"""The distributions that the output needs, and commands that install them without `langgraph`."""

from __future__ import annotations

import ast
import re
import shlex
import sys
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from graphgen.emit.installed import Installed, applicable, once_each, own_source
from graphgen.link.imports import Import
from graphgen.link.module import Module
from graphgen.link.scopes import API_PACKAGES
from graphgen.project import Project
from graphgen.trace import Trace

# Names of the runtime's that load a library when they are used.
_RUNTIME_NEEDS = dict.fromkeys(("add_messages", "MessagesState", "MessageGraph", "RunnableCallable"), "langchain_core")
_RUNTIME_NEEDS |= {"RemoteGraph": "langgraph_sdk", "GraphCallbackHandler": "langchain_core"}
# What libraries count on `langgraph` to bring along.
BROUGHT_BY_LANGGRAPH = ("langgraph-prebuilt", "langgraph-checkpoint", "langchain-core", "pydantic")
OURS = frozenset(("langgraph", "graphgen", "graphgen-runtime"))
SERVER = frozenset(("langgraph-cli", "langgraph-api", "langgraph-runtime-inmem"))
# As in "openai:gpt-5" and "anthropic/claude", for which LangChain imports langchain_openai or langchain_anthropic.
_PROVIDER = re.compile(r"(?:azure_)?([a-z_]+)(?:[:/][\w.:/-]+)?")


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    needs_langgraph: bool = False  # in its metadata, directly or not, so it must be installed with --no-deps
    is_direct: bool = False  # installed from a folder or an address: an index may have another one by its name

    def __str__(self) -> str:
        return f"{self.name} (not from an index)" if self.is_direct else f"{self.name}=={self.version}"


@dataclass(frozen=True)
class Requirements:
    distributions: tuple[Distribution, ...] = ()  # what the program imports
    commands: tuple[tuple[str, ...], ...] = ()  # each is arguments for `pip install`; the first has the runtime
    not_installed: tuple[str, ...] = ()  # imports that no distribution here supplies
    uses_langgraph: bool = False  # one of them may import `langgraph` at run time
    only_declared: tuple[str, ...] = ()  # dependencies of the project that nothing was seen to import
    langgraph_users: frozenset[str] = frozenset()  # the top-level names of the libraries that may import `langgraph`

    @property
    def libraries(self) -> list[str]:
        """All that the commands install by name, apart from the runtime."""
        return [each for arguments in self.commands for each in arguments[1:]]

    def shell_commands(self) -> list[str]:
        return [shlex.join(("pip", "install", *arguments)) for arguments in self.commands]


def find_requirements(modules: Sequence[Module], own_tops: Set[str], trace: Trace, project: Project) -> Requirements:
    installed, local = Installed(), project.local_names
    names, missing, users = set(), set(), _seen_to_import_langgraph(trace, own_tops)
    imports_undeclared = False
    for module, is_optional in set(_third_party(modules, own_tops, trace.libraries)):
        found = installed.suppliers(module)
        names |= found
        top = module.partition(".")[0]
        if any(_may_use_langgraph(name) or installed.needs_langgraph(name) for name in found or [top]):
            users.add(top)
        elif installed.imports_langgraph(top, found):
            users.add(top)
            imports_undeclared = True
        if not found and not is_optional:
            missing.add(module if module.startswith("langgraph.") else module.partition(".")[0])
    uses_langgraph = imports_undeclared or any(map(_may_use_langgraph, {*missing, *names}))

    wanted = {str(canonicalize_name(each.name)): each for each in applicable(project.dependencies)}
    if not any(name.startswith(("langgraph", "langchain")) for name in wanted):
        wanted = {}  # they are those of a larger repository, which this program happens to be in
    if "langchain" in names:  # it imports a model's provider by name, often only inside a node
        providers = {*_providers_named(modules), *(name for name in wanted if name.startswith("langchain-"))}
        names |= set(filter(installed.get, providers))
    distributions = [
        Distribution(name, installed.version(name), installed.needs_langgraph(name), bool(installed.origin(name)))
        for name in sorted(names - OURS)
    ]

    direct = [wanted.get(each.name) or Requirement(each.name) for each in distributions]  # with the project's extras
    uses_langgraph |= any(each.needs_langgraph for each in distributions)
    declared = [wanted[name] for name in sorted(wanted.keys() - {*OURS, *SERVER, *local})]
    whole, bare = _pins([*direct, *_maybe_loaded(declared, trace, installed)], installed)
    undeclared = _imported_by(bare.keys(), trace, installed) - installed.with_dependencies(whole) - {*bare, *OURS}
    more_whole, more_bare = _pins([Requirement(n) for n in undeclared if not installed.needs_langgraph(n)], installed)
    whole, bare = more_whole | whole, more_bare | bare
    commands = [(own_source(), *sorted(whole.values()))]
    if bare:
        commands.append(("--no-deps", *sorted(bare.values())))
    others = [each for each in declared if canonicalize_name(each.name) not in {*whole, *bare}]
    return Requirements(
        tuple(distributions),
        tuple(commands),
        tuple(sorted(missing)),
        uses_langgraph,
        tuple(map(installed.pinned, others)),
        frozenset(users - own_tops),
    )


def _maybe_loaded(declared: list[Requirement], trace: Trace, installed: Installed) -> list[Requirement]:
    """A library may load a dependency of the project's by name, as SQLAlchemy does its driver.

    A trace that ended early has not seen which, so then all that are installed count.
    """
    loaded = {name for top in trace.libraries - {"langgraph"} for name in installed.suppliers(top)}
    names = ((each, canonicalize_name(each.name)) for each in declared)
    return [each for each, name in names if name in loaded or (trace.stops and installed.get(name))]


def _may_use_langgraph(name: str) -> bool:
    """Some integrations import LangGraph without declaring it."""
    is_known = canonicalize_name(name) in ("langchain-core", *OURS)
    return not is_known and name.startswith(("langchain", "langgraph", "langmem"))


def _seen_to_import_langgraph(trace: Trace, own_tops: Set[str]) -> set[str]:
    """Directly or through other libraries."""
    found = ["langgraph"]
    for top in found:
        importers = {importer for importer, imported in trace.imports if imported == top}
        found += importers.difference(found, own_tops, sys.stdlib_module_names, ("graphgen", "graphgen_runtime"))
    return set(found)


def is_third_party(each: Import, own_tops: Set[str]) -> bool:
    if each.top in API_PACKAGES:
        return each.foreign_path is not None
    return each.top not in own_tops and each.top not in sys.stdlib_module_names and each.top != "graphgen_runtime"


def _pins(direct: list[Requirement], installed: Installed) -> tuple[dict[str, str], dict[str, str]]:
    """What pip may install with its dependencies, and what it must install bare, beside all that it needs.

    pip can neither leave a requirement out nor override one, so what leads to `langgraph` or an override is bare.
    """
    whole: dict[str, str] = {}
    bare: dict[str, str] = {}
    pending = list(direct)
    for name, requirement in once_each(pending):
        if name == "langgraph":
            pending += [Requirement(each) for each in BROUGHT_BY_LANGGRAPH if installed.get(each)]
        elif not installed.needs_langgraph(name) and not installed.is_overridden(requirement):
            needed = installed.requirements(name, requirement.extras)  # pip would look for these in an index too
            pending += [each for each in needed if installed.origin(canonicalize_name(each.name))]
            whole[name] = max(installed.pinned(requirement), whole.get(name, ""), key=len)  # the longer has the extras
        else:
            bare[name] = installed.pinned(Requirement(name))
            pending += installed.requirements(name, requirement.extras)
    return whole, bare


def _imported_by(libraries: Set[str], trace: Trace, installed: Installed) -> set[str]:
    """What these distributions were seen to import. Their metadata leaves out what usually comes with LangGraph."""
    pairs = (pair for pair in trace.imports if "langgraph" not in pair)
    tops = {imported for importer, imported in pairs if not libraries.isdisjoint(installed.suppliers(importer))}
    return {name for top in tops & trace.libraries for name in installed.suppliers(top)}


def _third_party(modules: Sequence[Module], own_tops: Set[str], loaded: Set[str]) -> Iterator[tuple[str, bool]]:
    """Each imported module, and whether the program can do without it."""
    yield from ((top, True) for top in loaded if top.startswith("langchain_") and top != "langchain_protocol")
    for each in (each for module in modules for each in module.imports if not each.is_for_typing):
        if is_third_party(each, own_tops):
            yield f"langgraph.{each.foreign_path}" if each.foreign_path else each.dotted, each.is_optional
        elif each.top in API_PACKAGES and each.name in _RUNTIME_NEEDS:
            yield _RUNTIME_NEEDS[each.name], each.is_optional


def _providers_named(modules: Sequence[Module]) -> Iterator[str]:
    for module in modules:
        for node in module.index.nodes(ast.Constant):
            if isinstance(node.value, str) and (found := _PROVIDER.fullmatch(node.value)):
                yield canonicalize_name(f"langchain-{found[1]}")
