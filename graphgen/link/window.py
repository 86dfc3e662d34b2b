"""The statements from a builder's creation to its last call, and what could see it meanwhile.

A rewritten builder has all its edges from the start, so it must never be seen half built.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from graphgen.link.namespaces import namespace_readers
from graphgen.link.scopes import FUNCTIONS, ModuleIndex, assigned_by, end, method_of, start

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_RUNS_CODE = (ast.Call, ast.Import, ast.ImportFrom, ast.Await, ast.Yield, ast.YieldFrom)
_CATCHES = (ast.Try, ast.TryStar, ast.With, ast.AsyncWith)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_KEEPS_CALLABLES = ("add_node", "add_conditional_edges", "set_conditional_entry_point", "set_node_defaults")


class Window:
    def __init__(
        self,
        index: ModuleIndex,
        name: ast.Name,
        statements: Sequence[ast.stmt],
        calls: Sequence[ast.Call],
        last: ast.stmt,
    ) -> None:
        """`last` ends the block that the statements are in."""
        self.index = index
        self.name = name
        self.variable = index.variable(name)
        self.statements = statements
        self.calls = set(calls)
        self.opens, self.closes, self.block_ends = end(statements[0]), end(calls[-1]), end(last)
        self.around = set(index.ancestors(statements[0]))
        self.function = index.function(name)
        self.is_shared = self.function is not None and self.variable.owner is not self.function  # global or nonlocal

    def witness(self, uses: Sequence[ast.Name]) -> str:
        """Why something in this module could see the builder half built. Empty if nothing can."""
        readers = [each.node for each in namespace_readers(self.index) if each.may_read(self.variable)]
        # Many a tool calls `eval`, so a function that does counts only where it is called.
        for node in (*self._leading_to(uses), *self._leading_to(readers, only_calls=True)):
            if self._is_inside(node):
                return f"line {start(node)[0]} can reach it before all its calls have run"
        kept = [each for each in readers if assigned_by(self.index.parent[each])]  # as in `names = globals()`
        captures = [each for each in uses if self._holder(each)]
        for node in self._leading_to([*captures, *kept]):
            if (start(node) < self.closes or self._is_repeated) and self.runs_code:
                return f"line {start(node)[0]} passes on code that can reach it before all its calls have run"
        loads = (each for each in self.variable.mentions if isinstance(each.ctx, ast.Load))
        if self.may_be_left and any(map(self._outlives_block, (*loads, *readers))):
            return "its block may be left before all its calls have run"
        return ""

    @cached_property
    def runs_code(self) -> bool:
        """Whether anything but the builder's own calls can run meanwhile."""
        return any(
            (isinstance(node, _RUNS_CODE) and node not in self.calls) or getattr(node, "decorator_list", None)
            for node in self._evaluated()
        )

    @cached_property
    def may_be_left(self) -> bool:
        """Whether the variable can outlive a build that was cut short."""
        guarded: list[ast.AST] = [self.name]
        jumps: tuple[type, ...] = (ast.Break, ast.Continue)
        if self.is_shared and self.function:
            guarded += self.index.variable(self.function).mentions
            jumps += (ast.Return, ast.Raise)
        is_guarded = any(isinstance(outer, _CATCHES) for each in guarded for outer in self._blocks_around(each))
        return is_guarded or any(self._is_inside(each) and not self._holder(each) for each in self.index.nodes(*jumps))

    def _leading_to(self, nodes: Iterable[ast.AST], *, only_calls: bool = False) -> Iterator[ast.AST]:
        """Where these nodes, or the functions and classes that hold them, are evaluated, called or handed on."""
        pending = list(nodes)
        seen: set[ast.AST] = set()
        for node in pending:
            holder = self._holder(node)
            if holder is None:
                if not self._is_only_kept(node):
                    yield node
            elif holder not in seen:
                seen.add(holder)
                handles: list[ast.AST] = [holder]
                if isinstance(holder, _DEFINITIONS):
                    handles = [*holder.decorator_list, *self.index.variable(holder).mentions]
                pending += filter(self._is_called, handles) if only_calls else handles

    def _holder(self, node: ast.AST) -> ast.AST | None:
        """The outermost function, class or generator through which the node runs. None if it runs where it stands."""
        holder = None
        for outer in self.index.ancestors(node):
            if outer in self.around:
                break
            is_body = isinstance(outer, FUNCTIONS) and (node is outer.body or isinstance(node, ast.stmt))
            if is_body or isinstance(outer, ast.GeneratorExp) or (holder and isinstance(outer, ast.ClassDef)):
                holder = outer
            node = outer
        return holder

    def _is_only_kept(self, node: ast.AST) -> bool:
        """Whether it is given to a builder as a node or a router, which does not call it."""
        parent = self.index.parent[node]
        call = self.index.parent[parent] if isinstance(parent, ast.keyword) else parent
        is_called = isinstance(node, ast.Call) or self._is_called(node)
        return isinstance(call, ast.Call) and method_of(call) in _KEEPS_CALLABLES and not is_called

    def _is_called(self, node: ast.AST) -> bool:
        return getattr(self.index.parent[node], "func", None) is node

    def _is_inside(self, node: ast.AST) -> bool:
        return self.opens <= start(node) < self.closes

    def _outlives_block(self, node: ast.AST) -> bool:
        return not self.opens <= start(node) < self.block_ends or self._holder(node) is not None

    @cached_property
    def _is_repeated(self) -> bool:
        return self.is_shared or any(isinstance(each, _LOOPS) for each in self._blocks_around(self.name))

    def _blocks_around(self, node: ast.AST) -> Iterator[ast.AST]:
        for outer in self.index.ancestors(node):
            if isinstance(outer, FUNCTIONS):
                return
            yield outer

    def _evaluated(self) -> Iterator[ast.AST]:
        stack: list[ast.AST] = list(self.statements[1:])
        while stack:
            node = stack.pop()
            if self._ends_later(node):
                stack += ast.iter_child_nodes(node)
                continue
            yield node
            stack += ast.iter_child_nodes(node.args if isinstance(node, FUNCTIONS) else node)

    def _ends_later(self, node: ast.AST) -> bool:
        """As a `compile()` does that is chained onto the last call."""
        return isinstance(node, ast.expr | ast.stmt) and end(node) > self.closes
