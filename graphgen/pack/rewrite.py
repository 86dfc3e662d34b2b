"""Rewrites a library's module so that its plain top-level imports wait, and its classes. Lines keep their numbers."""

from __future__ import annotations
import __future__

import ast
import builtins
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import reduce
from importlib.util import resolve_name
from operator import or_
from types import CodeType
from typing import TypeVar

from graphgen.pack.definitions import defined_by, waiting_definitions
from graphgen.pack.loader.waiting import HAS_LAZY_IMPORTS, HOLDER
from graphgen.pack.plan import CYCLIC
from graphgen.pack.syntax import FUNCTIONS, read_by, run_on_import

_Node = TypeVar("_Node", bound=ast.AST)
_HOOKS = ("__getattr__", "__dir__")
_NAMESPACE_CALLS = ("globals", "locals", "vars", "dir")
_READ_BY_DATACLASSES = ("ClassVar", "InitVar", "KW_ONLY", "typing", "dataclasses")  # straight from the globals
_IMPORT_STATE = ("modules", "path", "meta_path", "path_hooks")

# For `from SOURCE import NAME`, or `import SOURCE` with no name: the effects that it leads to, or else None or CYCLIC.
Judge = Callable[[str, str], int | None]


class Rewriter:
    def __init__(self, source: bytes, name: str, is_package: bool, judge: Judge, kinds: Mapping[str, str]) -> None:
        """`kinds` is what the probe found the globals to be. Without them, no definition waits."""
        self.source, self.tree, self.judge = source, ast.parse(source), judge
        self.package = name if is_package else name.rpartition(".")[0]
        if b"locals()" in source:
            _look_up_through_loader(self.tree)
        self.on_import = list(run_on_import(*self.tree.body))
        self.at_once = set(self._needed_at_once())
        self.definitions = waiting_definitions(self.tree.body, kinds, self.at_once) if kinds else set()
        # Waiting would gain nothing for the names that the module reads whenever it is imported.
        needed = (name for each in self.tree.body if each not in self.definitions for name in read_by(each))
        self.pinned = {*dir(builtins), *needed, *self.at_once, *_READ_BY_DATACLASSES}
        self.count = 0  # of the names that may wait
        self.apart: dict[str, ast.stmt] = {}  # the definitions, by the constants that stand for their code

    def reads_own_namespace(self) -> bool:
        """Whether it looks at its globals as a whole, or its top level works on the import system."""
        if b"modules[__name__]" in self.source and (b"vars(" in self.source or b"__dict__" in self.source):
            return True
        for node in self.on_import:
            match node:
                case ast.Call(func=ast.Name(id=name), args=[]) if name in _NAMESPACE_CALLS:
                    return True
                case ast.Attribute(value=ast.Name(id="sys" | "_sys"), attr=name) if name in _IMPORT_STATE:
                    return True
        return False

    def code(self, place: str) -> CodeType | None:
        """None if nothing in the module can wait."""
        if self.reads_own_namespace():
            return None
        if b"globals" in self.source:
            _Globals().visit(self.tree)
        self._rewrite()
        if not self.count:
            return None
        whole = compile(self.tree, place, "exec", dont_inherit=True, optimize=0)
        flags = whole.co_flags & __future__.annotations.compiler_flag

        def filled(constant: object) -> object:
            if type(constant) is not str or constant not in self.apart:
                return constant
            return compile(ast.Module([self.apart[constant]], []), place, "exec", flags, True, 0)

        return whole.replace(co_consts=tuple(map(filled, whole.co_consts)))

    def _rewrite(self) -> None:
        body: list[ast.stmt] = []
        last_waiting = first_code = -1
        may_bind_hook = any(word in self.source for word in (b"__getattr__", b"__dir__", b"import *"))
        for statement in self.tree.body:
            before = self.count
            body += self._statements(statement)
            if self.count > before:
                last_waiting = len(body)
            elif first_code < 0 and not _is_inert(statement):
                first_code = len(body)
            if may_bind_hook and _binds_hook(statement):
                body.append(_located(ast.Expr(_call("serve")), statement))
        # A function keeps the `__builtins__` that it was made with, so one above a waiting import needs the fallback.
        if body and not HAS_LAZY_IMPORTS and not 0 <= first_code < last_waiting:
            start = next((at for at, each in enumerate(body) if not _is_preamble(each, at)), len(body))
            body.insert(start, _located(ast.Expr(_call("begin")), body[min(start, len(body) - 1)]))
        self.tree.body = [*body, *(_located(ast.Expr(_call("end")), last) for last in body[-1:])]

    def _needed_at_once(self) -> Iterator[str]:
        """What is deleted or declared global, and what a finalizer reads, when it may be too late to import."""
        for node in ast.walk(self.tree) if b"global " in self.source or b"__del__" in self.source else ():
            if isinstance(node, ast.Global):
                yield from node.names
            elif isinstance(node, ast.FunctionDef) and node.name == "__del__":
                yield from (each.id for part in node.body for each in ast.walk(part) if isinstance(each, ast.Name))
        for node in self.on_import:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del):
                yield node.id

    def _statements(self, statement: ast.stmt) -> Iterator[ast.stmt]:
        if getattr(statement, "is_lazy", False):
            yield statement
        elif isinstance(statement, ast.Import):
            yield from (self._import(statement, alias) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and statement.module != "__future__":
            yield from self._import_from(statement)
        elif statement in self.definitions:
            yield from self._definition(statement)
        else:
            yield statement

    def _definition(self, statement: ast.stmt) -> Iterator[ast.stmt]:
        name = defined_by(statement)
        if isinstance(statement, ast.AnnAssign) and statement.value:  # the annotation stays where it is
            yield _located(ast.AnnAssign(statement.target, statement.annotation, None, statement.simple), statement)
            statement = _located(ast.Assign([statement.target], statement.value), statement)
        self.count += 1
        self.apart[marker := f"\0{HOLDER} {name}"] = statement
        yield _located(ast.Expr(_call("define", name, statement.lineno, marker)), statement)

    def _import(self, statement: ast.Import, alias: ast.alias) -> ast.stmt:
        plain = _located(ast.Import([alias]), statement)
        mask = self._mask(alias.name, "", alias.asname or alias.name.partition(".")[0])
        if mask is None or mask == CYCLIC:
            return plain
        self.count += 1
        return _waiting(plain, mask, "import_module", alias.name, alias.asname)

    def _import_from(self, statement: ast.ImportFrom) -> Iterator[ast.stmt]:
        source = resolve_name("." * statement.level + (statement.module or ""), self.package)
        if statement.names[0].name == "*":
            if self.judge(source, "") in (None, CYCLIC) or HAS_LAZY_IMPORTS:
                yield statement
            else:
                self.count += 1
                yield _unless(_call("import_all", source, tuple(sorted(self.at_once))), statement)
            return
        masks = {alias: self._mask(source, alias.name, alias.asname or alias.name) for alias in statement.names}
        cyclic = [alias for alias in masks if masks[alias] == CYCLIC and not HAS_LAZY_IMPORTS]
        waiting = [alias for alias in masks if masks[alias] not in (None, CYCLIC)]
        self.count += len(cyclic) + len(waiting)

        def only(aliases: list[ast.alias]) -> ast.stmt:
            return _located(ast.ImportFrom(statement.module, aliases, statement.level), statement)

        def pairs(aliases: list[ast.alias]) -> tuple[tuple[str, str], ...]:
            return tuple((alias.name, alias.asname or alias.name) for alias in aliases)

        if eager := [alias for alias in masks if alias not in waiting and alias not in cyclic]:
            yield only(eager)
        if cyclic:
            yield _unless(_call("import_now", source, pairs(cyclic)), only(cyclic))
        if waiting:
            together = reduce(or_, (masks[alias] or 0 for alias in waiting))
            yield _waiting(only(waiting), together, "import_from", source, pairs(waiting))

    def _mask(self, source: str, name: str, bound: str) -> int | None:
        is_special = bound.startswith("__") and bound.endswith("__")
        return None if is_special or bound in self.pinned else self.judge(source, name)


class _Globals(ast.NodeTransformer):
    """`globals()` in a function first resolves what waits, unless it is only there to store a name."""

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        return node if isinstance(node.ctx, ast.Store) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(func=ast.Name(id="globals"), args=[]):
                return _located(_call("all_globals"), node)
        return self.generic_visit(node)


def _look_up_through_loader(tree: ast.Module) -> None:
    """After `names = locals()`, if it is only ever `names[key]` that follows, the other names can go on waiting."""
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(id=name)], ast.Call(func=ast.Name(id="locals"), args=[])):
                uses = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == name]
                items = [node for node in ast.walk(tree) if isinstance(node, ast.Subscript) and node.value in uses]
                if len(uses) == 1 + len(items) and all(isinstance(each.ctx, ast.Load) for each in items):
                    statement.value = _located(
                        ast.Attribute(ast.Name(HOLDER, ast.Load()), "globals", ast.Load()), statement
                    )
                    for each in items:
                        each.value = _located(ast.Name(HOLDER, ast.Load()), each)


