"""Loading a target in the child: import its module, find its name, and call it if it is a factory."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import linecache
import re
import runpy
import sys
from collections.abc import Collection
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from graphgen.diagnostics import did_you_mean, refusal, remember_source
from graphgen.project import Target
from graphgen.trace.arguments import call_factory
from graphgen_runtime.engine.core.bind import Collector
from graphgen_runtime.engine.unsupported import UnsupportedGraph
from graphgen_runtime.pregel import CompiledStateGraph

NOT_REACHED = object()


def load(target: Target, unfinished: Collection[ModuleType]) -> Any:
    """The value that the target names, or that its factory gives. None if it names only a module.

    NOT_REACHED if its module is one of `unfinished`, and would have defined the name further down.
    """
    value: Any = import_target(target)
    if target.attribute is None:
        return None
    for name in target.attribute.split("."):
        if not hasattr(value, name):
            if any(value is module for module in unfinished) and _may_define(value, name):
                return NOT_REACHED
            remedy = did_you_mean(name, dir(value)) or "Name a graph, a builder or a factory that the import defines."
            raise refusal(f'{target.module} has nothing named "{target.attribute}"', target.file, remedy)
        value = getattr(value, name)
    return _finish(value if is_runnable(value) or not callable(value) else call_factory(value, target))


def _may_define(module: ModuleType, name: str) -> bool:
    source = "".join(linecache.getlines(module.__file__ or ""))
    return bool(re.search(rf"\b{name}\b|\bimport\s*\*|\b__getattr__\b", source))


def is_runnable(value: Any) -> bool:
    if issubclass(type(value), Collector | CompiledStateGraph | UnsupportedGraph):
        return True
    return not isinstance(value, type) and hasattr(value, "invoke")


def run_script(script: Path) -> None:
    sys.argv[:] = [str(script)]
    sys.path.insert(0, str(script.parent))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise


def import_target(target: Target) -> ModuleType:
    sys.argv[:] = [str(target.file)]
    folders = target.file.relative_to(target.root).parent.parts
    if folders and not any("." in name for name in (*folders, target.file.stem)):
        module = importlib.import_module(target.module)
        if module.__file__ != str(target.file):
            message = f"the name {target.module} leads to {module.__file__}, not to this file"
            raise refusal(message, target.file, "Rename one of them.")
        return module
    # A script may have any name, such as 01-agent.py, or that of a module of the standard library.
    other_name = f"{target.module.replace('.', '_')}_script"
    for name in (target.module, other_name):
        if getattr(sys.modules.get(name), "__file__", None) == str(target.file):
            return sys.modules[name]
    is_taken = target.module in sys.modules or "." in target.module or target.module in sys.stdlib_module_names
    name = other_name if is_taken else target.module
    loader = SourceFileLoader(name, str(target.file))
    spec = importlib.util.spec_from_file_location(name, target.file, loader=loader)
    assert spec
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    if target.cells is None:
        loader.exec_module(module)
    else:
        remember_source(target.file, target.cells)
        exec(compile(target.cells, target.file, "exec", dont_inherit=True), vars(module))
    return module


def _finish(value: Any) -> Any:
    """Await a coroutine, and enter and leave a context manager."""
    if is_runnable(value):
        return value
    if inspect.isawaitable(value) or hasattr(value, "__aenter__"):
        import asyncio

        return _finish(asyncio.run(_finish_async(value)))
    if hasattr(value, "__enter__"):
        with value as entered:
            return entered
    return value


async def _finish_async(value: Any) -> Any:
    if inspect.isawaitable(value):
        value = await value
    if hasattr(value, "__aenter__") and not is_runnable(value):
        async with value as entered:
            return entered
    return value
