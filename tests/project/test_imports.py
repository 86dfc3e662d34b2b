"""Imports run one way. docs/architecture.md gives the reasons."""

import ast
from graphlib import TopologicalSorter
from importlib.util import find_spec
from pathlib import Path

import pytest

from graphgen.bundle.modules import modules_behind, runtime_modules
from tests.support.environment import ROOT

RUNTIME_FOLDER = ROOT / "runtime" / "graphgen_runtime"

# Lowest first. A module may import its own level and those before it.
RUNTIME = [
    "engine warnings typing version executors",
    "values errors",
    "engine.core",
    "engine.storage checkpoint store cache channels managed",
    "engine.bridge stream callbacks channels.transcript",
    "engine.drivers engine.durable engine.executors engine.drawing engine.remote",
    "engine.api",
    "engine.functional",
    "__main__ v1 v2 aliases compat constants config runtime types func graph pregel utils _internal",
]
COMPILER = [
    "diagnostics limits lines plan processes",
    "lower render project",
    "builder compat",
    "link trace jit versions",
    "analysis",
    "checks",
    "emit",
    "build",
    "review bundle",
    "wheel pack",
    "cli __main__ pytest_plugin",
]


def imports(file, for_typing=False):
    """The names that a file imports, in its functions too."""
    pending = list(ast.parse(file.read_bytes()).body)
    for node in pending:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING" and not for_typing:
            pending += node.orelse
        else:
            pending += ast.iter_child_nodes(node)


def upward_imports(folder, order, for_typing):
    levels = {part: level for level, parts in enumerate(order) for part in parts.split()}

    def level(parts):
        return levels.get(".".join(parts[:2]), levels.get(parts[0], 0))

    for file in folder.rglob("*.py"):
        own = file.relative_to(folder).with_suffix("").parts
        assert own[0] in levels or own[0] == "__init__", file
        for name in imports(file, for_typing) if own[0] != "__init__" else ():
            package, *parts = name.split(".")
            if package == folder.name and parts and level(parts) > level(own):
                yield f"{file.relative_to(ROOT)} imports {name}"


def test_a_runtime_layer_never_imports_a_higher_one_not_even_for_its_types():
    assert list(upward_imports(RUNTIME_FOLDER, RUNTIME, for_typing=True)) == []


def test_the_runtime_has_no_import_cycle_counting_functions_and_lazy_names():
    def needs(name, module):
        named = {[*modules_behind(each)][-1] for each in imports(RUNTIME_FOLDER / module.path) if is_ours(each)}
        return (named | set(module.lazy_homes.values())) - {name, ""}

    def is_ours(dotted):
        return dotted.startswith("graphgen_runtime.")

    modules = runtime_modules()
    assert len(list(TopologicalSorter({name: needs(name, modules[name]) for name in modules}).static_order())) > 100


def test_every_folder_but_two_mirrors_one_of_langgraphs():
    theirs = [Path(folder) for folder in find_spec("langgraph").submodule_search_locations]
    folders = {file.parent.relative_to(RUNTIME_FOLDER) for file in RUNTIME_FOLDER.glob("*/**/*.py")}
    own = {each.parts[0] for each in folders if not any((top / each).is_dir() for top in theirs)}
    assert own == {"engine", "values"}


def test_a_compiler_pass_never_imports_a_later_one():
    assert list(upward_imports(ROOT / "graphgen", COMPILER, for_typing=False)) == []


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("runtime", {"langgraph", "graphgen", "jinja2", "libcst", "black"}), ("graphgen", {"langgraph"})],
)
def test_what_a_package_never_imports(folder, forbidden):
    # `graphgen verify` runs its probe on the user's own LangGraph.
    files = [file for file in (ROOT / folder).rglob("*.py") if file.name != "probe.py"]
    assert [(file, name) for file in files for name in imports(file) if name.split(".")[0] in forbidden] == []
