"""The whole job: discover, trace, link and emit."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from graphgen import checks, limits
from graphgen.diagnostics import Diagnostic, refusal
from graphgen.emit import output as destination
from graphgen.emit import refusals
from graphgen.emit.layout import lay_out, missing_data
from graphgen.emit.program import Program, emit_file, emit_folder, names_api
from graphgen.emit.requirements import Requirements, find_requirements
from graphgen.emit.selection import Selection
from graphgen.emit.sources import gather, gather_one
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


@dataclass(frozen=True)
class Build:
    """A compiled program."""

    output: Path
    files: Mapping[str, bytes]  # by their place in the output folder, or the one file by its name
    executable: frozenset[str]
    wiring_file: str  # of several, the first that has a graph
    plans: tuple[Plan, ...]
    stayed: tuple[Stayed, ...]  # the builders that run on the stand-in
    warnings: tuple[Diagnostic, ...]
    requirements: Requirements
    setup: Setup
    project: Project
    trace: Trace
    sources: frozenset[Path]  # the files that it was made from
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
    project = discover(_several(targets), env_file)
    if not os.fspath(output):
        raise refusal("the output path is empty", remedy="Give a folder, or a file whose name ends in .py.")
    destination.check_apart(absolute(output), [target.file for target in project.targets])
    build = build_in_memory(
        project, output, include=include, exercise=exercise, jit=jit, strict=strict, timeout=timeout
    )
    if check:
        return replace(build, diff=destination.differences(build.output, build.files))
    return replace(build, removed=destination.write(build.output, build.files, build.executable, build.sources))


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
    traced = trace(project, exercise=_several(exercise), analyses=[checks.ANALYSIS], timeout=timeout)
    try:
        return with_deep_stack(lambda: _build(project, traced, absolute(output), _several(include), jit, strict))
    except OSError as error:
        raise refusal(f"cannot read this: {error.strerror}", error.filename and Path(error.filename)) from None


def _build(project: Project, traced: Trace, output: Path, include: list[str], jit: bool, strict: bool) -> Build:
    is_single = destination.is_single_file(output)
    selection = Selection(project, traced, output)
    if is_single and include:
        raise refusal("--include adds files, and the output is one file", remedy="Give a folder as the output.")
    sources = gather_one(project) if is_single else gather(project, traced, selection, include)
    in_use = [module for module in sources.modules.values() if not _is_unused_test(module, traced)]
    imports = [each for module in in_use for each in module.imports]
    requirements = find_requirements(in_use, sources.own_tops, traced, project.dependencies, jit=jit)
    setup = _setup(in_use, imports, traced, requirements, jit)

    builders = sort_builders(in_use, traced)
    if jit:  # any builder may take a new shape
        builders = Builders({}, (), ())
    unsupported = [each for module in in_use for each in support_warnings(module, real_storage=setup.real_storage)]
    gaps = [*traced.warnings, *builders.unreached, *unsupported]
    if not traced.graphs and not jit:
        raise refusals.no_graph(project, gaps)
    if strict and (gaps or builders.stayed):
        raise refusals.too_loose(builders.stayed, gaps)

    program = Program(project, traced.graphs, sources, builders, setup, requirements.langgraph_users)
    warnings = [*project.notes, *sources.warnings, *gaps]
    if is_single:
        emitted, origins = emit_file(program, output.name), {output.name: project.targets[0].file}
        warnings += refusals.single_file_warnings(project, traced, output, selection)
    else:
        layout = lay_out(project, traced, sources)
        emitted, origins = emit_folder(program, layout), layout.files
        warnings += [*selection.warnings(origins.values()), *missing_data(project, sources, layout, selection)]
    refusals.check_for_secrets("".join(wiring.code for wiring in emitted.wirings.values()), project, sources)
    return Build(
        output=output,
        files=emitted.files,
        executable=frozenset(name for name, file in origins.items() if file.stat().st_mode & 0o100),
        wiring_file=emitted.wiring_file,
        plans=tuple(plan for wiring in emitted.wirings.values() for plan in wiring.plans),
        stayed=builders.stayed,
        warnings=(*warnings, *checks.findings(traced)),
        requirements=requirements,
        setup=setup,
        project=project,
        trace=traced,
        sources=frozenset(file.resolve() for file in origins.values()),
    )


def _setup(modules: list[Module], imports: list[Import], traced: Trace, needs: Requirements, jit: bool) -> Setup:
    """Imports in function bodies count, though the trace did not run them."""
    running = [each for each in imports if not each.is_for_typing]
    foreign = {each.foreign_path.partition(".")[0] for each in running if each.foreign_path}
    real_storage = traced.real_storage or not foreign.isdisjoint(aliases.STORAGE)
    by_string = any(each.is_dynamic and each.top == "langgraph" for each in running) or any(map(names_api, modules))
    alias = traced.needs_alias or real_storage or bool(foreign) or by_string or needs.uses_langgraph
    return Setup(alias, real_storage, jit)


def _is_unused_test(module: Module, traced: Trace) -> bool:
    """Tests inside a package are copied with it, but what they import and build is not the program's concern."""
    name = module.path.name
    is_test = name.startswith("test_") or name.endswith("_test.py") or name == "conftest.py"
    return is_test and module.path not in traced.modules.values()


def _several(given: StrPath | Iterable[StrPath]) -> list[str]:
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]
