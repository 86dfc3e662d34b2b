"""Imports run one way. docs/architecture.md gives the reasons."""

import ast

import pytest

from tests.support.environment import ROOT

# Lowest first. A module may import its own level and those before it.
RUNTIME = [
    "engine constants errors warnings typing version values executors",
    "checkpoint store cache types",
    "engine binding channels managed config runtime",
    "durable drivers executors",
    "pregel graph v1 drawing aliases compat",
    "bridge stream callbacks func utils _internal",
]
COMPILER = [
    "diagnostics limits lines plan",
    "lower validate render project",
    "builder compat",
    "link trace jit",
    "checks",
    "emit",
    "build",
    "review bundle",
    "cli __main__",
]


def imports(file, at_import_only):
    """The modules that a file names in its imports, apart from those for the type checker."""
    pending = list(ast.parse(file.read_bytes()).body)
    for node in pending:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            pending += node.orelse
        elif not (at_import_only and isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))):
            pending += ast.iter_child_nodes(node)


def upward_imports(folder, order, at_import_only):
    levels = {part: level for level, parts in enumerate(order) for part in parts.split()}
    for file in folder.rglob("*.py"):
        part = file.relative_to(folder).parts[0].removesuffix(".py")
        for name in imports(file, at_import_only) if part != "__init__" else ():
            package, _, rest = name.partition(".")
            if package == folder.name and levels.get(rest.partition(".")[0], 0) > levels[part]:
                yield f"{file.relative_to(ROOT)} imports {name}"


def test_a_runtime_layer_reaches_a_higher_one_only_inside_a_function():
    assert list(upward_imports(ROOT / "runtime" / "graphgen_runtime", RUNTIME, at_import_only=True)) == []


def test_a_compiler_pass_never_imports_a_later_one():
    assert list(upward_imports(ROOT / "graphgen", COMPILER, at_import_only=False)) == []


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("runtime", {"langgraph", "graphgen", "jinja2", "libcst", "black"}), ("graphgen", {"langgraph"})],
)
def test_what_a_package_never_imports(folder, forbidden):
    # `graphgen verify` runs its probe on the user's own LangGraph.
    files = [file for file in (ROOT / folder).rglob("*.py") if file.name != "probe.py"]
    assert [(file, name) for file in files for name in imports(file, False) if name.split(".")[0] in forbidden] == []
