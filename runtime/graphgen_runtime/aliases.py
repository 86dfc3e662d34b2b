"""Makes the runtime answer to `langgraph.*`, so that libraries and the program share one `Command` and one `Pregel`.

Modules that other distributions put under that name (`langgraph.prebuilt`, the Postgres saver) still load from their
own files. LangGraph's engine never does.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import graphgen_runtime

RUNTIME = "graphgen_runtime"

# What the `langgraph` distribution itself has at its top level.
ENGINE = frozenset(
    "_internal callbacks channels config constants errors func graph managed pregel runtime stream types typing utils "
    "version warnings".split()
)
STORAGE = frozenset(("checkpoint", "store", "cache"))

# What `langgraph-checkpoint` supplies. Savers and stores of other distributions test for its very classes.
_BASES = (
    "checkpoint.base",
    "checkpoint.memory",
    "checkpoint.serde.",
    "store.base",
    "store.memory",
    "cache.base",
    "cache.memory",
)


def install(*, real_storage: bool = False) -> None:
    """Serve `langgraph.*` from the runtime, in this process. Calling it again is harmless.

    With `real_storage`, the base classes of savers, stores and caches are those of `langgraph-checkpoint`. That also
    happens when a saver, store or cache of another distribution is first imported.
    """
    adopted = {} if sys.modules.get("langgraph") is graphgen_runtime else _take_over()
    if FINDER not in sys.meta_path:
        sys.meta_path.insert(0, FINDER)
    if real_storage or any(name.split(".")[1] in STORAGE for name in adopted):
        FINDER.use_real_storage()
    sys.modules["langgraph"] = graphgen_runtime
    sys.modules.update(adopted)
    for name, module in adopted.items():
        parent, _, last = name.rpartition(".")
        setattr(import_module(parent), last, module)


def _take_over() -> dict[str, ModuleType]:
    """Clear the name of what earlier imports left under it, and return the modules that are to stay.

    Other distributions make `langgraph` a namespace package, so an import that fails for lack of the engine, as an
    instrumentor's probe does, still leaves that package behind.
    """
    found = {name: module for name, module in sys.modules.copy().items() if name.partition(".")[0] == "langgraph"}
    loaded = {name: module for name, module in found.items() if getattr(module, "__file__", None)}
    if any(name == "langgraph" or name.split(".")[1] in ENGINE for name in loaded):
        raise ImportError(
            "LangGraph is already imported, so graphgen cannot answer to its name. Import the compiled program, or "
            "call graphgen.compat.install(), before anything that imports langgraph (langchain.agents does). If a "
            "host imports it first, start the host with: python -m graphgen_runtime -m HOST"
        )
    for name in found:
        del sys.modules[name]
    if isinstance(former := found.get("langgraph"), ModuleType):  # `import langgraph.x` has bound a variable to it
        vars(former)["__getattr__"] = lambda name: getattr(graphgen_runtime, name)
    # A module without its package is what is left of an import that failed.
    return {name: loaded[name] for name in sorted(loaded) if name.rpartition(".")[0] in found}


def in_runtime(path: str) -> bool:
    """Whether the runtime has the module at `path`, such as "graph.state". Nothing is imported."""
    *packages, name = path.split(".")
    spec = PathFinder.find_spec(name, [os.path.join(graphgen_runtime.__path__[0], *packages)])
    return spec is not None and spec.loader is not None


def find_installed(path: str, name: str | None = None) -> ModuleSpec | None:
    """The module that an installed distribution has at `langgraph.<path>`, unless it is part of LangGraph's engine."""
    parts = path.split(".")
    if parts[0] in ENGINE:
        return None
    folders = [os.path.join(entry or os.getcwd(), "langgraph", *parts[:-1]) for entry in sys.path]
    return PathFinder.find_spec(name or parts[-1], folders)


class SameModule:
    """A loader that gives an existing module a second name."""

    def __init__(self, name: str) -> None:
        self.name = name

    @classmethod
    def spec(cls, alias: str, name: str) -> ModuleSpec:
        return ModuleSpec(alias, cls(name))  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = import_module(self.name)
        self.own_spec = module.__spec__
        return module

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self.own_spec  # importlib has just replaced it with the alias's


class _Finder:
    real_storage = False
    mixed_storage = False  # our base classes were in use before the real ones were asked for

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        package, _, path = name.partition(".")
        if package not in ("langgraph", RUNTIME) or not path:
            return None
        if in_runtime(path) and not self._is_replaced(path):
            return SameModule.spec(name, f"{RUNTIME}.{path}") if package == "langgraph" else None
        if find_installed(path) is None:
            return None
        if package == RUNTIME:  # `from langgraph import prebuilt` asks by the parent's own name
            return SameModule.spec(name, f"langgraph.{path}")
        if path.partition(".")[0] in STORAGE:
            self.use_real_storage()
        return find_installed(path, name)

    def find_distributions(self, context: Any) -> Any:
        """`importlib.metadata` calls this."""
        from graphgen_runtime.engine.distribution import stand_in_distributions

        return stand_in_distributions(context)

    def use_real_storage(self) -> None:
        if self.real_storage:
            return
        self.real_storage = True
        loaded = [name.partition(".")[2] for name in list(sys.modules) if name.startswith(f"{RUNTIME}.")]
        for path in filter(self._is_replaced, loaded):
            sys.modules.pop(f"langgraph.{path}", None)
            self.mixed_storage = True
        if self.mixed_storage:
            import warnings

            warnings.warn(
                "A saver, store or cache of another distribution is imported after graphgen's own base classes, so "
                "there are now two of each. Import it first, or call graphgen.compat.install(real_storage=True).",
                RuntimeWarning,
                stacklevel=2,
            )

    def _is_replaced(self, path: str) -> bool:
        return self.real_storage and path.startswith(_BASES) and find_installed(path) is not None


FINDER = _Finder()
