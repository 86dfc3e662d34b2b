"""Names whose import or definition waits for their first use.

A waiting name is absent from its module's globals. From outside, the module's `__getattr__` supplies it. The module's
own code, and `eval` of its string annotations, fall through to `__builtins__`, which supplies it too.
From Python 3.15, the imports are Python's own lazy ones, and only definitions and submodules are supplied in this way.
"""

from __future__ import annotations

import builtins
import sys
from _thread import get_ident

from .gate import import_module
from .turns import TURNS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from types import CodeType, ModuleType
    from typing import Any

HOLDER = "__waiting__"  # the global through which rewritten code reaches its `Waiting`

HAS_LAZY_IMPORTS = sys.version_info >= (3, 15)

_LAZY_IMPORT = "lazy_import"  # the type of their placeholders
_BUILTINS = vars(builtins)
# Programs and their tests replace these, so they are looked up each time. The others are copied, for speed.
_LIVE = frozenset("open print input breakpoint exec eval compile exit quit help _".split())
# These take a module's `__dict__` to evaluate annotations in it, which needs only the names that those have.
_EVALUATORS = frozenset("annotationlib dataclasses graphgen_pack inspect pydantic typing typing_extensions".split())
_BUSIEST = "all any bool bytes dict float getattr hasattr int isinstance issubclass len list set str super tuple type"
_ABSENT: Any = object()
_Module: Any = type(sys)
_globals_of = vars(_Module)["__dict__"].__get__


class _CurrentImport:
    """Calls what `builtins.__import__` is now, with no frame of its own."""

    __call__ = property(lambda self: _BUILTINS["__import__"])


class _Fallback(dict):
    """The `__builtins__` of every module that has waiting names."""

    def __missing__(self, name: str) -> Any:
        waiting = sys._getframe(1).f_globals.get(HOLDER)
        if waiting is not None and (value := waiting.find(name)) is not _ABSENT:
            return value
        return _BUILTINS[name]

    def get(self, name: str, default: Any = None) -> Any:
        return _BUILTINS.get(name, default)

    def __contains__(self, name: object) -> bool:
        return name in _BUILTINS

    def __setitem__(self, name: str, value: Any) -> None:
        _BUILTINS[name] = value


FALLBACK = _Fallback({name: _BUILTINS[name] for name in _BUILTINS.keys() - _LIVE}, __import__=_CurrentImport())


class _WaitingModule(_Module):
    """A module has this class while a name in it waits, so that `vars(module)` has every name."""

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        own = _globals_of(self)
        if str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0] not in _EVALUATORS:
            own[HOLDER].all_globals()
        return own

    def __dir__(self) -> Any:
        return _globals_of(self)["__dir__"]()

    def __reduce__(self) -> Any:
        """cloudpickle knows modules by their exact class."""
        return import_module("importlib").import_module, (self.__name__,)


class Effects:
    """The modules whose import does more than define names. They load when they would have, whatever else waits."""

    def __init__(self, modules: Sequence[str]) -> None:
        self.modules = modules
        self.pending = (1 << len(modules)) - 1

    def load(self, mask: int) -> None:
        for number, name in enumerate(self.modules):
            if mask & self.pending & 1 << number:
                import_module(name)
                self.pending &= ~(1 << number)


