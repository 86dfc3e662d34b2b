"""Evaluating expressions. Whatever has no rule here is ANY, and gives away all that it holds."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from graphgen.analysis.reading.machine import Machine, merge
from graphgen.analysis.reading.values import (
    Assignment,
    Command,
    Element,
    Items,
    Literal,
    Made,
    Options,
    Record,
    Send,
    Slot,
    Unreadable,
    Vague,
    anything,
    doubted,
    only,
    text_of,
    unite,
)
from graphgen.analysis.sources import last_name


class Expressions(Machine):
    def call(self, node: ast.Call, is_awaited: bool) -> Options:
        raise NotImplementedError

    def evaluate(self, node: ast.expr) -> Options:
        self.step()
        match node:
            case ast.Constant(value=value):
                return {Literal(value, self.site(node)): True}
            case ast.Name():
                return self.variable(node)
            case ast.Attribute(value=owner, attr=name):
                return self.attribute(self.evaluate(owner), name, node)
            case ast.Subscript(value=owner, slice=key):
                return self.item(self.evaluate(owner), self.evaluate(key), must_exist=True)
            case ast.Call():
                return self.call(node, is_awaited=False)
            case ast.Await(value=ast.Call() as call):
                return self.call(call, is_awaited=True)
            case ast.Dict():
                return self._dict(node)
            case ast.List(elts=parts) | ast.Tuple(elts=parts):
                return self._list(node, parts)
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                return self._comprehension(node)
            case ast.BinOp(left=left, op=operator, right=right):
                return self.combine(node, self.evaluate(left), operator, self.evaluate(right))
            case ast.IfExp():
                is_sure = self.test(node.test)
                return unite(self._perhaps(node.body, is_sure), self._perhaps(node.orelse, is_sure))
            case ast.BoolOp():
                return self._short_circuit(node)
            case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[right]):
                self.item(self.evaluate(right), self.evaluate(left), must_exist=False, is_taken=False)
                return {Vague.SCALAR: True}
            case ast.Compare() | ast.UnaryOp() | ast.JoinedStr() | ast.FormattedValue():
                for part in _parts(node):
                    self.look_at(self.evaluate(part))
                return {Vague.SCALAR: True}
            case ast.NamedExpr(target=target, value=source):
                self.bind(target.id, options := self.evaluate(source))
                return options
            case ast.Lambda():
                self.capture(node)
            case _:
                for part in _parts(node):
                    self.give_away(self.evaluate(part))
        return anything()

    def test(self, node: ast.expr) -> bool:
        """Evaluate a condition. True if the program surely can go either way."""
        self.look_at(self.evaluate(node))
        for name in (part.id for part in ast.walk(node) if isinstance(part, ast.Name)):
            if len(options := self.flow.variables.get(name, {})) > 1:  # the test may sort out some of its values
                self.flow.variables[name] = doubted(options)
        return not self.is_setting(node)

    def attribute(self, owners: Options, name: str, node: ast.expr) -> Options:
        found = []
        for owner, is_sure in owners.items():
            if isinstance(owner, Record) and name.isidentifier() and not name.startswith("_"):
                found.append({self._read(owner, name, must_exist=False): is_sure})
            else:
                self.give_away({owner: True} if isinstance(owner, Record | Items | Command | Send) else {})
                found.append({self.names.attribute(owner, name, self.site(node)): is_sure})
        return unite(*found)

    def item(self, owners: Options, keys: Options, must_exist: bool, is_taken: bool = True) -> Options:
        owner, key = only(owners), text_of(keys)
        if isinstance(owner, Record) and key is not None:
            return {self._read(owner, key, must_exist): True}
        self.look_at(owners)
        if is_taken:
            self.give_away({each: True for each in owners if isinstance(each, Items)})
        return anything()

    def _read(self, record: Record, key: str, must_exist: bool) -> Hashable:
        reading = self.reading
        if record is not reading.state:
            if key in record.entries:  # it serves as a variable too, and may not be meant for the state
                record.entries[key].is_sure = False
            return Slot(key) if record.holds_state else Vague.ANY
        reading.keys_read.add(key)
        if must_exist and record.path is self.path and key not in record.entries and not record.is_spoiled:
            reading.keys_needed.add(key)
        if key in record.entries:
            record.entries[key].is_sure = False
            for assignment in reading.assignments.values():
                assignment.is_read |= assignment.key == key
        return Slot(key)

    def assign(self, target: ast.expr, value: Options, is_augmented: bool = False) -> None:
        match target:
            case ast.Name(id=name):
                self.bind(name, value)
            case ast.Attribute(value=owner, attr=key):
                self._store(self.evaluate(owner), key, value, target, is_augmented)
            case ast.Subscript(value=owner, slice=index):
                self._store(self.evaluate(owner), text_of(self.evaluate(index)), value, target, is_augmented)
            case _:
                self.give_away(value)
                for part in _parts(target):
                    self.assign(part, anything())

    def _store(self, owners: Options, key: str | None, value: Options, node: ast.expr, is_augmented: bool) -> None:
        for owner in owners:
            if not isinstance(owner, Record) or key is None:
                self.give_away({owner: True, **value})
                continue
            self.put(owner, key, value, node, is_always=len(owners) == 1)
            # Putting back the key's own value changes nothing: what was done to it in place stands.
            if owner is self.reading.state and Slot(key) not in value:
                is_sure, is_attribute = self.flow.is_sure and len(owners) == 1, isinstance(node, ast.Attribute)
                self.reading.assignments.setdefault(
                    node, Assignment(key, self.site(node), is_sure, is_attribute, is_augmented)
                )

    def combine(self, node: ast.AST, left: Options, operator: ast.operator, right: Options) -> Options:
        kinds = {type(only(left)), type(only(right))}
        if isinstance(operator, ast.Add) and Slot in kinds:
            self.give_away(both := unite(left, right))
            return {Slot(next(each.key for each in both if isinstance(each, Slot)), is_sum=True): True}
        if isinstance(operator, ast.Add) and Items in kinds:
            items = self.make(Items, node)
            self.add_all(items, node, left)
            self.add_all(items, node, right)
            return {items: True}
        if isinstance(operator, ast.BitOr) and Record in kinds:
            record = self.make(Record, node)
            self.put_all(record, left)
            self.put_all(record, right)
            return {record: True}
        self.give_away(unite(left, right))
        return anything()

    def capture(self, definition: ast.AST) -> None:
        """A nested function or class is not read, so it may do anything with the variables that it names."""
        self.reading.is_blind = True
        for part in ast.walk(definition):
            if isinstance(part, ast.Nonlocal):
                raise Unreadable
            if isinstance(part, ast.Name):
                self.frame.captured.add(part.id)
                self.give_away(self.flow.variables.get(part.id, {}))

    def elements_of(self, iterable: ast.expr) -> Options:
        """Evaluate what a loop goes over, and give what its variable holds."""
        self.give_away(self.evaluate(iterable))
        return anything()

    @contextmanager
    def looping(self, iterable: ast.expr | None, inside: Sequence[ast.AST]) -> Iterator[None]:
        self.loops.append(not _gives_one(iterable) and not any(map(_may_pick_one, inside)))
        with self.sometimes():
            yield
        self.loops.pop()

    def _perhaps(self, node: ast.expr, is_sure: bool) -> Options:
        before = self.flow
        self.flow = before.fork(is_sure)
        with self.sometimes():
            options = self.evaluate(node)
        self.flow = merge(before, self.flow)
        return options if is_sure else doubted(options)

    def _short_circuit(self, node: ast.BoolOp) -> Options:
        first, *others = node.values
        operands = [self.evaluate(first), *(self._perhaps(other, not self.is_setting(first)) for other in others)]
        self.look_at(unite(*operands))
        # Which of the earlier operands can be the result depends on their truth.
        return unite(*map(doubted, operands[:-1]), operands[-1])

    def _dict(self, node: ast.Dict) -> Options:
        record = self.make(Record, node)
        for key_node, value_node in zip(node.keys, node.values, strict=True):
            key = text_of(self.evaluate(key_node)) if key_node else None
            value = self.evaluate(value_node)
            if key_node is None:
                self.put_all(record, value)
            elif key is None:
                self.give_away({record: True, **value})
            else:
                self.put(record, key, value, key_node)
        return {record: True}

    def _list(self, node: ast.expr, parts: list[ast.expr]) -> Options:
        items = self.make(Items, node)
        for part in parts:
            if isinstance(part, ast.Starred):
                self.add_all(items, part, self.evaluate(part.value))
            else:
                self.look_at(options := self.evaluate(part))
                self.add(items, (part, self.frame.calls), Element(options))
        return {items: True}

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp) -> Options:
        made: Made = self.make(Record if isinstance(node, ast.DictComp) else Items, node)
        before, first = self.flow, node.generators[0]
        first_element = self.elements_of(first.iter)
        self.flow = before.fork()
        with self.looping(first.iter, [test for each in node.generators for test in each.ifs]):
            for generator in node.generators:
                self.assign(generator.target, first_element if generator is first else self.elements_of(generator.iter))
                for test in generator.ifs:
                    self.flow.is_sure &= self.test(test)
            if isinstance(made, Items) and isinstance(node, ast.ListComp | ast.GeneratorExp):
                self.look_at(options := self.evaluate(node.elt))
                self.add(made, (node, self.frame.calls), Element(options))
            else:
                self.give_away(unite({made: True}, *map(self.evaluate, _parts(node))))
        self.flow = before
        for part in ast.walk(node):
            if isinstance(part, ast.NamedExpr):  # it binds outside the comprehension
                self.bind(part.target.id, anything())
        return {made: True}


def _parts(node: ast.AST) -> Iterator[ast.expr]:
    return (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))


def _gives_one(iterable: ast.expr | None) -> bool:
    """Whether a loop over it has one round at most: `[x]`, `range(1)`, `xs[:1]` or `xs[-1:]`."""
    match iterable:
        case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Set(elts=parts):
            return len(parts) < 2
        case ast.Constant(value=0 | 1):
            return True
        case ast.Call(func=function, args=[*_, last]) if last_name(function) in ("range", "islice", "enumerate"):
            return _gives_one(last)
        case ast.Subscript(slice=ast.Slice(lower=lower, upper=upper)):
            return _gives_one(upper) or (isinstance(lower, ast.UnaryOp) and _gives_one(lower.operand))
    return False


def _may_pick_one(code: ast.AST) -> bool:
    """Whether a loop with this in it may be a search: it leaves early, or looks for a match with another value."""
    for node in ast.walk(code):
        match node:
            case ast.Break() | ast.Return():
                return True
            case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right]):
                if not isinstance(right, ast.Constant) or (isinstance(left, ast.Name) and right.value == 0):
                    return True
    return False
