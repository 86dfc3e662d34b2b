"""The whole job: discover, trace, link and emit."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from graphgen import checks, limits, versions
from graphgen.diagnostics import Diagnostic, Site, refusal, stage
from graphgen.emit import output as destination
from graphgen.emit import refusals
from graphgen.emit.layout import Layout, lay_out
from graphgen.emit.left_out import files_left_out, files_named
from graphgen.emit.program import Program, emit_file, emit_folder, names_api
from graphgen.emit.requirements import Requirements, find_requirements
from graphgen.emit.selection import Selection
from graphgen.emit.sources import Sources, gather, gather_one
from graphgen.emit.wiring import Setup
from graphgen.link.builders import Builders, Stayed, sort_builders
from graphgen.link.deep import with_deep_stack
from graphgen.link.imports import Import
from graphgen.link.module import Module
from graphgen.link.support import support_warnings
from graphgen.plan import Plan
from graphgen.project import Project, discover
from graphgen.project.model import StrPath, absolute
from graphgen.trace import Trace, trace
from graphgen_runtime import aliases

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Build:
    """A compiled program."""

    output: Path
    files: Mapping[str, bytes]  # by their place in the output folder, or the one file by its name
    executable: frozenset[str]
    wiring_file: str  # of several, the first that has a graph
    plans: tuple[Plan, ...]
    stayed: tuple[Stayed, ...]  # the builders that run on the stand-in
    late: tuple[Diagnostic, ...]  # those that the trace did not reach, which are wired when the program builds them
    warnings: tuple[Diagnostic, ...]
    requirements: Requirements
    setup: Setup
    project: Project
    trace: Trace
    sources: frozenset[Path]  # the files that it was made from
    layout: Layout  # where each of those went
    wirings: tuple[str, ...]  # every file that holds one
    included: frozenset[Path]  # the sources that it holds because they were opened, or named by --include
    mentioned: frozenset[Path]  # the files that its code names, in an import or by a path
    leaves_files_out: bool  # a warning names a file that it may read, and that was not copied
    removed: tuple[str, ...] = ()  # stale files of an earlier compile
    diff: str = ""  # with `check`: how the output on disk differs; empty if it is current


def compile_program(
    targets: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    include: str | Iterable[str] = (),
    exercise: StrPath | Iterable[StrPath] = (),
    env_file: StrPath | None = None,
    jit: bool = False,
    strict: bool = False,
    timeout: float = limits.TRACE_SECONDS,
    check: bool = False,
) -> Build:
    """Do what `graphgen compile TARGETS -o OUTPUT` does. The keywords are its flags.

    It prints nothing, and raises CompileError, having written nothing, if the program is refused.
    """
    project = discover(_several(targets), env_file, served=not destination.is_single_file(absolute(output)))
    if not os.fspath(output):
        raise refusal("the output path is empty", remedy="Give a folder, or a file whose name ends in .py.")
    destination.check_apart(absolute(output), [target.file for target in project.targets])
    build = build_in_memory(
        project, output, include=include, exercise=exercise, jit=jit, strict=strict, timeout=timeout
    )
    if check:
        return replace(build, diff=destination.differences(build.output, build.files))
    written = destination.write(build.output, build.files, build.executable, build.sources)
    return replace(build, removed=written.removed, warnings=(*build.warnings, *written.warnings))


def build_in_memory(
    project: Project,
    output: StrPath,
    *,
    include: str | Iterable[str] = (),
    exercise: StrPath | Iterable[StrPath] = (),
    jit: bool = False,
    strict: bool = False,
    timeout: float = limits.TRACE_SECONDS,
) -> Build:
    """Compile, and write nothing. `output` says whether the result is one file or a folder."""
    if jit and strict:
        raise refusal("--jit keeps every builder on the stand-in, which --strict refuses", remedy="Drop one of them.")
    path, scripts = absolute(output), _several(exercise)
    if destination.is_single_file(path) and _several(include):
        raise refusal("--include adds files, and the output is one file", remedy="Give a folder as the output.")

    def read(run_to: Iterable[Site] = ()) -> _Reading:
        traced = trace(project, exercise=scripts, analyses=[checks.ANALYSIS], timeout=timeout, run_to=run_to)
        work = partial(_read, project, traced, path, _several(include), jit=jit, strict=strict)
        return _staged("Reading the program's files", work)

    reading = read()
    if strict and (following := _builders_that_follow(reading)):
        reading = read(following)
    return _staged("Generating code", lambda: _build(project, reading, path))


@dataclass(frozen=True)
class _Reading:
    """The program's files beside its trace."""

    traced: Trace
    selection: Selection
    sources: Sources
    builders: Builders
    requirements: Requirements
    setup: Setup
    late: tuple[Diagnostic, ...]
    unsupported: tuple[Diagnostic, ...]


def _staged(doing: str, work: Callable[[], _Result]) -> _Result:
    try:
        with stage(doing):
            return with_deep_stack(work)
    except OSError as error:
        raise refusal(f"cannot read this: {error.strerror}", error.filename and Path(error.filename)) from None


