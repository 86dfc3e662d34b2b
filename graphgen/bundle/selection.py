"""Which of the runtime's modules a compiled program can use."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from graphgen.build import Build
from graphgen.bundle.first_run import first_run_modules
from graphgen.bundle.layers import ALL, LAYERS, layer_of
from graphgen.bundle.modules import modules_behind, runtime_modules, with_imports
from graphgen_runtime.aliases import RUNTIME


@dataclass(frozen=True)
class Selection:
    layers: tuple[str, ...]
    modules: frozenset[str]
    precompiled: frozenset[str]  # those whose bytecode is worth its size

    def imports(self, package: str) -> bool:
        modules = runtime_modules()
        return any(each.partition(".")[0] == package for name in self.modules for each in modules[name].imports)

    def left_out(self) -> Iterator[tuple[str, list[str]]]:
        """Each absent layer, with the paths of its absent modules. An absent package stands for all that is in it."""
        absent = [
            module
            for name, module in runtime_modules().items()
            if name not in self.modules and name.rpartition(".")[0] in self.modules
        ]
        for layer in LAYERS:
            if paths := [module.path for module in absent if layer_of(module.name) == layer]:
                yield layer, paths


def select(build: Build, added: Iterable[str]) -> Selection:
    words, imports = set[str](), set[str]()
    for node in (node for name, data in build.files.items() for node in ast.walk(_tree(name, data))):
        match node:
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.keyword(arg=str(word)):
                words.add(word)
            case ast.Constant(value=str(word)):
                words.add(word)
            case ast.Import(names=names):
                imports.update(alias.name for alias in names)
            case ast.ImportFrom(module=str(module), names=names):
                imports.update(f"{module}.{alias.name}" for alias in names)
    words |= {word for dotted in imports for word in dotted.split(".")}
    # A module that is imported whole can be followed by any of its names, as in `types.RetryPolicy`.
    for dotted in [dotted for dotted in imports if dotted.partition(".")[0] == RUNTIME]:
        if whole := runtime_modules().get(dotted.partition(".")[2]):
            imports |= {f"{dotted}.{word}" for word in words & whole.lazy_homes.keys()}

    imported = {module for dotted in imports for module in modules_behind(dotted)}
    wanted = {*added, *filter(None, map(layer_of, imported))}
    wanted |= {name for name, layer in LAYERS.items() if not words.isdisjoint(layer.words.split())}
    streams_messages = "stream_mode" in words and not words.isdisjoint(("messages", "tools"))
    if streams_messages or "langchain_core" in build.trace.libraries:
        wanted.add("langchain")
    if any(key.kind in ("channel", "managed") for plan in build.plans for key in plan.keys):
        wanted.add("channels")
    if build.setup.alias:  # libraries may ask for any part of LangGraph
        wanted |= LAYERS.keys() - {"late"}
    if build.late:
        wanted.add("builder")
    if "builder" in wanted and not build.setup.strict:
        wanted.add("late")
    return with_layers(wanted)


def with_layers(wanted: Iterable[str]) -> Selection:
    chosen = list(wanted)
    for name in chosen:
        chosen += [needed for needed in (LAYERS if name == ALL else LAYERS[name].needs.split()) if needed not in chosen]
    modules = frozenset(with_imports(name for name in runtime_modules() if layer_of(name) in (None, *chosen)))
    # Bytecode is twice the size of source. A bundle that can stay small has it only for what starts every run.
    is_small = {"durable", "langchain"}.isdisjoint(chosen)
    precompiled = (
        frozenset(name for name in (*first_run_modules(), "graph") if not layer_of(name)) if is_small else modules
    )
    return Selection(tuple(name for name in LAYERS if name in chosen), modules, precompiled)


def _tree(name: str, data: bytes) -> ast.Module:
    """Empty for a file that is not Python, whatever its name: a template or a sample, copied as data."""
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        if name.endswith(".py"):
            return ast.parse(data)
    return ast.Module([], [])