def _is_preamble(statement: ast.stmt, position: int) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant()):
            return position == 0
        case ast.ImportFrom(module="__future__"):
            return True
    return False


def _is_inert(statement: ast.stmt) -> bool:
    """Whether it makes no function."""
    makers = (*FUNCTIONS, ast.ClassDef, ast.GeneratorExp, ast.Call)
    return not any(isinstance(node, makers) or type(node).__name__ == "TypeAlias" for node in ast.walk(statement))


def _binds_hook(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ClassDef):
        return False
    for node in run_on_import(statement):
        match node:
            case ast.FunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()) if name in _HOOKS:
                return True
            case ast.alias(name=name, asname=alias) if (alias or name) in (*_HOOKS, "*"):
                return True
    return False


def _call(method: str, *arguments: object) -> ast.Call:
    function = ast.Attribute(ast.Name(HOLDER, ast.Load()), method, ast.Load())
    return ast.Call(function, [ast.Constant(each) for each in arguments], [])  # type: ignore[arg-type]


def _waiting(statement: ast.stmt, mask: int, method: str, *arguments: object) -> ast.stmt:
    if not HAS_LAZY_IMPORTS:
        return _unless(_call(method, *arguments, mask), statement)
    lazy = copy(statement)
    lazy.is_lazy = 1  # type: ignore[attr-defined]
    return _located(ast.If(_call("may_wait", mask), [lazy], [statement]), statement)


def _unless(call: ast.Call, statement: ast.stmt) -> ast.stmt:
    return _located(ast.If(ast.UnaryOp(ast.Not(), call), [statement], []), statement)


def _located(node: _Node, like: ast.AST) -> _Node:
    return ast.fix_missing_locations(ast.copy_location(node, like))
