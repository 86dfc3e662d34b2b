"""Warnings of code that did not run in the trace, and that may build a shape which is not compiled."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence, Set

from graphgen.diagnostics import Diagnostic, shown
from graphgen.link.factories import shaped_by_arguments
from graphgen.link.module import Module
from graphgen.link.plain import BUILDER_METHODS
from graphgen.link.scopes import ModuleIndex, assigned_by, call_lines, method_of
from graphgen.trace import Trace

# The trace finds a library's graph makers itself, but not where only a function's body imports that library.
_KNOWN_MAKERS = frozenset(
    {
        ("langgraph", "create_react_agent"),
        ("langgraph", "MessageGraph"),
        ("langchain", "create_agent"),
        ("deepagents", "create_deep_agent"),
        ("langgraph_supervisor", "create_supervisor"),
        ("langgraph_swarm", "create_swarm"),
        ("langgraph_bigtool", "create_agent"),
        ("langmem", "create_memory_manager"),
        ("langmem", "create_memory_store_manager"),
        ("trustcall", "create_extractor"),
    }
)
_EXERCISE = "or run a script that reaches it with --exercise SCRIPT."
_BUILD_VARIANT = f"To compile that graph ahead, build it in a module that you give as a target, {_EXERCISE}"


def unreached_code(
    modules: Sequence[Module], trace: Trace, made: Mapping[Module, list[ast.Call]], additions: Set[ast.AST]
) -> list[Diagnostic]:
    """`made` holds the `StateGraph(...)` calls that did run, and `additions` methods known to be a builder's."""
    warnings, factories = [], set[str]()
    for module in modules:
        warnings += [*_unreached_makers(module, trace), *_unreached_calls(module, trace, made[module], additions)]
        factories.update(shaped_by_arguments(module.index, made[module]))
    return [*warnings, *_unreached_variants(modules, trace, factories)]


def edited_edges(module: Module, edges: ast.Attribute) -> Diagnostic:
    message = f"this changes the {edges.attr} of a compiled builder; if they then differ, its graph is wired late"
    return Diagnostic(message, module.site(edges.lineno), _BUILD_VARIANT, "warning")


def unreached_builder(module: Module, call: ast.Call) -> Diagnostic:
    message = "this StateGraph(...) did not run in the trace, so its graph is wired late, when the program builds it"
    return Diagnostic(message, module.site(call.lineno), _how_to_reach(module, call), "warning")


def _how_to_reach(module: Module, call: ast.Call) -> str:
    file = shown(module.path)
    match [*module.index.ancestors(call)][-2]:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
            return (
                f"The trace does not run `__main__`. To compile it ahead, build it on import, or add --exercise {file}."
            )
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            return f"Add the target {file}:{name} or a module that calls it, to compile it ahead, {_EXERCISE}"
    return f"Add a target that builds it, to compile it ahead, {_EXERCISE}"


def _unreached_makers(module: Module, trace: Trace) -> Iterator[Diagnostic]:
    """Calls of a library that builds graphs, or of a subclass of `StateGraph`."""
    for call in module.index.nodes(ast.Call):
        origins = sorted(filter(None, module.index.origins(call.func)))
        imported = [(origin.partition(".")[0], origin.rpartition(".")[2]) for origin in origins]
        names = [each[1] for each in imported if each in _KNOWN_MAKERS or each in trace.makers]
        if isinstance(call.func, ast.Name) and call.func.id in trace.subclasses:
            names.append(call.func.id)
        if names and names[0] != "StateGraph" and not _ran(module, call, trace):
            message = (
                f"this {names[0]}(...) built no graph in the trace, so one that it builds at run time is wired late"
            )
            yield Diagnostic(message, module.site(call.lineno), _how_to_reach(module, call), "warning")


def _unreached_variants(modules: Sequence[Module], trace: Trace, factories: set[str]) -> Iterator[Diagnostic]:
    """Calls of the program's own functions with arguments that the trace did not see them build from."""
    calls = [
        (module, call, name)
        for module in modules
        for call in module.index.nodes(ast.Call)
        if (name := _own_name(module, call, trace)) in factories
    ]
    seen = {_literal_call(call, name) for module, call, name in calls if _ran(module, call, trace)} - {None}
    for module, call, name in calls:
        if not _ran(module, call, trace) and _literal_call(call, name) not in seen:
            message = f"this {name}(...) did not run in the trace; a new shape from its arguments is wired late"
            yield Diagnostic(message, module.site(call.lineno), _BUILD_VARIANT, "warning")


def _own_name(module: Module, call: ast.Call, trace: Trace) -> str:
    """The name under which the program defines what is called. Empty for a library's callable or a method."""
    for origin in sorted(filter(None, module.index.origins(call.func))):
        home, _, name = origin.rpartition(".")
        return name if origin.startswith(".") or home in trace.modules else ""
    return call.func.id if isinstance(call.func, ast.Name) else ""


def _literal_call(call: ast.Call, name: str) -> tuple[str, ...] | None:
    arguments = [*call.args, *call.keywords]
    is_literal = not any(isinstance(node, ast.Name) for argument in arguments for node in ast.walk(argument))
    return (name, *map(ast.dump, arguments)) if is_literal else None


def _unreached_calls(
    module: Module, trace: Trace, made: list[ast.Call], additions: Set[ast.AST]
) -> Iterator[Diagnostic]:
    """Calls in a branch that the trace did not take, on what is known to be a builder."""
    index = module.index
    statements = [index.statement(constructor) for constructor in made]
    builders = {_holder(index, target) for statement in statements for target in assigned_by(statement)}
    missed = []
    for call in index.nodes(ast.Call):
        if isinstance(call.func, ast.Attribute) and call.func.attr in BUILDER_METHODS:
            if _ran(module, call, trace):
                builders.add(_holder(index, call.func.value))
            else:
                missed.append((_holder(index, call.func.value), call))
    on_builders = [call for holder, call in missed if (holder and holder in builders) or call.func in additions]
    for call in {index.parent[index.statement(call)]: call for call in reversed(on_builders)}.values():
        message = f"this {method_of(call)}(...) did not run in the trace; a graph that it adds to is wired late"
        yield Diagnostic(message, module.site(call_lines(call)[-1]), _BUILD_VARIANT, "warning")


def _holder(index: ModuleIndex, node: ast.expr) -> object:
    """The variable, or the class and its attribute, that an expression names."""
    match node:
        case ast.Name():
            return index.variable(node)
        case ast.Attribute(value=ast.Name(id="self"), attr=field):
            return next((each for each in index.ancestors(node) if isinstance(each, ast.ClassDef)), None), field
    return None


def _ran(module: Module, call: ast.Call, trace: Trace) -> bool:
    return any(module.site(line) in trace.reached for line in call_lines(call))
