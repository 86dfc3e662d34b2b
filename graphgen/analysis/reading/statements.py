"""Following a function's statements down every branch, and round each loop until nothing new turns up."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

from graphgen.analysis.reading.calls import Arguments, Calls
from graphgen.analysis.reading.machine import Flow, merge
from graphgen.analysis.reading.names import API, Names
from graphgen.analysis.reading.values import (
    Foreign,
    Items,
    Literal,
    Made,
    Options,
    Pause,
    Reading,
    Record,
    Unreadable,
    Vague,
    anything,
    doubted,
    only,
    unite,
)
from graphgen.analysis.sources import Function, last_name
from graphgen.diagnostics import Site

_CATCH_ALL = (Foreign("builtins", "Exception"), Foreign("builtins", "BaseException"))
_CATCH_PAUSE = (Foreign(API, "GraphInterrupt"), Foreign(API, "GraphBubbleUp"))


class Reader(Calls):
    def __init__(self, names: Names, steps: int) -> None:
        super().__init__(names, steps)
        self.raised_again = 0  # how many `raise`s of an existing exception were passed

    def read(self, target: Any, injected: Sequence[str], site: Site) -> Reading | None:
        """What `target(state)` does, or None if that cannot be told. `site` is where the program hands it over."""
        arguments = Arguments([{self.reading.state: True}], {name: anything() for name in injected})
        try:
            frame = self.enter(self.names.lift(target, site), arguments, site, None)
        except (Unreadable, RecursionError):
            return None
        if frame is None:
            return None
        self.reading.returns = frame.returns
        return self.reading

    def run_function(self, definition: Function) -> None:
        if isinstance(definition, ast.Lambda):
            self._return(self.evaluate(definition.body), definition.body)
            return
        self._block(definition.body)
        if not self.flow.is_over:
            self._return({Literal(None, self.site(definition)): True}, definition)

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if not self.flow.is_over:
                self.step()
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value=value):
                self.evaluate(value)
            case ast.Return(value=result):
                self._return(self.evaluate(result) if result else {Literal(None, self.site(node)): True}, node)
            case ast.Assign(targets=targets, value=value):
                options = self.evaluate(value)
                for target in targets:
                    self.assign(target, options)
            case ast.AnnAssign(target=target, value=source):
                if source:
                    self.assign(target, self.evaluate(source))
            case ast.AugAssign():
                self._augment(node)
            case ast.If():
                self._branch([node.body, node.orelse], self.test(node.test))
            case ast.Match():
                self._match(node)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.Break() | ast.Continue():
                self._leave(self.frame.jumps[type(node)])
            case ast.Try():
                self._try(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.Raise():
                self._raise(node)
            case ast.Assert(test=test):
                self.test(test)
            case ast.Delete(targets=targets):
                for target in targets:
                    for owner in self.evaluate(getattr(target, "value", target)):
                        if isinstance(owner, Made):
                            owner.is_spoiled = True
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self.capture(node)
                self.bind(node.name, anything())
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                self.frame.captured.update(names)
            case ast.Pass():
                pass
            case _:
                raise Unreadable

    def _return(self, options: Options, node: ast.AST) -> None:
        site, returns = self.site(node), self.frame.returns
        returns[site] = unite(returns.get(site, {}), options if self.flow.is_sure else doubted(options))
        self._leave(self.frame.ends)

    def _leave(self, destination: list[Flow]) -> None:
        destination.append(self.flow)
        self.frame.exits += 1
        self.flow = Flow(is_over=True)

    def _raise(self, node: ast.Raise) -> None:
        if node.exc:
            self.evaluate(node.exc)
        self.reading.raises = True
        self.raised_again += not isinstance(node.exc, ast.Call) or last_name(node.exc.func) == "with_traceback"
        self.flow = Flow(is_over=True)

    def _augment(self, node: ast.AugAssign) -> None:
        current, change = self.evaluate(node.target), self.evaluate(node.value)
        owner = only(current)
        if isinstance(owner, Items) and isinstance(node.op, ast.Add):
            self.add_all(owner, node, change)
        elif isinstance(owner, Record) and isinstance(node.op, ast.BitOr):
            self.put_all(owner, change)
        else:
            self.give_away(unite(current, change))
            result = self.combine(node, current, node.op, change)
            self.assign(node.target, result, is_augmented=not isinstance(only(change), Literal))

    def _branch(self, bodies: Sequence[Sequence[ast.stmt]], is_sure: bool) -> None:
        before, ends = self.flow, []
        for body in bodies:
            self.flow = before.fork(is_sure)
            with self.sometimes():
                self._block(body)
            ends.append(self.flow)
        self.flow = merge(*ends)
        if not is_sure and not self.flow.is_over:
            self.flow.is_sure = before.is_sure and not any(end.is_over for end in ends)
            for name, options in self.flow.variables.items():
                if options is not before.variables.get(name):
                    self.flow.variables[name] = doubted(options)

    def _match(self, node: ast.Match) -> None:
        is_sure = self.test(node.subject)
        bodies: list[Sequence[ast.stmt]] = []
        for case in node.cases:
            for part in ast.walk(case.pattern):
                if name := getattr(part, "name", None) or getattr(part, "rest", None):
                    self.give_away(self.evaluate(node.subject))
                    self.bind(name, unite(self.flow.variables.get(name, {}), anything()))
            if case.guard:
                with self.sometimes():
                    is_sure &= self.test(case.guard)
            bodies.append(case.body)
        last = node.cases[-1]
        is_complete = isinstance(last.pattern, ast.MatchAs) and not last.pattern.pattern and not last.guard
        self._branch(bodies if is_complete else [*bodies, []], is_sure)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        iterable = None if isinstance(node, ast.While) else node.iter
        element = self.elements_of(iterable) if iterable else {}
        outer_jumps, breaks = self.frame.jumps, list[Flow]()
        start = self.flow
        with self.looping(iterable, node.body):
            for rounds in itertools.count(1):
                self.frame.jumps = {ast.Break: breaks, ast.Continue: []}
                self.flow, self.path = start.fork(), object()
                if isinstance(node, ast.While):
                    self.test(node.test)
                else:
                    self.assign(node.target, element)
                tested = self.flow.fork()
                self._block(node.body)
                previous, start = start, merge(start, tested, self.flow, *self.frame.jumps[ast.Continue])
                if rounds > 1 and start == previous:  # a second round sees what the first one did to the state
                    break
        self.frame.jumps = outer_jumps
        is_endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and node.test.value
        self.flow = Flow(is_over=True) if is_endless else tested if isinstance(node, ast.While) else start
        with self.sometimes():
            self._block(node.orelse)
        self.flow = merge(self.flow, *breaks)

    def _attempt(self, body: Sequence[ast.stmt]) -> Flow:
        """Run statements that may fail at any point. Returns what holds after a failure."""
        failed, first = self.flow.fork(), len(self.frame.bindings)
        with self.sometimes():
            self._block(body)
        for name, options in self.frame.bindings[first:]:
            failed.variables[name] = unite(failed.variables.get(name, {}), options)
        return failed

    def _try(self, node: ast.Try) -> None:
        first, before = len(self.reading.pauses), self.flow.fork()
        failed = self._attempt(node.body)
        pauses = [pause for pause in self.reading.pauses[first:] if not pause.is_settled]
        with self.sometimes():
            self._block(node.orelse)
        ends = [self.flow]
        for handler in node.handlers:
            self.flow = failed.fork()
            pauses = self._handle(handler, pauses)
            ends.append(self.flow)
        after = merge(*ends)
        if any(isinstance(part, ast.Return) for statement in node.finalbody for part in ast.walk(statement)):
            raise Unreadable
        self.flow = before if after.is_over else after
        self._block(node.finalbody)
        self.flow.is_over |= after.is_over

    def _handle(self, handler: ast.ExceptHandler, pauses: list[Pause]) -> list[Pause]:
        """Run one `except`. Returns the pauses that go on to the next."""
        listed = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
        caught: list[Hashable] = [only(self.evaluate(each)) if each else _CATCH_ALL[0] for each in listed]
        error, raised_again, asked = self.make(Made, handler), self.raised_again, len(self.reading.pauses)
        if handler.name:
            self.bind(handler.name, {error: True})
        with self.sometimes():
            self._block(handler.body)
        catches_all = any(each in _CATCH_ALL for each in caught)
        if not catches_all and not any(each in _CATCH_PAUSE or not _is_one_class(each) for each in caught):
            return pauses
        if self.raised_again == raised_again and len(self.reading.pauses) == asked:
            for pause in pauses:
                pause.is_settled = True
                # Code that is given the error may raise it again.
                pause.caught_at = self.site(handler) if catches_all and not error.is_spoiled else None
        return []

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        suppresses = False
        for item in node.items:
            manager = self.evaluate(item.context_expr)
            self.give_away(manager)
            suppresses |= last_name(getattr(item.context_expr, "func", node)) == "suppress"
            if item.optional_vars:
                is_itself = isinstance(only(manager), Foreign) or only(manager) is Vague.APPENDING
                self.assign(item.optional_vars, manager if is_itself else anything())
        if suppresses:
            failed = self._attempt(node.body)
            self.flow = merge(self.flow, failed)
        else:
            self._block(node.body)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        function, site = self.frame.function, self.site(node)
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                module = self.names.imported(function, "." * node.level + (node.module or ""), site)
                self.bind(alias.asname or alias.name, {self.names.attribute(module, alias.name, site): True})
            else:
                top = alias.name.partition(".")[0]
                module = self.names.imported(function, alias.name if alias.asname else top, site)
                self.bind(alias.asname or top, {module: True})


def _is_one_class(value: Hashable) -> bool:
    return isinstance(value, Foreign) or isinstance(getattr(value, "value", None), type)
