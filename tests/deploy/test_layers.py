"""Each layer is complete, is named when it is missing, and is chosen when a program can use it."""

import ast
import sys
from dataclasses import replace
from types import CodeType

import pytest

from graphgen.bundle import archive
from graphgen.bundle.bytecode import without_columns
from graphgen.bundle.contents import bundle_files
from graphgen.bundle.layers import ALL, LAYERS, layer_of
from graphgen.bundle.modules import runtime_modules
from graphgen.bundle.selection import select, with_layers
from graphgen.bundle.trim import trimmed
from tests.deploy.tools import PROGRAMS, attempt, importing, isolated, run


def use_of(layer, bundle):
    python = (sys.executable,) if layer == "langchain" else isolated()
    code = f"sys.path.append({str(PROGRAMS)!r}); import features; print(features.{layer}())"
    return *python, *importing(bundle, code)


@pytest.fixture(scope="module")
def plain_with(bundle_of, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")

    def bundle(layer):
        if not (file := folder / f"{layer}.pyz").exists():
            files = bundle_files(bundle_of("plain.pyz").build, with_layers([layer]), is_archive=True)
            file.write_bytes(archive.zipped(files, runnable=False))
        return file

    return bundle


@pytest.fixture(scope="module")
def whole(bundle_of, tmp_path_factory):
    """A folder with the program and all the runtime's own source."""
    folder = tmp_path_factory.mktemp("whole")
    for name, data in bundle_files(bundle_of("plain.pyz").build, with_layers([ALL]), is_archive=False).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def test_the_core_serves_every_way_to_call_a_graph(bundle_of, whole):
    assert run(*use_of("core", bundle_of("plain.pyz").output)) == run(*use_of("core", whole))


@pytest.mark.parametrize(
    "layer", [pytest.param(name, marks=[pytest.mark.slow] * (name == "langchain")) for name in LAYERS]
)
def test_a_missing_layer_names_the_flag_that_makes_it_work(bundle_of, plain_with, whole, layer):
    failure = attempt(*use_of(layer, bundle_of("plain.pyz").output)).stderr.splitlines()[-1]
    assert "LeftOutError" in failure and failure.endswith(f"--with {layer}")
    assert run(*use_of(layer, plain_with(layer))) == run(*use_of(layer, whole))


def test_a_folder_names_the_flag_too(bundle_of):
    assert attempt(*use_of("drawing", bundle_of("plain").output)).stderr.endswith("--with drawing\n")


def test_every_pattern_claims_a_module_and_all_holds_them_all():
    for name, layer in LAYERS.items():
        own = [module for module in runtime_modules() if layer_of(module) == name]
        assert all(any(map(replace(layer, modules=each).claims, own)) for each in layer.modules.split()), name
    assert with_layers([ALL]).modules == runtime_modules().keys()


@pytest.mark.slow
def test_every_trimmed_module_imports_from_an_archive(plain_with):
    names = [f"graphgen_runtime.{name}" for name in runtime_modules() if name]
    code = f"print(all('.pyz' in __import__(name, fromlist=['x']).__file__ for name in {names}))"
    assert run(sys.executable, *importing(plain_with(ALL), code)) == "True"


def test_trimming_keeps_each_function_and_class_on_its_line():
    def places(source):
        kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        return [(node.name, node.lineno) for node in ast.walk(ast.parse(source)) if isinstance(node, kinds)]

    for name in ("engine.core.run", "engine.core.bind", "engine.api.graph"):
        source = runtime_modules()[name].source
        assert places(trimmed(source)) == places(source) and len(trimmed(source)) < 0.9 * len(source)


def test_bytecode_without_columns_keeps_every_instructions_line():
    def lines(code):
        inner = [lines(each) for each in code.co_consts if isinstance(each, CodeType)]
        return [position[0] for position in code.co_positions()], inner

    for source in (runtime_modules()["engine.drivers.sync"].source, "print(" + "\n" * 5000 + "far)"):
        code = compile(source, "module.py", "exec")
        assert lines(without_columns(code)) == lines(code)
        assert {position[2:] for position in without_columns(code).co_positions()} == {(None, None)}


def test_trimming_cuts_only_what_does_not_run():
    source = '''"""Top."""
from __future__ import annotations
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple
if TYPE_CHECKING:
    import missing
class Pair(NamedTuple):
    é: int = 1  # a field
class Marker:
    """Its only statement."""
def join(é: Callable = "# é", *rest: int) -> missing.Thing:
    """Gone."""
    text: str = é + " -> x"
    return text
'''
    assert [line for line in trimmed(source).splitlines() if line] == [
        "from __future__ import annotations",
        "from typing import TYPE_CHECKING, NamedTuple",
        "class Pair(NamedTuple):",
        "    é: int = 1",
        "class Marker:",
        '    """Its only statement."""',
        'def join(é = "# é", *rest):',
        '    text = é + " -> x"',
        "    return text",
    ]


@pytest.mark.parametrize(
    "code, layers",
    [
        ("from graphgen_runtime.types import Command, Send; state['messages']", ""),
        ("from graphgen_runtime.types import RetryPolicy", "policies"),
        ("from graphgen_runtime import types; types.RetryPolicy", "policies"),
        ("import graphgen_runtime as g; g.InMemoryStore", "store"),
        ("def later():\n from graphgen_runtime import SqliteSaver", "sqlite durable channels subgraphs"),
        ("from graphgen_runtime.types import interrupt as ask", "durable channels subgraphs"),
        ("def make(saver): return builder.compile(checkpointer=saver)", "durable channels subgraphs"),
        ("from graphgen_runtime.graph import StateGraph", "builder late"),
        ("from graphgen_runtime.graph import MessagesState", "subgraphs langchain"),
        ("def later():\n from langchain_core.tools import tool", "subgraphs langchain"),
        ("graph.stream({}, stream_mode='messages')", "subgraphs langchain"),
        ("graph.get_graph()", "subgraphs drawing"),
        ("config = {'graphgen_executors': {}}", "executors"),
        ("{{ a template }}", ""),
    ],
)
def test_a_programs_code_chooses_its_layers(bundle_of, code, layers):
    build = replace(bundle_of("plain.pyz").build, files={"app.py": code.encode()})
    assert select(build, ()).layers == tuple(layers.split())
