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
    if sys.modules.get("langgraph", graphgen_runtime) is not graphgen_runtime:
        raise ImportError(
            "LangGraph is already imported, so graphgen cannot answer to its name. Import the compiled program, or "
            "call graphgen.compat.install(), before anything that imports langgraph (langchain.agents does)."
        )
    if FINDER not in sys.meta_path:
        sys.meta_path.insert(0, FINDER)
    if real_storage:
        FINDER.use_real_storage()
    sys.modules["langgraph"] = graphgen_runtime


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
