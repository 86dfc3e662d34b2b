"""Sets the loader to work. Each library has a stub at the top of the folder, and the first one imported calls this."""

from __future__ import annotations

import os
import sys

from . import finder, hints, schemas, tracebacks
from .gate import Gate, import_module
from .store import DEFERS_SCHEMAS, DEFINES, REWRITTEN, SWITCH, Store
from .waiting import FALLBACK, HAS_LAZY_IMPORTS, HOLDER, Effects, Waiting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

_ALLOWLIST = "graphgen_runtime.engine.storage.allowlist"
_HOME = os.path.dirname(os.path.abspath(__file__))


class _Start:
    def __init__(self, mode: str) -> None:
        if mode not in ("on", "off", "preload"):
            raise ImportError(f'{SWITCH} is "{mode}". It must be on, off or preload.')
        self.store = Store(_HOME)
        self.plan = plan = self.store.index["plan"]
        self.effects = Effects(plan["effects"]) if mode == "on" else None
        self.gate = Gate(self.store.index["libraries"])
        self.deferring: set[str] = set()
        self.unloaded = plan["traced"].split() if mode == "preload" else []
        if mode == "on":
            self._wait()
        elif mode == "preload":
            self.gate.when_idle = self._preload
        if sys.version_info < (3, 13):
            tracebacks.show_uncaught()
            self._after("threading", tracebacks.show_uncaught_in_threads)
        finder.install(self.store, self._prepare, os.path.dirname(_HOME))
        self.gate.install()

    def _wait(self) -> None:
        plan = self.plan
        self.gate.entries, self.gate.aliases = plan["entries"], plan["aliases"]
        for package in plan["submodules"]:
            self._after(package, self._serve_submodules)
        if sys.version_info < (3, 14):
            self._after("typing", hints.serve_typing)
        else:
            self._after("annotationlib", hints.serve_annotationlib)
        if plan["defers_schemas"]:
            self._after(schemas.CONSTRUCTION, lambda module: schemas.defer(module, self.deferring))
            self._after(schemas.GENERATION, schemas.build_inner_first)
            self._after("pydantic.main", schemas.share_lock)
        self._after(_ALLOWLIST, self._load_stored_classes)

    def _after(self, name: str, finish: Callable[[ModuleType], None]) -> None:
        if name in sys.modules:
            finish(sys.modules[name])
        else:
            self.gate.after[name] = finish

    def _prepare(self, module: ModuleType, flags: int) -> None:
        if flags & DEFERS_SCHEMAS:
            self.deferring.add(module.__name__)
        submodules = self._submodules(module)
        if flags & REWRITTEN or submodules:
            vars(module)[HOLDER] = waiting = Waiting(module, self.effects, submodules)
            if submodules or (self.effects and (flags & DEFINES or not HAS_LAZY_IMPORTS)):
                vars(module)["__builtins__"] = FALLBACK
            if submodules:
                waiting.serve()

    def _submodules(self, module: ModuleType) -> dict[str, bool]:
        if not self.effects or not (found := self.plan["submodules"].get(module.__name__)):
            return {}
        return dict.fromkeys(found[1].split(), False) | dict.fromkeys(found[0].split(), True)

    def _serve_submodules(self, package: Any) -> None:
        """Also those of Python's own packages: `import urllib` may count on another's `import urllib.parse`."""
        if isinstance(package, type(sys)) and (type(package) is type(sys) or HOLDER in vars(package)):
            if HOLDER in vars(package):
                vars(package)[HOLDER].serve()
            elif (submodules := self._submodules(package)).keys() - vars(package).keys():
                vars(package)[HOLDER] = waiting = Waiting(package, self.effects, submodules)
                waiting.serve()

    def _load_stored_classes(self, allowlist: Any) -> None:
        """A checkpoint may name only classes whose modules are loaded. That has to mean: would be, but for waiting."""
        allowed_class, traced = allowlist.allowed_class, frozenset(self.plan["traced"].split())

        def load_first(module: str, path: str, allowed: object) -> Any:
            if allowed is None and module in traced:
                if waiting := vars(import_module(module)).get(HOLDER):
                    waiting.find(path.partition(".")[0])
            return allowed_class(module, path, allowed)

        allowlist.allowed_class = load_first

    def _preload(self) -> None:
        """Each library's traced modules follow its first import: the program may set its variables until then."""
        if self.plan["needs_alias"] and "langgraph" not in sys.modules:
            return
        while ready := [name for name in self.unloaded if name.partition(".")[0] in sys.modules]:
            self.unloaded = [name for name in self.unloaded if name.partition(".")[0] not in sys.modules]
            for name in ready:
                import_module(name)


def take_over(stub: dict[str, Any]) -> None:
    """Put the library in the place of its stub, whose globals these are."""
    name, folder = stub["__spec__"].name, os.path.dirname(os.path.abspath(stub["__file__"]))
    if folder != os.path.dirname(_HOME):
        raise ImportError(
            f"{name} is in the packed folder {folder}, and this process already uses {os.path.dirname(_HOME)}. "
            "To run several programs in one process, pack them together."
        )
    if stub["__name__"] == "__main__":
        import runpy

        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        del sys.modules[name]
        library = import_module(name)
        stub["__getattr__"] = lambda attribute: getattr(library, attribute)  # another thread may hold the stub


STARTED = _Start(os.environ.get(SWITCH) or "on")