class Waiting:
    """Of one module. Its rewritten code calls the methods, and runs the import as written if they return false."""

    def __init__(self, module: ModuleType, effects: Effects | None, submodules: Mapping[str, bool]) -> None:
        self.effects = effects  # None if waiting is off
        self.module, self.globals = module, vars(module)
        self.names: dict[str, tuple[tuple[str, ...], str, str]] = {}  # what to import, and where the value then is
        self.definitions: dict[str, tuple[int, CodeType]] = {}  # those of the names that are defined here, with a line
        self.defining = sys.maxsize  # the line of the definition that is being made
        # Those that imports elsewhere may have made attributes of this package. True for those that a start would have.
        self.submodules = submodules
        self.own_getattr: Callable[[str], Any] | None = None
        self.own_dir: Callable[[], Any] | None = None
        self.resolving: set[tuple[int, str]] = set()
        self.lent: list[str] = []  # see `end`

    def begin(self) -> None:
        """The module's frame has the fallback. Its functions get the real builtins, unless a name does wait."""
        if not self.submodules:
            self.globals["__builtins__"] = _BUILTINS

    def end(self) -> None:
        """Lend the globals the busiest builtins, until something lists them.

        Through the fallback, each use of a builtin costs a caught KeyError, in all a fifth of an agent's turn.
        """
        if type(self.module) is _WaitingModule and not self.own_getattr and "__path__" not in self.globals:
            self.lent = [name for name in _BUSIEST.split() if name not in self.globals]
            self.globals.update({name: FALLBACK[name] for name in self.lent})

    def take_back(self) -> None:
        lent, self.lent = self.lent, []
        for name in lent:
            if self.globals.get(name) is FALLBACK[name]:
                self.globals.pop(name, None)

    def may_wait(self, mask: int) -> bool:
        """`mask` has the modules with effects that an import leads to, which do not wait."""
        if self.effects is None:
            return False
        if mask & self.effects.pending:
            self.effects.load(mask)
        return True

    def import_from(self, source: str, pairs: tuple[tuple[str, str], ...], mask: int) -> bool:
        """`from source import name as alias`."""
        if not self.may_wait(mask):
            return False
        there = getattr(sys.modules.get(source), "__dict__", {})
        for name, alias in pairs:
            if name in there:
                self.globals[alias] = there[name]
            else:
                self._wait(alias, (), source, name)
        return True

    def import_now(self, source: str, pairs: tuple[tuple[str, str], ...]) -> bool:
        """The same, where `source` has to load here. It may be half made, so only the names that it has count."""
        if self.effects is None or (other := vars(import_module(source)).get(HOLDER)) is None:
            return False
        has_all = all(name in other.names or name in other.globals for name, _ in pairs)
        return has_all and self.import_from(source, pairs, 0)

    def import_module(self, name: str, alias: str | None, mask: int) -> bool:
        """`import name as alias`."""
        if not self.may_wait(mask) or name in sys.modules:
            return False
        if alias:
            source, _, last = name.rpartition(".")
            self._wait(alias, (name,), source or last, last if source else "")
        else:
            top = name.partition(".")[0]
            earlier, source, attribute = self.names.get(top, ((), "", ""))
            is_same = source == top and not attribute
            self._wait(top, (*earlier, name) if is_same else (name,), top, "")
        return True

    def define(self, name: str, line: int, code: CodeType) -> None:
        """A class statement, or a type alias."""
        if self.effects is None or name in self.globals or name in self.submodules:
            exec(code, self.globals)
        else:
            self.definitions[name] = line, code
            self._wait(name, (), "", "")

    def import_all(self, source: str, pinned: tuple[str, ...]) -> bool:
        """`from source import *`. It loads `source`, and what waits there waits here."""
        if self.effects is None:
            return False
        module = import_module(source)
        there = vars(module)
        if (other := there.get(HOLDER)) is None:
            return False
        names = there.get("__all__")
        if names is None:
            other.take_back()
            own = {*self.globals, *self.names}
            others = [name for name in other.listed() if name in other.names or name not in own]
            names = [name for name in (*there, *others) if not name.startswith("_")]
        for name in names:
            may_wait = name not in _BUILTINS and name not in pinned and name not in self.submodules
            if may_wait and name not in there and (name in other.names or name in other.submodules):
                self._wait(name, (), source, name)
            elif (value := getattr(module, name, _ABSENT)) is _ABSENT:
                return False  # for Python's own error
            else:
                self.globals[name] = value
        return True

    def _wait(self, alias: str, modules: tuple[str, ...], source: str, attribute: str) -> None:
        if not self.names:
            self.globals["__builtins__"] = FALLBACK
            self.serve()
            if type(self.module) is _Module:
                self.module.__class__ = _WaitingModule
        self.names[alias] = modules, source, attribute
        self.globals.pop(alias, None)

    def serve(self) -> None:
        """Answer for the module's missing attributes, ahead of its own `__getattr__`."""
        if self.effects is None:
            return
        if (own := self.globals.get("__getattr__")) != self._getattr:
            self.own_getattr, self.globals["__getattr__"] = own, self._getattr
        if (own := self.globals.get("__dir__")) != self._dir:
            self.own_dir, self.globals["__dir__"] = own, self._dir

    def _getattr(self, name: str) -> Any:
        if name == "__all__":  # `import *` is about to read the globals
            self.take_back()
            for each in self.listed():
                self.find(each)
        elif "[" in name and name in self.all_globals():  # pydantic stores `Page[int]` for pickle, once it is made
            return self.globals[name]
        elif (value := self.find(name)) is not _ABSENT:
            return value
        if self.own_getattr:
            return self.own_getattr(name)
        raise AttributeError(f"module {self.globals['__name__']!r} has no attribute {name!r}", name=name)

    def listed(self) -> list[str]:
        return [*self.names, *(name for name, is_listed in self.submodules.items() if is_listed)]

    def _dir(self) -> list[str]:
        if self.own_dir:
            return self.own_dir()
        ours = {HOLDER, "__dir__", *(() if self.own_getattr else ("__getattr__",)), *self.lent}
        return list({*self.globals, *self.listed()} - ours)

    def all_globals(self) -> dict[str, Any]:
        """`globals()`, with nothing left waiting."""
        self.take_back()
        for name in [*self.names, *self.lazy_names()]:
            self.find(name)
        return self.globals

    def __getitem__(self, name: str) -> Any:
        """`locals()[name]`, at the top level."""
        self.find(name)
        return self.globals[name]

    def supply(self, namespace: dict[str, Any], names: Iterable[str]) -> None:
        """Put those of `names` that wait in the globals, or in a copy of them."""
        for name in names:
            if name not in namespace or (HAS_LAZY_IMPORTS and type(namespace[name]).__name__ == _LAZY_IMPORT):
                if (value := self.find(name)) is not _ABSENT:
                    namespace[name] = value

    def lazy_names(self) -> list[str]:
        return [name for name, value in list(self.globals.items()) if type(value).__name__ == _LAZY_IMPORT]

    def find(self, name: str) -> Any:
        if HAS_LAZY_IMPORTS and type(lazy := self.globals.get(name)).__name__ == _LAZY_IMPORT:
            self.globals[name] = lazy.resolve()  # type: ignore[union-attr]
        if name not in self.names and name not in self.submodules:
            return self.globals.get(name, _ABSENT)  # another thread may just have put it there
        with TURNS:
            attempt = get_ident(), name
            if name in self.globals or attempt in self.resolving:
                return self.globals.get(name, _ABSENT)
            self.resolving.add(attempt)
            try:
                return self._resolve(name)
            except (AttributeError, KeyError) as error:  # either would pass for the absence of the name
                raise ImportError(f"the import of {name} in {self.globals['__name__']} failed") from error
            finally:
                self.resolving.discard(attempt)

    def _resolve(self, name: str) -> Any:
        if (wanted := self.names.get(name)) is None:
            submodule = f"{self.globals['__name__']}.{name}"
            if name in self.submodules and submodule not in sys.modules:
                import_module(submodule)
            return self.globals.get(name, _ABSENT)
        modules, source, attribute = wanted
        for each in modules:
            import_module(each)
        if source:
            value = _import_from(source, attribute) if attribute else import_module(source)
        else:
            value = self._make(name, *self.definitions[name])
        if value is not _ABSENT:
            value = self.globals.setdefault(name, value)
            self.names.pop(name, None)
            self.definitions.pop(name, None)
            if not (self.names or self.lent) and type(self.module) is _WaitingModule:
                self.module.__class__ = _Module
        return value

    def _make(self, name: str, line: int, code: CodeType) -> Any:
        if line > self.defining:  # a forward reference, which would not be defined yet if nothing had waited
            return _ABSENT
        TURNS.quiet_collector()
        outer, self.defining = self.defining, line
        try:
            exec(code, self.globals)
        finally:
            self.defining = outer
        return self.globals[name]


def _import_from(source: str, name: str) -> Any:
    module = _BUILTINS["__import__"](source, None, None, (name,))
    value = getattr(module, name, _ABSENT)
    if value is _ABSENT and (value := sys.modules.get(f"{source}.{name}", _ABSENT)) is _ABSENT:
        # While `source` is still loading, the name would not be here yet if its import had not waited.
        if not getattr(module.__spec__, "_initializing", False):
            raise ImportError(f"cannot import name {name!r} from {source!r}", name=source)
    return value