def _read(project: Project, traced: Trace, output: Path, include: list[str], *, jit: bool, strict: bool) -> _Reading:
    selection = Selection(project, traced, output)
    is_single = destination.is_single_file(output)
    sources = gather_one(project) if is_single else gather(project, traced, selection, include)
    if traced.stops and not is_single and (named := files_named(project, sources, selection)):
        traced = replace(traced, files_read={**named, **traced.files_read})  # the trace ended before it could see
        sources = gather(project, traced, selection, include)
    in_use = [module for module in sources.modules.values() if not _is_unused_test(module, traced)]
    imports = [each for module in in_use for each in module.imports]
    requirements = find_requirements(in_use, sources.own_tops, traced, project)
    versions.check({each.name: each.version for each in requirements.distributions} | traced.versions)
    setup = replace(_setup(in_use, imports, traced, requirements), jit=jit, strict=strict)
    if setup.real_storage:
        versions.check_storage(in_use)
    builders = sort_builders(in_use, traced, strict=strict)
    if jit:
        builders = replace(builders, plain={}, stayed=())
    elif traced.stops and not strict:
        builders = _loosened(builders)
    unsupported = [each for module in in_use for each in support_warnings(module, real_storage=setup.real_storage)]
    unsupported += versions.missing_features(in_use)
    late = sorted([*traced.unfinished, *builders.unreached], key=lambda each: each.site or ())
    return _Reading(traced, selection, sources, builders, requirements, setup, tuple(late), tuple(unsupported))


def _loosened(builders: Builders) -> Builders:
    """After the trace's end a builder's line may run again with other values, and only the stand-in takes those."""
    again = {site for site, (module, written) in builders.plain.items() if _may_repeat(module, written.constructor)}
    stayed = (Stayed(site, "it may run again, with other values, after the trace's end") for site in sorted(again))
    plain = {site: each for site, each in builders.plain.items() if site not in again}
    return replace(builders, plain=plain, stayed=(*builders.stayed, *stayed))


def _may_repeat(module: Module, call: ast.Call) -> bool:
    return any(
        isinstance(each, ast.For | ast.AsyncFor | ast.While)
        or hasattr(each, "generators")
        or (isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) and ast.unparse(each.args))
        for each in module.index.ancestors(call)
    )


def _builders_that_follow(reading: _Reading) -> list[Site]:
    """The lines that --strict runs on to: none, if the program would be refused all the same."""
    if not reading.traced.stops or reading.unsupported:
        return []
    sites = [each.site for each in reading.builders.unreached if each.site]
    for site in sites:
        for statement in reading.sources.modules[Path(site.file)].index.tree.body:
            match statement:
                case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()]), body=[*_, last]):
                    if statement.lineno <= site.line <= (last.end_lineno or 0):
                        return []
    return sites


def _build(project: Project, reading: _Reading, output: Path) -> Build:
    traced, selection, sources, builders = reading.traced, reading.selection, reading.sources, reading.builders
    requirements, setup, late = reading.requirements, reading.setup, reading.late
    # An entrypoint needs no wiring. A library that the trace never got to may build a graph by any name.
    has_entrypoints = any(each.is_functional_api for module in sources.modules.values() for each in module.imports)
    may_build = has_entrypoints or late or setup.jit or (traced.stops and setup.alias and not setup.strict)
    if not (traced.graphs or may_build):
        raise refusals.no_graph(project, [*traced.stops, *reading.unsupported])
    if setup.strict and (late or reading.unsupported or builders.stayed):
        raise refusals.too_loose(builders.stayed, [*late, *reading.unsupported], traced.ran_on)

    program = Program(project, traced.graphs, sources, builders, setup, requirements.langgraph_users)
    warnings = [*project.notes, *sources.warnings, *traced.not_imported, *traced.ran_on, *reading.unsupported]
    if late or not traced.graphs:  # otherwise the trace has lost nothing by ending early
        warnings += traced.stops
    if destination.is_single_file(output):
        emitted, layout = emit_file(program, output.name), Layout({output.name: project.targets[0].file})
        warnings += refusals.single_file_warnings(project, traced, output, selection)
    else:
        layout = lay_out(project, traced, sources)
        emitted = emit_folder(program, layout)
    origins = layout.files
    warnings += refusals.own_metadata_warnings(project, sources)
    left_out = list(files_left_out(project, traced, sources, selection, set(origins.values())))
    refusals.check_for_secrets("".join(wiring.code for wiring in emitted.wirings.values()), project, sources)
    return Build(
        output=output,
        files=emitted.files,
        executable=frozenset(name for name, file in origins.items() if file.stat().st_mode & 0o100),
        wiring_file=emitted.wiring_file,
        plans=tuple(plan for wiring in emitted.wirings.values() for plan in wiring.plans),
        stayed=builders.stayed,
        late=late,
        warnings=(*warnings, *left_out, *checks.findings(traced), *versions.other_langgraph()),
        requirements=requirements,
        setup=setup,
        project=project,
        trace=traced,
        sources=frozenset(file.resolve() for file in origins.values()),
        layout=layout,
        wirings=tuple(emitted.wirings),
        included=frozenset(sources.loose),
        mentioned=frozenset((*files_named(project, sources, selection), *sources.imported())),
        leaves_files_out=bool(left_out),
    )


def _setup(modules: list[Module], imports: list[Import], traced: Trace, needs: Requirements) -> Setup:
    """Imports in function bodies count, though the trace did not run them."""
    running = [each for each in imports if not each.is_for_typing]
    foreign = {each.foreign_path.partition(".")[0] for each in running if each.foreign_path}
    real_storage = traced.real_storage or not foreign.isdisjoint(aliases.STORAGE)
    by_string = any(each.is_dynamic and each.top == "langgraph" for each in running) or any(map(names_api, modules))
    alias = traced.needs_alias or real_storage or bool(foreign) or by_string or needs.uses_langgraph
    return Setup(alias, real_storage)


def _is_unused_test(module: Module, traced: Trace) -> bool:
    """Tests inside a package are copied with it, but what they import and build is not the program's concern."""
    name = module.path.name
    is_test = name.startswith("test_") or name.endswith("_test.py") or name == "conftest.py"
    return is_test and module.path not in traced.modules.values()


def _several(given: StrPath | Iterable[StrPath]) -> list[str]:
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]
