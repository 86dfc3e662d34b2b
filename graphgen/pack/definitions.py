"""Which of a module's classes and type aliases can be made on first use. An SDK has hundreds, and a program uses few.

Such a statement only declares. It calls nothing that could record it, and reads nothing that could have changed.
"""

from __future__ import annotations

import ast
import builtins
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from graphgen.pack.probe.kinds import CLASS, TOOL, TYPE
from graphgen.pack.syntax import bound_by, read_by, root_of, run_on_import

_BUILTINS = frozenset(dir(builtins))
_PLAIN_CALLS = frozenset("classmethod staticmethod property frozenset tuple list dict set type".split())
_DECLARING = (
    *(ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef, ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass, ast.If),
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.keyword, ast.Constant, ast.Lambda, ast.BinOp, ast.UnaryOp),
    *(ast.Tuple, ast.List, ast.Set, ast.Dict, ast.expr_context, ast.operator, ast.unaryop),
)


def defined_by(statement: ast.stmt) -> str:
    """The name of a class, or of what may be a type alias."""
    match statement:
        case ast.ClassDef(name=name):
            return name
        case ast.Assign([ast.Name(id=name)], value) | ast.AnnAssign(ast.Name(id=name), _, value):
            return name if isinstance(value, ast.Name | ast.Subscript | ast.BinOp) else ""
    return ""


def waiting_definitions(body: Sequence[ast.stmt], kinds: Mapping[str, str], pinned: Container[str]) -> set[ast.stmt]:
    """`kinds` is what the probe found the globals to be. The names in `pinned` cannot wait, and may be rebound."""
    judge, chosen, needed = _Judge(body, kinds, pinned), set(), set[str]()
    for position in reversed(range(len(body))):
        statement = body[position]
        if (name := defined_by(statement)) and name not in needed and judge.can_wait(name, position):
            chosen.add(statement)
        else:
            needed |= read_by(statement)
    return chosen


class _Judge:
    def __init__(self, body: Sequence[ast.stmt], kinds: Mapping[str, str], pinned: Container[str]) -> None:
        self.body, self.kinds, self.pinned = body, kinds, pinned
        self.bindings: defaultdict[str, list[int]] = defaultdict(list)
        for position, statement in enumerate(body):
            for name in bound_by(statement):
                self.bindings[name].append(position)

    def can_wait(self, name: str, position: int) -> bool:
        statement = self.body[position]
        wanted = (CLASS,) if isinstance(statement, ast.ClassDef) else (CLASS, TYPE)
        if self.kinds.get(name) not in wanted or self.bindings[name] != [position]:
            return False
        if name in self.pinned or name in _BUILTINS or name.startswith("__"):
            return False
        if any(star > position for star in self.bindings["*"]):
            return False
        nodes = list(run_on_import(statement, annotations=True))
        inner = [node for node in nodes if isinstance(node, ast.ClassDef)]
        own = {name for each in inner for part in each.body for name in bound_by(part)}
        # The probe has not seen what makes an inner class that has bases.
        if any(each.bases or each.keywords for each in inner if each is not statement):
            return False
        return all(self._declares(node, position, own) for node in nodes)

    def _declares(self, node: ast.AST, position: int, own: Container[str]) -> bool:
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                return self._is_settled(name, position)
            case ast.Attribute(ctx=ctx) | ast.Subscript(ctx=ctx):
                return isinstance(ctx, ast.Load)
            case ast.Call(func=function):
                return self._is_tool(function) or self._makes_a_label(node)
            case ast.ClassDef(decorator_list=marks) | ast.FunctionDef(decorator_list=marks):
                return all(self._is_plain_decorator(each, own) for each in marks)
            case ast.AsyncFunctionDef(decorator_list=marks):
                return all(self._is_plain_decorator(each, own) for each in marks)
        return isinstance(node, _DECLARING)

    def _is_settled(self, name: str, position: int) -> bool:
        """Whether reading it later gives the same."""
        places = self.bindings[name]
        if name in self.pinned:
            return False
        if not places:  # a builtin, a name of the class's own, or one that a star import gives
            return name in _BUILTINS or name in self.kinds or not self.bindings["*"]
        if places[-1] >= position:  # in an annotation that is not evaluated
            return len(places) == 1 and name not in _BUILTINS and name in self.kinds
        return name in self.kinds or _is_for_type_checkers(self.body[places[0]]) and len(places) == 1

    def _is_tool(self, function: ast.expr) -> bool:
        name = root_of(function)
        if name in _PLAIN_CALLS and not self.bindings[name]:
            return isinstance(function, ast.Name)
        return self.kinds.get(name) == TOOL

    def _makes_a_label(self, call: ast.Call) -> bool:
        """Such as `Info(alias="a")`. What a class of another module changes is not ours, so the audit would see it."""
        places = self.bindings[name := call.func.id if isinstance(call.func, ast.Name) else ""]
        is_imported = len(places) == 1 and isinstance(self.body[places[0]], ast.ImportFrom)
        given = (*call.args, *(each.value for each in call.keywords))
        return is_imported and self.kinds.get(name) == CLASS and all(type(each) is ast.Constant for each in given)

    def _is_plain_decorator(self, mark: ast.expr, own: Container[str]) -> bool:
        match mark:
            case ast.Attribute(value=ast.Name(id=name), attr="setter" | "deleter") if name in own:
                return True
        return self._is_tool(mark.func if isinstance(mark, ast.Call) else mark)


def _is_for_type_checkers(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"), orelse=[]):
            return True
    return False
