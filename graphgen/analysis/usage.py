"""What the program's text says as a whole. It bounds what the code that cannot be read might do.

Everything here goes by name, not by scope. Two things of one name can only make a check more silent.
"""

from __future__ import annotations

import ast
import sys
from collections import Counter, defaultdict
from types import FunctionType

from graphgen.analysis.sources import Function, Sources, last_name
from graphgen.diagnostics import Site

API_PACKAGES = frozenset(("langgraph", "graphgen", "graphgen_runtime"))
_CONSTRUCTORS = ("__init__", "__post_init__")


class Usage:
    def __init__(self, sources: Sources) -> None:
        self.rebound: set[str] = set()  # names and attributes that running code assigns
        self.entered: set[str] = set()  # nodes that a caller may start from, by `goto`, Send or `as_node`
        self.breakpoint_calls: list[tuple[Site, ast.Call]] = []
        self._sources = sources
        self._words: set[str] = set()
        self._has_unseen_code = False
        self._computed: set[str] = set()
        self._aliases: dict[str, set[str]] = defaultdict(set)
        for file in sources.files:
            self._bindings: Counter[tuple[ast.AST, str]] = Counter()
            self._plain_targets: set[ast.AST] = set()
            self._returned: set[ast.AST] = set()
            for node, scope in file.nodes:
                self._note(node, scope, file.path)
        self._note_libraries()

    def may_use(self, *words: str) -> bool:
        """Whether anything in the program could make a `Command`, call `interrupt`, and so on."""
        return self._has_unseen_code or not self._words.isdisjoint(words)

    def is_constant(self, name: str) -> bool:
        """Whether a global, an attribute or a `local(...)` has the same value wherever the program runs."""
        names = [name]
        for each in names:
            if each in self._computed or each.rpartition(":")[2] in self.rebound:
                return False
            names += self._aliases.get(each, set()).difference(names)
        return True

    def _note(self, node: ast.AST, scope: ast.AST, path: str) -> None:
        if isinstance(node, ast.Name | ast.Attribute):
            if isinstance(node.ctx, ast.Load):
                self._words.add(last_name(node))
            else:
                self._note_binding(node, scope, path)
        elif isinstance(node, ast.Assign):
            for target in node.targets:
                self._note_assignment(target, node.value, scope, path)
        elif isinstance(node, ast.AnnAssign):
            self._note_assignment(node.target, node.value or ast.Constant(None), scope, path)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            self.rebound.update(node.names)
        elif isinstance(node, ast.Call):
            self._note_call(node, scope, path)
        elif isinstance(node, ast.Return):
            self._returned.update(_results(node))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self._note_import(node, scope)
        elif isinstance(node, ast.Constant) and node.value in ("__parent__", "__pregel_checkpointer"):
            self._words.add(str(node.value))

    def _note_assignment(self, target: ast.expr, value: ast.expr, scope: ast.AST, path: str) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for part, part_value in zip(target.elts, value.elts, strict=False):
                self._note_assignment(part, part_value, scope, path)
        elif isinstance(value, ast.Constant | ast.Name | ast.Attribute):
            self._plain_targets.add(target)
            if source := last_name(value):
                self._aliases[_key(target, scope, path)] |= {source, _key(value, scope, path)}

    def _note_binding(self, node: ast.Name | ast.Attribute, scope: ast.AST, path: str) -> None:
        key = _key(node, scope, path)
        self._bindings[scope, key] += 1
        if node not in self._plain_targets or self._bindings[scope, key] > 1:
            self._computed.add(key)
        if isinstance(node, ast.Attribute):
            is_own = last_name(node.value) == "self"
            if not is_own:
                self._words.add(f".{node.attr}=")
            if not is_own or getattr(scope, "name", "") not in _CONSTRUCTORS:
                self.rebound.add(node.attr)

    def _note_call(self, call: ast.Call, scope: ast.AST, path: str) -> None:
        name = last_name(call.func)
        self._has_unseen_code |= name in ("import_module", "__import__")
        if any(each.arg in ("interrupt_before", "interrupt_after") for each in call.keywords):
            self.breakpoint_calls.append((Site(path, call.lineno), call))
        if name in ("update_state", "aupdate_state"):
            starts = [*call.args[2:], *(each.value for each in call.keywords if each.arg == "as_node")]
        elif name == "Command" and call not in self._returned and not isinstance(scope, ast.Lambda):
            starts = [each.value for each in call.keywords if each.arg == "goto"]
        elif name == "Send" and isinstance(scope, ast.Module):
            starts = call.args[:1]
        else:
            return
        literals = (part for start in starts for part in ast.walk(start) if isinstance(part, ast.Constant))
        self.entered.update(part.value for part in literals if isinstance(part.value, str))

    def _note_import(self, node: ast.Import | ast.ImportFrom, scope: ast.AST) -> None:
        for alias in node.names:
            if alias.asname:
                self._words.add(alias.name)
                self._aliases[alias.asname].add(alias.name)
            module = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
            top = module.partition(".")[0]
            if not isinstance(scope, Function) or top in sys.stdlib_module_names or top in API_PACKAGES:
                continue
            # The trace has not run this import, so it may not have seen the module.
            if getattr(node, "level", 0) or self._is_own(top):
                self._has_unseen_code |= not any(
                    f".{each}".endswith(f".{module or alias.name}") for each in self._sources.modules
                )
            elif module not in sys.modules:
                self._words.update(("interrupt", "Command", "Send", "PARENT"))

    def _is_own(self, top: str) -> bool:
        roots = self._sources.project.roots
        return any((root / top).is_dir() or (root / f"{top}.py").is_file() for root in roots)

    def _note_libraries(self) -> None:
        """A library that imports `Command`, such as one of handoff tools, may use it on the program's behalf."""
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            if name in self._sources.modules or top in API_PACKAGES or top in sys.stdlib_module_names:
                continue
            # LangChain's agents steer only their own graphs, but their pauses reach the graph around them.
            for word in ("interrupt",) if top.startswith("langchain") else ("interrupt", "Command", "Send"):
                if _is_api(_globals_of(module).get(word), word):
                    self._words.update((word, "PARENT") if word == "Command" else (word,))


def local(path: str, name: str) -> str:
    """How `Usage` names a function's variable."""
    return f"{path}:{name}"


def _is_api(value: object, name: str) -> bool:
    """Whether it is the runtime's class or function of that name."""
    if type(value) is not FunctionType and not issubclass(type(value), type):
        return False
    return getattr(value, "__name__", "") == name and str(value.__module__).partition(".")[0] in API_PACKAGES


def _globals_of(module: object) -> dict[str, object]:
    try:
        return object.__getattribute__(module, "__dict__")  # a lazy module would load on any ordinary lookup
    except AttributeError:
        return {}


def _results(statement: ast.Return) -> list[ast.AST]:
    """The expressions that it may hand back, alone or in a list."""
    parts: list[ast.AST] = [statement]
    for part in parts:
        parts += () if isinstance(part, ast.Call) else ast.iter_child_nodes(part)
    return parts


def _key(node: ast.expr, scope: ast.AST, path: str) -> str:
    return local(path, node.id) if isinstance(node, ast.Name) and isinstance(scope, Function) else last_name(node)
