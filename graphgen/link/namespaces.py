"""Code that gets at variables without naming them: `globals()`, `eval`, frames and the like."""

from __future__ import annotations

import ast
from functools import lru_cache
from typing import NamedTuple

from graphgen.link.scopes import ModuleIndex, Variable, last_name

# The position of the argument that gives each built-in another namespace to use, unless it is None.
_OWN_NAMESPACE = {"globals": 0, "locals": 0, "vars": 0, "dir": 0, "breakpoint": 0, "eval": 1, "exec": 1}
_ONLY_LOCAL = ("locals", "vars", "dir")
FRAME_ATTRIBUTES = frozenset(("f_globals", "f_locals", "__globals__"))
_OWN_MODULE = ("import_module", "__import__", "testmod", "getmodule")


class Reader(NamedTuple):
    node: ast.expr
    name: str | None = None  # the one variable that it asks for, as `globals()["x"]` does
    scope: ast.AST | None = None  # set if it sees only that scope's variables

    def may_read(self, variable: Variable) -> bool:
        return self.name in (None, variable.name) and self.scope in (None, variable.owner)


@lru_cache(maxsize=1)  # each builder of a module asks
def namespace_readers(index: ModuleIndex) -> list[Reader]:
    readers = []
    for name in index.nodes(ast.Name):
        if name.id in _OWN_NAMESPACE and not index.variable(name).bindings:
            readers += _builtin_reader(index, name, name.id)
        elif name.id == "__main__" and "__main__" in index.origins(name):
            readers.append(Reader(name, scope=index.tree))
    for node in index.nodes(ast.Attribute):
        if node.attr in _OWN_NAMESPACE and f"builtins.{node.attr}" in index.origins(node):
            readers += _builtin_reader(index, node, node.attr)
        elif node.attr in FRAME_ATTRIBUTES:
            readers.append(_narrowed(index, node, None))
    readers += (Reader(node, scope=index.tree) for node in index.nodes(ast.Call, ast.Subscript) if _is_own_module(node))
    return readers


def _builtin_reader(index: ModuleIndex, function: ast.expr, name: str) -> list[Reader]:
    call = index.parent[function]
    if not isinstance(call, ast.Call) or call.func is not function:  # passed on, as in `map(eval, names)`
        return [Reader(function)] if name in ("eval", "exec", "globals") else []
    namespace = call.args[_OWN_NAMESPACE[name] :][:1]
    if namespace and not isinstance(namespace[0], ast.Starred | ast.Constant):
        return []
    scope = index.function(call) or index.tree if name in _ONLY_LOCAL else index.tree if name == "globals" else None
    return [_narrowed(index, call, scope)]


def _narrowed(index: ModuleIndex, namespace: ast.expr, scope: ast.AST | None) -> Reader:
    match index.parent[namespace]:
        case ast.Subscript(value=value, slice=key) as item if value is namespace:
            return Reader(item, str(key.value) if isinstance(key, ast.Constant) else None, scope)
    return Reader(namespace, None, scope)


def _is_own_module(node: ast.expr) -> bool:
    """As `sys.modules[__name__]` and `import_module(__name__)` are."""
    match node:
        case ast.Subscript(value=holder, slice=key) | ast.Call(func=ast.Attribute(holder, "get"), args=[key, *_]):
            return last_name(holder) == "modules" and _names_own_module(key)
        case ast.Call(args=arguments) if (called := last_name(node.func)) in _OWN_MODULE:
            return called in ("testmod", "getmodule") or any(map(_names_own_module, arguments))
    return False


def _names_own_module(key: ast.expr) -> bool:
    return last_name(key) in ("__name__", "__module__") or isinstance(key, ast.Constant) and key.value == "__main__"
