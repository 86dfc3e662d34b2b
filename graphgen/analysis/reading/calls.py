"""Evaluating calls: the graph API's values, the methods of dicts and lists, and the program's own functions."""

from __future__ import annotations

import ast
import functools
import inspect
import sys
from collections.abc import Hashable
from dataclasses import dataclass, field
from types import FunctionType, MethodType

from graphgen.analysis.reading.effects import effect_of, handle_from
from graphgen.analysis.reading.expressions import Expressions
from graphgen.analysis.reading.machine import Flow, Frame, merge
from graphgen.analysis.reading.names import API
from graphgen.analysis.reading.values import (
    Command,
    Effect,
    Element,
    Entry,
    Foreign,
    Items,
    Literal,
    Live,
    Options,
    Pause,
    Record,
    Send,
    Slot,
    Vague,
    anything,
    only,
    text_of,
    unite,
)
from graphgen.analysis.sources import Function, last_name, parameters
from graphgen.diagnostics import Site
from graphgen_runtime.values.fields import annotated_names, is_model_class

_DEEPEST_CALL = 6
_STEPS_FOR_A_CALL = 1_000  # with fewer left, helpers are not followed, so that the callable itself is still read
_GENERATORS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_GIVES_SCALAR = frozenset("bool float format int isinstance len repr str any all hasattr dumps pformat".split())
_ONLY_LOOKS = _GIVES_SCALAR | {"print", "pprint", "type", "id"}
_BUILTIN_METHODS = frozenset(name for kind in (str, list, dict, set) for name in dir(kind))
_COPIES = ("copy", "model_copy", "model_dump")


@dataclass
class Arguments:
    given: list[Options] = field(default_factory=list)
    named: dict[str, Options] = field(default_factory=dict)
    spread: list[Options] = field(default_factory=list)  # `*args` and `**keywords`

    def united(self) -> Options:
        return unite(*self.given, *self.named.values(), *self.spread)


