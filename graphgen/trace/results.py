"""What passes between the compiler and its child process. None of it is a live object of the program."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphgen.diagnostics import Diagnostic, Site
from graphgen.project import Project
from graphgen_runtime.engine.core.shape import Shape

RESULT_FILE = "result"
STACK_FILE = "stack"


@dataclass(frozen=True)
class Request:
    project: Project
    exercise: tuple[Path, ...]
    analyses: tuple[str, ...]
    timeout: float
    run_to: frozenset[Site] = frozenset()  # nothing stops the program until it has reached these lines
    real_storage: bool = False


@dataclass(frozen=True)
class TracedGraph:
    """One shape that was built at one place."""

    name: str  # the global that holds it, or else the function that builds it; not unique
    shape: Shape
    site: Site  # `StateGraph(...)`, or the first-party call that led to it
    targets: tuple[str, ...] = ()  # the langgraph.json ids, or else the targets, that name it
    package: str = ""  # the last name of the package that builds it
    names: tuple[tuple[str, str], ...] = ()  # what the program calls each router, reducer and handler
    gotos: tuple[tuple[str, tuple[str | None, ...]], ...] = ()  # as in LiveGraph


@dataclass(frozen=True)
class TracedBuilder:
    """How builders were used. Those that were used alike are one."""

    site: Site
    maker: str  # the library or the subclass that made it; empty if the program called `StateGraph` itself
    calls: tuple[str, ...]  # the methods that added to it
    is_valid: bool  # it has a graph in the trace, and nothing was added after that


@dataclass(frozen=True)
class Trace:
    graphs: tuple[TracedGraph, ...]  # in an order that does not depend on the run
    builders: frozenset[TracedBuilder]
    reached: frozenset[Site]  # first-party lines that made a builder call, or led to a builder's being made
    modules: Mapping[str, Path]  # the first-party modules that were loaded
    libraries: frozenset[str]  # the top-level names of the other modules that were
    import_order: tuple[str, ...]  # every module that was loaded
    imports: frozenset[tuple[str, str]]  # (importer, imported), by their top-level names
    makers: frozenset[tuple[str, str]]  # (library, name) of the functions and classes that may build a graph
    subclasses: frozenset[str]  # the names of the classes that derive from `StateGraph`
    class_patches: frozenset[str]  # the attributes of `StateGraph` that the program or a library has set
    versions: dict[str, str]  # of the libraries with a supported range that were loaded
    scripts: tuple[Path, ...]  # those of --exercise
    files_read: Mapping[Path, bool]  # first-party files; true if one was opened only by a relative path
    files_written: Mapping[Path, bool]
    folders_made: frozenset[Path]  # or that the program would make if they were missing
    env_files: frozenset[Path]  # read by python-dotenv
    needs_alias: bool  # something other than a first-party import statement asked for `langgraph`
    real_storage: bool  # a saver, store or cache of another distribution was imported
    files_apart: frozenset[Path]  # read by the program, but in a hidden folder or outside the project
    unfinished: tuple[Diagnostic, ...]  # builders that were not valid graphs when the trace ended
    stops: tuple[Diagnostic, ...]  # where a target's trace ended before its code did
    ran_on: tuple[Diagnostic, ...]  # where it would have, but for `Request.run_to`
    not_imported: tuple[Diagnostic, ...]  # modules that only a server imports, and whose import failed
    analyses: Mapping[str, Any]  # what each analysis returned, as JSON values

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        """Why the trace may lack a graph."""
        return (*self.stops, *self.unfinished)


@dataclass(frozen=True)
class Refused:
    diagnostics: tuple[Diagnostic, ...]
    had_mixed_storage: bool = False  # worth another try, with the real base classes from the start
    wants_output: bool = False  # what the program printed last may say why
