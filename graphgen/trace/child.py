"""The child process of a trace. It answers through a file, since the program may print anything."""

from __future__ import annotations

import faulthandler
import json
import os
import pickle
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from graphgen.diagnostics import Diagnostic, Site, refusal
from graphgen.project import Target
from graphgen.trace import targets
from graphgen.trace.failures import UNDER_MAIN, explain
from graphgen.trace.live import LiveGraph, LiveProgram, builder_of, name_graphs
from graphgen.trace.makers import library_makers, subclass_names
from graphgen.trace.recorder import Recorder
from graphgen.trace.results import RESULT_FILE, STACK_FILE, Refused, Request, Trace
from graphgen.trace.watch import Watcher
from graphgen_runtime import aliases

_exit = os._exit


def main() -> NoReturn:
    request_file = Path(sys.argv[1])
    _Child(pickle.loads(request_file.read_bytes()), request_file.parent).run()


class _Child:
    def __init__(self, request: Request, folder: Path) -> None:
        self.request = request
        self.folder = folder
        self.pid = os.getpid()
        self.recorder = Recorder(request.project, request.exercise, lambda why: self.finish(Refused((why,))))
        self.watcher = Watcher(request.project, self.recorder.own_file)
        self.place = Site(str(request.project.targets[0].file))  # for a failure with no first-party frame

    def run(self) -> NoReturn:
        # Before the project's folders come first on the path, where its modules could shadow these.
        import_module("graphgen.lower"), import_module("graphgen.render")
        analyses = {name: _function(name) for name in self.request.analyses}
        self._prepare()
        try:
            values = [(target, self._load(target)) for target in self.request.project.targets]
            for script in self.request.exercise:
                self.place = Site(str(script))
                targets.run_script(script)
            warnings = self.recorder.keep_uncompiled()
        except BaseException as error:
            diagnostics = explain(error, self.recorder.own_file, self.place)
            self.finish(Refused(diagnostics, aliases.FINDER.mixed_storage, isinstance(error, SystemExit)))
        faulthandler.cancel_dump_traceback_later()
        self.watcher.is_on = False
        self.finish(self._trace(values, warnings, analyses))

    def finish(self, result: Trace | Refused) -> NoReturn:
        """Answer, and end without waiting for the program's threads or running its exit handlers."""
        if os.getpid() == self.pid:  # not in a fork that the program made
            (self.folder / "partial").write_bytes(pickle.dumps(result))
            (self.folder / "partial").replace(self.folder / RESULT_FILE)
        _exit(0)

    def _prepare(self) -> None:
        self.stack_file = (self.folder / STACK_FILE).open("w")
        faulthandler.enable(self.stack_file)
        # Its timer needs no GIL, so it also stops a program that is stuck in C code.
        faulthandler.dump_traceback_later(self.request.timeout, file=self.stack_file, exit=True)
        os._exit = self._exit_at_once
        aliases.install(real_storage=self.request.real_storage)
        self.recorder.install()
        self.watcher.install()
        sys.path[:0] = map(str, self.request.project.roots)

    def _exit_at_once(self, status: int) -> NoReturn:
        if os.getpid() != self.pid:
            _exit(status)
        message = f"the program called os._exit({status}) while it was traced"
        self.finish(Refused((Diagnostic(message, self.recorder.locate(), UNDER_MAIN),), wants_output=True))

    def _load(self, target: Target) -> Any:
        self.place = Site(str(target.file))
        before = len(self.recorder.histories)
        value = targets.load(target)
        builder = builder_of(value)
        if builder is not None and builder is value:
            self.recorder.validate(builder, ())
            self.recorder.keep(builder)
        # An object that wraps or holds a graph will do, as long as there is one.
        has_built = len(self.recorder.histories) > before and type(value).__module__ != "builtins"
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple | list) else [value]
        if target.attribute and not any(map(targets.is_runnable, parts)) and not has_built:
            message = f"{target} gives a {type(value).__name__}, not a graph, a builder or a factory of one"
            raise refusal(message, target.file, "Name the graph, or leave the name out to compile all that is built.")
        return value

    def _trace(self, values: list[tuple[Target, Any]], warnings: list[Diagnostic], analyses: dict[str, Any]) -> Trace:
        recorder, watcher, scripts = self.recorder, self.watcher, self.request.exercise
        modules, libraries = watcher.modules()
        graphs = list(recorder.graphs.values())
        name_graphs(graphs, modules, recorder.graph_of)
        for target, value in values:
            if graph := recorder.graph_of(builder_of(value)):
                graph.targets.append(target.graph_id or str(target))
        graphs.sort(key=_stable_order)
        program = LiveProgram(self.request.project, tuple(graphs), modules, tuple(values))
        found = {name: json.loads(json.dumps(analyse(program))) for name, analyse in analyses.items()}
        packages = {
            str(file): file.parent.name for name, file in modules.items() if file.parent.name in name.split(".")
        }
        return Trace(
            graphs=tuple(graph.frozen(packages.get(graph.site.file, "")) for graph in graphs),
            builders=recorder.builders(),
            reached=frozenset(recorder.reached),
            modules=modules,
            libraries=libraries,
            imports=frozenset(watcher.imports),
            makers=library_makers(libraries) if watcher.needs_alias else frozenset(),
            subclasses=frozenset(subclass_names()),
            scripts=scripts,
            files_read={path: is_relative for path, is_relative in watcher.files_read().items() if path not in scripts},
            files_written={path: watcher.written[str(path)] for path in watcher.own(watcher.written)},
            folders_made=frozenset(map(Path, watcher.made)),
            env_files=frozenset(watcher.own(watcher.env_files)),
            needs_alias=watcher.needs_alias,
            real_storage=aliases.FINDER.real_storage,
            warnings=tuple(warnings),
            analyses=found,
        )


def _function(name: str) -> Any:
    module, _, function = name.partition(":")
    return getattr(import_module(module), function)


def _stable_order(graph: LiveGraph) -> tuple[Any, ...]:
    return graph.site, len(graph.shape.nodes), ascii(graph.shape)
