"""Loading a target in the child: import its module, find its name, and call it if it is a factory."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from graphgen.diagnostics import Site, did_you_mean, refusal
from graphgen.project import Target
from graphgen_runtime.engine.core.bind import Collector
from graphgen_runtime.engine.unsupported import UnsupportedGraph
from graphgen_runtime.pregel import CompiledStateGraph


class _EmptyConfig(dict[str, Any]):
    """`{}`, but with the one key that a server always supplies."""

    def __missing__(self, key: str) -> dict[str, Any]:
        if key != "configurable":
            raise KeyError(key)
        return self.setdefault(key, {})


def load(target: Target) -> Any:
    """The value that the target names, or that its factory gives. None if it names only a module."""
    value: Any = _import(target)
    if target.attribute is None:
        return None
    for name in target.attribute.split("."):
        if not hasattr(value, name):
            remedy = did_you_mean(name, dir(value)) or "Name a graph, a builder or a factory that the import defines."
            raise refusal(f'{target.module} has nothing named "{target.attribute}"', target.file, remedy)
        value = getattr(value, name)
    return _finish(value if is_runnable(value) or not callable(value) else _call(value, target))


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


def _import(target: Target) -> ModuleType:
    sys.argv[:] = [str(target.file)]
    loaded = sys.modules.get(target.module)
    if loaded and getattr(loaded, "__file__", None) == str(target.file):
        return loaded
    if target.file.parent != target.root:
        module = importlib.import_module(target.module)
        if module.__file__ != str(target.file):
            message = f"the name {target.module} leads to {module.__file__}, not to this file"
            raise refusal(message, target.file, "Rename one of them.")
        return module
    # A script may have any name, such as 01-agent.py, or that of a module of the standard library.
    is_taken = loaded or "." in target.module or target.module in sys.stdlib_module_names
    name = f"{target.module.replace('.', '_')}_script" if is_taken else target.module
    spec = importlib.util.spec_from_file_location(name, target.file)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _call(factory: Callable[..., Any], target: Target) -> Any:
    positional, keywords, missing = [], {}, []
    for name, parameter in inspect.signature(factory).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        is_required = parameter.default is parameter.empty
        if "RunnableConfig" in str(parameter.annotation) or (is_required and name.strip("_") == "config"):
            if parameter.kind == parameter.POSITIONAL_ONLY:
                positional.append(_EmptyConfig())
            else:
                keywords[name] = _EmptyConfig()
        elif is_required:
            missing.append(name)
    if missing:
        code = getattr(inspect.unwrap(factory), "__code__", None)
        site = Site(code.co_filename, code.co_firstlineno) if code else Site(str(target.file))
        message = f"the factory {target.attribute} needs {', '.join(missing)}, which the compiler cannot supply"
        raise refusal(message, site, "Write a short module that calls it with each set of arguments, and compile that.")
    return factory(*positional, **keywords)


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
