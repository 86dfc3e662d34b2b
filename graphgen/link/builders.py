"""The source's builders beside the trace's: which are rewritten, which stay on the stand-in, and which never ran."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from graphgen.diagnostics import Diagnostic, Site, shown
from graphgen.link.factories import shaped_by_arguments
from graphgen.link.module import Module
from graphgen.link.plain import BUILDER_METHODS, WrittenBuilder, assigned_by, method_of, written_builders
from graphgen.link.scopes import ModuleIndex, call_lines
from graphgen.trace import Trace, TracedBuilder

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
_REACH_IT = "run a script that reaches it with --exercise SCRIPT, or compile it at load with --jit."


@dataclass(frozen=True)
class Stayed:
    """A builder that is left as written, and runs on the stand-in."""

    site: Site
    reason: str


@dataclass(frozen=True)
class Builders:
    plain: dict[Site, tuple[Module, WrittenBuilder]]  # by the site that the trace has
    stayed: tuple[Stayed, ...]
    unreached: tuple[Diagnostic, ...]


def sort_builders(modules: Sequence[Module], trace: Trace) -> Builders:
    traced: defaultdict[Site, list[TracedBuilder]] = defaultdict(list)
    for builder in sorted(trace.builders, key=lambda each: (each.site, each.maker, each.calls)):
        traced[builder.site].append(builder)
    shapes = Counter(graph.site for graph in trace.graphs)

    written: defaultdict[Site, list[tuple[Module, WrittenBuilder]]] = defaultdict(list)
    unreached = []
    factories: set[str] = set()
    for module in modules:
        made = []
        for found in written_builders(module.index):
            sites = [site for line in call_lines(found.constructor) if (site := module.site(line)) in traced]
            for site in sites:
                written[site].append((module, found))
            if sites:
                made.append(found.constructor)
            else:
                unreached.append(_unreached_builder(module, found.constructor))
        unreached += [*_unreached_makers(module, trace), *_unreached_calls(module, trace, made)]
        factories.update(shaped_by_arguments(module.index, made))
    unreached += _unreached_variants(modules, trace, factories)

    plain, stayed = {}, []
    for site, builders in traced.items():
        if reason := _why_it_stays([found for _, found in written[site]], builders, shapes[site]):
            stayed.append(Stayed(site, reason))
        else:
            plain[site] = written[site][0]
    return Builders(plain, tuple(stayed), tuple(sorted(unreached, key=lambda each: each.site or ())))


def _why_it_stays(written: list[WrittenBuilder], traced: list[TracedBuilder], shapes: int) -> str:
    if maker := traced[-1].maker:
        return f"it is made by {maker}"
    if not written:
        return "its class is not imported straight from langgraph or graphgen, or its file is not in the output"
    if len(written) > 1:
        return "another builder is made on the same line"
    if written[0].obstacle:
        return written[0].obstacle
    expected = tuple(map(method_of, written[0].calls))
    for builder in traced:
        if builder.calls[: len(expected)] != expected and len(builder.calls) <= len(expected):
            return "not all of its calls ran"
        if builder.calls != expected:
            return "other code adds to it, such as a helper that it is passed to"
        if not builder.is_valid:
            return "it was not a valid graph"
    return f"it was built in {shapes} shapes" if shapes > 1 else ""


def _unreached_builder(module: Module, call: ast.Call) -> Diagnostic:
    message = "this StateGraph(...) did not run in the trace, so compiling its graph at run time raises ShapeError"
    return Diagnostic(message, module.site(call.lineno), _how_to_reach(module, call), "warning")


def _how_to_reach(module: Module, call: ast.Call) -> str:
    file = shown(module.path)
    match [*module.index.ancestors(call)][-2]:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
            return f"The trace does not run `__main__`. Build it on import, or add --exercise {file}."
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            return f"Add the target {file}:{name} or a module that calls it, {_REACH_IT}"
    return f"Add a target that builds it, {_REACH_IT}"


def _unreached_makers(module: Module, trace: Trace) -> Iterator[Diagnostic]:
    """Calls of a library that builds graphs, or of a subclass of `StateGraph`."""
    for call in module.index.nodes(ast.Call):
        origins = sorted(filter(None, module.index.origins(call.func)))
        imported = [(origin.partition(".")[0], origin.rpartition(".")[2]) for origin in origins]
        names = [each[1] for each in imported if each in _KNOWN_MAKERS or each in trace.makers]
        if isinstance(call.func, ast.Name) and call.func.id in trace.subclasses:
            names.append(call.func.id)
        if names and names[0] != "StateGraph" and not _ran(module, call, trace):
            message = f"this {names[0]}(...) built no graph in the trace, so one that it builds later raises ShapeError"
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
            message = (
                f"this {name}(...) did not run in the trace; if its arguments give a new shape, that is a ShapeError"
            )
            remedy = f"Build each variant in a module that you give as a target, {_REACH_IT}"
            yield Diagnostic(message, module.site(call.lineno), remedy, "warning")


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


def _unreached_calls(module: Module, trace: Trace, made: list[ast.Call]) -> Iterator[Diagnostic]:
    """Calls in a branch that the trace did not take, on a variable that it saw to be a builder."""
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
    on_builders = [call for holder, call in missed if holder and holder in builders]
    for call in {index.parent[index.statement(call)]: call for call in reversed(on_builders)}.values():
        message = f"this {method_of(call)}(...) did not run in the trace; if it runs later, that is a ShapeError"
        remedy = f"Build that variant too in a module that you give as a target, {_REACH_IT}"
        yield Diagnostic(message, module.site(call_lines(call)[-1]), remedy, "warning")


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