class Calls(Expressions):
    def run_function(self, definition: Function) -> None:
        raise NotImplementedError

    def call(self, node: ast.Call, is_awaited: bool) -> Options:
        name = last_name(node.func)
        is_method = isinstance(node.func, ast.Attribute)
        receiver = self.evaluate(node.func.value) if isinstance(node.func, ast.Attribute) else {}
        arguments = self._arguments(node)
        if receiver and (result := self._container_method(receiver, name, arguments, node)):
            return result
        self.give_away({each: True for each in receiver if not isinstance(each, Live)})
        callee = only(self.attribute(receiver, name, node.func) if is_method else self.evaluate(node.func))

        if not self.flow.effect and (what := effect_of(callee, name, receiver, arguments.given, arguments.named)):
            self.flow.effect = Effect(what, self.site(node))
        if handle := handle_from(callee, name, arguments.given, arguments.named):
            return {handle: True}
        if isinstance(callee, Foreign):
            return self._library_call(callee, arguments, node)
        if isinstance(callee, Live) and (result := self._own_call(callee, arguments, node, is_awaited)):
            return result
        self.give_away(arguments.united())
        self.reading.is_blind |= isinstance(callee, Live) or not (is_method and name in _BUILTIN_METHODS)
        return anything()

    def enter(self, callee: Hashable, arguments: Arguments, site: Site, call: ast.AST | None) -> Frame | None:
        """Read a call of a function, a method, a partial or a callable object. None if its source is out of reach."""
        if not isinstance(callee, Live):
            return None
        target = callee.value
        if type(target) is functools.partial:
            given = [{self.names.lift(value, site): True} for value in target.args]
            named = {name: {self.names.lift(value, site): True} for name, value in target.keywords.items()}
            arguments = Arguments([*given, *arguments.given], named | arguments.named)
            return self.enter(self.names.lift(target.func, site), arguments, site, call)
        if type(target) is MethodType:
            owner = Live(id(target.__self__), target.__self__, is_self=True)
            arguments = Arguments([{owner: True}, *arguments.given], arguments.named)
            return self.enter(self.names.lift(target.__func__, site), arguments, site, call)
        if type(target) is FunctionType:
            return self._enter_function(target, arguments, call)
        method = inspect.getattr_static(type(target), "__call__", None)
        if type(method) is FunctionType and not issubclass(type(target), type):
            return self.enter(self.names.lift(MethodType(method, target), site), arguments, site, call)
        return None

    def _enter_function(self, function: FunctionType, arguments: Arguments, call: ast.AST | None) -> Frame | None:
        code = function.__code__
        found = self.names.sources.definition(code)
        # An async function that is not awaited runs at some other time, if at all.
        is_put_off = code.co_flags & inspect.CO_COROUTINE and isinstance(call, ast.Call) and call not in self.awaited
        if not found or is_put_off or code.co_flags & _GENERATORS or any(f.function is function for f in self.frames):
            return None
        file, definition = found
        caller, path, frame = self.flow, self.path, Frame(function, file, (*self.frame.calls, call) if call else ())
        self.frames.append(frame)
        self.flow = Flow(self._parameters(function, definition, arguments), caller.effect, caller.is_sure)
        self.run_function(definition)
        self.frames.pop()
        caller.effect = merge(*frame.ends).effect
        self.flow, self.path = caller, path
        return frame

    def _parameters(self, function: FunctionType, definition: Function, arguments: Arguments) -> dict[str, Options]:
        names = [each.arg for each in parameters(definition)]
        positional = names[: function.__code__.co_argcount]
        defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        bound = {name: {self.names.lift(value, self.site(definition)): True} for name, value in defaults.items()}
        bound |= {name: options for name, options in arguments.named.items() if name in names}
        bound |= zip(positional, arguments.given, strict=False)
        extra = [options for name, options in arguments.named.items() if name not in names]
        self.give_away(unite(*arguments.given[len(positional) :], *extra))
        return bound

    def _arguments(self, node: ast.Call) -> Arguments:
        arguments = Arguments()
        for each in node.args:
            is_placed = not isinstance(each, ast.Starred) and not arguments.spread
            (arguments.given if is_placed else arguments.spread).append(self.evaluate(each))
        for keyword in node.keywords:
            if keyword.arg:
                arguments.named[keyword.arg] = self.evaluate(keyword.value)
            else:
                arguments.spread.append(self.evaluate(keyword.value))
        return arguments

    def _own_call(self, callee: Live, arguments: Arguments, node: ast.Call, is_awaited: bool) -> Options | None:
        cls = callee.value
        if issubclass(type(cls), type) and is_typed_dict(cls):
            return self._record(self.make(Record, node), arguments, node)
        if issubclass(type(cls), type) and is_model_class(cls):
            return self._model(cls, arguments, node)
        if arguments.spread or len(self.frames) > _DEEPEST_CALL or self.steps_left < _STEPS_FOR_A_CALL:
            return None
        self.look_at(arguments.united())
        if is_awaited:
            self.awaited.add(node)
        frame = self.enter(callee, arguments, self.site(node), node)
        return (unite(*frame.returns.values()) or anything()) if frame else None

    def _library_call(self, callee: Foreign, arguments: Arguments, node: ast.Call) -> Options:
        package, name, given = callee.package, callee.name, arguments.given
        if package == API and not callee.is_instance and (result := self._api_call(name, arguments, node)):
            return result
        if (package, name) == ("builtins", "dict"):
            return self._record(self.make(Record, node), arguments, node)
        if package == "builtins" and name in ("list", "tuple") and len(given) <= 1 and not arguments.spread:
            items = self.make(Items, node)
            self.add_all(items, node, given[0] if given else {})
            return {items: True}
        if (package, name) in (("copy", "copy"), ("copy", "deepcopy"), ("dataclasses", "replace")):
            if given and isinstance(only(given[0]), Record):
                return self._record(self.make(Record, node), arguments, node)
        if (package, name) == ("typing", "cast") and len(given) == 2:
            return given[1]
        if (package, name) == ("logging", "getLogger"):
            return {Foreign(package, "Logger", is_instance=True): True}
        is_standard = package in sys.stdlib_module_names
        if package == "logging" or (is_standard and name in _ONLY_LOOKS):
            self.look_at(arguments.united())
            return {Vague.SCALAR if name in _GIVES_SCALAR else Vague.ANY: True}
        if package == "builtins" and name in ("locals", "vars", "eval", "exec"):
            self.give_away(unite(*self.flow.variables.values()))
        self.give_away(arguments.united())
        self.reading.is_blind |= not is_standard
        return anything()

    def _api_call(self, name: str, arguments: Arguments, node: ast.Call) -> Options | None:
        named = arguments.named
        nothing: Options = {Literal(None, self.site(node)): True}
        if name == "interrupt":
            self.give_away(arguments.united())
            calls, text = (*self.frame.calls, node), text_of(arguments.united())
            self.reading.pauses.append(Pause(self.site(node), self.flow.is_sure, self.flow.effect, calls, text))
            return anything()
        if name == "Overwrite":
            self.give_away(arguments.united())
            return {Vague.OVERWRITE: True}
        if name == "Command":
            command = self.make(Command, node)
            command.update = unite(command.update, named.get("update", nothing))
            command.goto = unite(command.goto, named.get("goto", nothing))
            graphs = named.get("graph", {})
            command.names_graph |= not all(isinstance(each, Literal) and each.value is None for each in graphs)
            self.look_at(arguments.united())
            self.give_away({command: True, **arguments.united()} if arguments.spread else {})
            return {command: True}
        if name == "Send" and not arguments.spread:
            send, named = self.make(Send, node), named | dict(zip(("node", "arg"), arguments.given, strict=False))
            send.node = unite(send.node, named.get("node", anything()))
            send.argument = unite(send.argument, named.get("arg", anything()))
            self.look_at(arguments.united())
            return {send: True}
        return None

    def _container_method(self, receiver: Options, name: str, arguments: Arguments, node: ast.Call) -> Options | None:
        owner, given = only(receiver), arguments.given
        if isinstance(owner, Slot) and name in ("clear", "pop", "remove"):  # it no longer has what it came with
            self.reading.state.entries.setdefault(owner.key, Entry(self.site(node), is_sure=False)).keeps = False
        if isinstance(owner, Record) and name == "get" and given:
            self.give_away(unite(*given[1:]))
            return unite(self.item(receiver, given[0], must_exist=False), anything())
        if isinstance(owner, Record) and name in ("keys", "values", "items"):
            self.look_at(receiver)
            return anything()
        if isinstance(owner, Record) and name == "update":
            return self._record(owner, arguments, node) and anything()
        if isinstance(owner, Record) and name in _COPIES and not given and arguments.named.keys() <= {"update", "deep"}:
            sources = [receiver, *([arguments.named["update"]] if "update" in arguments.named else [])]
            return self._record(self.make(Record, node), Arguments(sources, spread=arguments.spread), node)
        if isinstance(owner, Items) and name == "append" and len(given) == 1:
            self.look_at(given[0])
            self.add(owner, (node, self.frame.calls), Element(given[0]))
            return anything()
        if isinstance(owner, Items) and name == "extend" and len(given) == 1:
            self.add_all(owner, node, given[0])
            return anything()
        return None

    def _record(self, record: Record, arguments: Arguments, node: ast.Call) -> Options:
        """Fill it as `dict(...)` does."""
        for other in (*arguments.given, *arguments.spread):
            self.put_all(record, other)
        for keyword in node.keywords:
            if keyword.arg in arguments.named:
                self.put(record, keyword.arg, arguments.named[keyword.arg], keyword)
        return {record: True}

    def _model(self, cls: type, arguments: Arguments, node: ast.Call) -> Options:
        record, fields = self.make(Record, node), annotated_names(cls)
        if arguments.given or arguments.spread or not arguments.named.keys() <= set(fields):
            self.give_away({record: True, **arguments.united()})
        self._record(record, arguments, node)
        for name in fields:  # defaults are written too; and a model may have fields that are not meant for the state
            record.entries.setdefault(name, Entry(self.site(node), is_sure=False)).is_sure = False
        return {record: True}


def is_typed_dict(cls: object) -> bool:
    # `typing.is_typeddict` does not know those of typing_extensions.
    return isinstance(cls, type) and issubclass(cls, dict) and hasattr(cls, "__total__")
