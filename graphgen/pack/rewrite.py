"""Rewrites a library's module so that its plain top-level imports wait. Lines keep their numbers."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterator
from copy import copy
from importlib.util import resolve_name
from typing import TypeVar

from graphgen.pack.loader.waiting import HAS_LAZY_IMPORTS, HOLDER

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_Node = TypeVar("_Node", bound=ast.AST)
_HOOKS = ("__getattr__", "__dir__")
_NAMESPACE_CALLS = ("globals", "locals", "vars", "dir")
_READ_BY_DATACLASSES = ("ClassVar", "InitVar", "KW_ONLY", "typing", "dataclasses")  # straight from the globals
_IMPORT_STATE = ("modules", "path", "meta_path", "path_hooks")

# For `from SOURCE import NAME`, or `import SOURCE` with no name: the effects that it leads to. None if it cannot wait.
Judge = Callable[[str, str], int | None]


class Rewriter:
    def __init__(self, source: bytes, name: str, is_package: bool, judge: Judge) -> None:
        self.source, self.tree, self.judge = source, ast.parse(source), judge
        self.package = name if is_package else name.rpartition(".")[0]
        self.on_import = list(_run_on_import(self.tree))
        self.deleted = set(self._deleted())
        self.pinned = {*dir(builtins), *self._needed_at_once(), *self.deleted, *_READ_BY_DATACLASSES}
        self.count = 0  # of the names that may wait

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

    def rewrite(self) -> ast.Module:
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
        self.tree.body = body
        return _Globals().visit(self.tree) if b"globals" in self.source else self.tree

    def _needed_at_once(self) -> Iterator[str]:
        """Names that the module reads whenever it is imported. Their waiting would gain nothing."""
        plain = ast.Module([each for each in self.tree.body if not isinstance(each, ast.If | ast.Try)], [])
        for node in _run_on_import(plain):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                yield node.id

    def _deleted(self) -> Iterator[str]:
        """With those that a function declares global, which it may delete."""
        for node in ast.walk(self.tree) if b"global " in self.source else ():
            if isinstance(node, ast.Global):
                yield from node.names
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
        else:
            yield statement

    def _import(self, statement: ast.Import, alias: ast.alias) -> ast.stmt:
        plain = _located(ast.Import([alias]), statement)
        mask = self._mask(alias.name, "", alias.asname or alias.name.partition(".")[0])
        if mask is None:
            return plain
        self.count += 1
        return _waiting(plain, mask, "import_module", alias.name, alias.asname)

    def _import_from(self, statement: ast.ImportFrom) -> Iterator[ast.stmt]:
        source = resolve_name("." * statement.level + (statement.module or ""), self.package)
        if statement.names[0].name == "*":
            if self.judge(source, "") is None or self.deleted or HAS_LAZY_IMPORTS:
                yield statement
            else:
                self.count += 1
                yield _unless(_call("import_all", source), statement)
            return
        masks = [self._mask(source, alias.name, alias.asname or alias.name) for alias in statement.names]
        waiting = [alias for alias, mask in zip(statement.names, masks, strict=True) if mask is not None]

        def only(aliases: list[ast.alias]) -> ast.stmt:
            return _located(ast.ImportFrom(statement.module, aliases, statement.level), statement)

        if eager := [alias for alias in statement.names if alias not in waiting]:
            yield only(eager)
        if waiting:
            self.count += len(waiting)
            together = 0
            for mask in masks:
                together |= mask or 0
            pairs = tuple((alias.name, alias.asname or alias.name) for alias in waiting)
            yield _waiting(only(waiting), together, "import_from", source, pairs)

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


def _run_on_import(tree: ast.Module) -> Iterator[ast.AST]:
    """The nodes outside function bodies and annotations."""
    pending: list[ast.AST] = list(tree.body)
    for node in pending:
        yield node
        if isinstance(node, _FUNCTIONS):
            defaults = filter(None, (*node.args.defaults, *node.args.kw_defaults))
            pending += [*getattr(node, "decorator_list", ()), *defaults]
        elif isinstance(node, ast.AnnAssign):
            pending += [node.value] if node.value else []
        elif type(node).__name__ != "TypeAlias":
            pending += ast.iter_child_nodes(node)


def _is_preamble(statement: ast.stmt, position: int) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant()):
            return position == 0
        case ast.ImportFrom(module="__future__"):
            return True
    return False


def _is_inert(statement: ast.stmt) -> bool:
    """Whether it makes no function."""
    makers = (*_FUNCTIONS, ast.ClassDef, ast.GeneratorExp, ast.Call)
    return not any(isinstance(node, makers) or type(node).__name__ == "TypeAlias" for node in ast.walk(statement))


def _binds_hook(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ClassDef):
        return False
    for node in _run_on_import(ast.Module([statement], [])):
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
