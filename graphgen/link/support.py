"""The names of LangGraph's that a program uses, and that its output cannot run."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from importlib import import_module

from graphgen.diagnostics import Diagnostic
from graphgen.link.imports import UNSERVED_REMEDY, Import
from graphgen.link.module import Module
from graphgen.link.scopes import API_PACKAGES
from graphgen_runtime import aliases
from graphgen_runtime.engine.unsupported import UNSUPPORTED


def support_warnings(module: Module, *, real_storage: bool) -> Iterator[Diagnostic]:
    named: set[str] = set()
    for dotted, line in _api_uses(module):
        parts = dotted.split(".")[1:]
        for path in (".".join(parts[:length]) for length in range(1, len(parts) + 1)):
            if path in UNSUPPORTED and path not in named:
                named.add(path)
                message = f"langgraph.{path} is not supported: it imports, but using it raises an error"
                yield Diagnostic(message, module.site(line), UNSUPPORTED[path], "warning")

    for call in module.index.nodes(ast.Call):
        match call.args:
            case [ast.Constant(value="langgraph")] if "importlib.metadata.version" in module.index.origins(call.func):
                message = "this raises PackageNotFoundError where LangGraph is not installed"
                yield Diagnostic(message, module.site(call.lineno), "Read langgraph.version.__version__.", "warning")

    for each in module.imports:
        if each.top not in API_PACKAGES or each.is_for_typing or each.foreign_path:
            continue
        is_real = real_storage and not aliases.STORAGE.isdisjoint(each.module.split(".")[1:2])
        if not is_real and not _is_served(each):
            outcome = (
                "the code that falls back on ImportError will run" if each.is_optional else "this import will fail"
            )
            remedy = UNSERVED_REMEDY if each.top == "langgraph" else "A compiled program has only graphgen's runtime."
            yield Diagnostic(
                f"the runtime has no {each.dotted}, so {outcome}", module.site(each.line), remedy, "warning"
            )


def _api_uses(module: Module) -> Iterator[tuple[str, int]]:
    imports = [each for each in module.imports if each.top in API_PACKAGES and not each.is_for_typing]
    yield from ((each.dotted, each.line) for each in imports)
    index = module.index
    for node in index.nodes(ast.Attribute, ast.Name) if imports else ():
        if isinstance(node, ast.Attribute) or (index.star_imports and not index.variable(node).origins):
            origins = sorted(filter(None, index.origins(node)))
            yield from ((origin, node.lineno) for origin in origins if origin.partition(".")[0] in API_PACKAGES)


def _is_served(each: Import) -> bool:
    path = each.module.partition(".")[2]
    if path and not aliases.in_runtime(path):
        return False
    if each.name in (None, "*") or aliases.in_runtime(each.dotted.partition(".")[2]):
        return True
    try:
        return hasattr(import_module(aliases.RUNTIME + each.module.removeprefix(each.top)), each.name or "")
    except ImportError:  # the runtime has it, and wants a library that is not installed here
        return True
