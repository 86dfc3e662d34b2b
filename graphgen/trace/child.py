"""The child process of a trace. It answers through a file, since the program may print anything."""

from __future__ import annotations

import faulthandler
import json
import os
import pickle
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NoReturn

from graphgen import versions
from graphgen.diagnostics import Diagnostic, Site, refusal
from graphgen.project import Target
from graphgen.project.model import absolute
from graphgen.trace import lifeline, targets, watch
from graphgen.trace.arguments import NeedsRequest
from graphgen.trace.failures import UNDER_MAIN, explain, is_service_down
from graphgen.trace.guards import Guards
from graphgen.trace.live import LiveGraph, LiveProgram, builder_of, name_graphs
from graphgen.trace.makers import library_makers, subclass_names
from graphgen.trace.recorder import Recorder
from graphgen.trace.results import RESULT_FILE, STACK_FILE, Refused, Request, Trace
from graphgen.trace.stopping import Stopper, cut_short
from graphgen.trace.watch import Watcher
from graphgen_runtime import aliases

_exit = os._exit
_RUN_ON = "Builders that follow are not traced. To run on, with all that the code does, use --exercise SCRIPT."


def main() -> NoReturn:
    lifeline.hold()
    request_file = Path(sys.argv[1])
    request = pickle.loads(request_file.read_bytes())
    request_file.unlink()  # it may hold secrets, and a compiler that is killed cleans nothing up
    _Child(request, request_file.parent).run()


class _Child:
    def __init__(self, request: Request, folder: Path) -> None:
        self.request = request
        self.folder = folder
        self.pid = os.getpid()
        self.recorder = Recorder(request.project, request.exercise, lambda why: self.finish(Refused((why,))))
        self.watcher = Watcher(request.project, self.recorder.own_file)
        self.stopper = Stopper(self._go_on_from_here)
        self.guards = Guards(self._stop)
        self.place = Site(str(request.project.targets[0].file))  # for a failure with no first-party frame
        self.steps: deque[Callable[[], object]] = deque()
        self.values: list[tuple[Target, Any]] = []
        self.unfinished: list[ModuleType] = []
        self.stops: dict[Site, Diagnostic] = {}
        self.ran_on: list[Diagnostic] = []
        self.not_imported: list[Diagnostic] = []

    def run(self) -> NoReturn:
        # Before the project's folders come first on the path, where its modules could shadow these.
        import_module("graphgen.lower"), import_module("graphgen.render")
        self.analyses = {name: _function(name) for name in self.request.analyses}
        self._prepare()
        for target in self.request.project.targets:  # in two steps: a name may be defined above where the import stops
            steps = [self._import_for_server] if target.setting else [self._import, self._load]
            self.steps += [partial(step, target) for step in steps]
        self.steps += [partial(self._exercise, script) for script in self.request.exercise]
        self._take_steps()

    def _take_steps(self) -> NoReturn:
        self.recorder.base = sys._getframe()
        try:
            while self.steps:
                self.stopper.begin_step()
                self._take(self.steps.popleft())
            self.stopper.is_over = True
            unfinished = self.recorder.keep_uncompiled()
        except BaseException as error:
            self.stopper.is_over = True
            diagnostics = (*explain(error, self.recorder.own_file, self.place), *self.ran_on)
            diagnostics += tuple(versions.behind(error))
            self.finish(Refused(diagnostics, aliases.FINDER.mixed_storage, isinstance(error, SystemExit)))
        faulthandler.cancel_dump_traceback_later()
        self.watcher.is_on = False
        try:
            if broken := versions.broken_core():
                self.finish(Refused((broken,)))
            self.finish(self._trace(unfinished))
        finally:  # a fault of ours must not reach the handlers of a target that was stopped
            traceback.print_exc(file=sys.__stderr__)
            _exit(1)

    def _take(self, step: Callable[[], object]) -> None:
        """A step also ends, and does not fail, where it needs what only a deployment has."""
        try:
            step()
        except Exception as error:
            frames = [each for each in traceback.walk_tb(error.__traceback__) if self._is_own(each[0])]
            if not frames or not self._may_stop():
                raise
            frame, line = frames[-1]
            if isinstance(error, NeedsRequest):
                reason = f"reads {error}, which only a request has"
            elif is_service_down(error):
                reason = f"cannot reach a service ({type(error).__name__})"
            elif not (isinstance(error, NameError) and any(frame.f_globals is vars(m) for m in self.unfinished)):
                raise
            else:
                reason = f"needs {error.name}, which is defined after an earlier end"
            self._note_stop(Site(str(absolute(frame.f_code.co_filename)), line), reason, (each for each, _ in frames))

    def _is_own(self, frame: FrameType) -> bool:
        return self.recorder.own_file(frame.f_code.co_filename) is not None

    def _may_stop(self) -> bool:
        return not self.request.exercise and self.request.run_to <= self.recorder.reached

    def _stop(self, deed: str) -> None:
        if self._may_stop():
            self.stopper.stop(deed)
        elif not self.ran_on:
            message = f"to reach the builders that follow, --strict let the program {deed} here, and go on"
            remedy = "Build every graph above this line, or compile without --strict."
            self.ran_on.append(Diagnostic(message, self.recorder.locate(), remedy, "warning"))

    def _go_on_from_here(self, deed: str) -> NoReturn:
        frames = list(self.recorder.own_frames())
        self._note_stop(frames[0][0] if frames else self.place, f"would {deed}", (frame for _, frame in frames))
        self.guards.renew_stdin()
        sys.setrecursionlimit(sum(1 for _ in traceback.walk_stack(sys._getframe())) + self.recursion_limit)
        self._take_steps()

    def _note_stop(self, site: Site, reason: str, frames: Iterable[FrameType]) -> None:
        self.stops[site] = Diagnostic(f"the trace ends here, where the program {reason}", site, _RUN_ON, "note")
        self.unfinished += cut_short(frames, self._name_is_missing)

    def _name_is_missing(self) -> None:
        callers = (frame for frame, _ in traceback.walk_stack(sys._getframe(2)))
        if self._is_own(next(each for each in callers if not _is_import_machinery(each))):
            self._stop("use a name that is defined after an earlier end")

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
        if not self.request.exercise:
            self.guards.install()
        self.recursion_limit = sys.getrecursionlimit()
        sys.path[:0] = map(str, self.request.project.roots)

    def _exit_at_once(self, status: int) -> NoReturn:
        if os.getpid() != self.pid:
            _exit(status)
        message = f"the program called os._exit({status}) while it was traced"
        self.finish(Refused((Diagnostic(message, self.recorder.locate(), UNDER_MAIN),), wants_output=True))

    def _import(self, target: Target) -> None:
        self.place = Site(str(target.file))
        self.builders_before = len(self.recorder.histories)
        targets.import_target(target)

    def _import_for_server(self, target: Target) -> None:
        """It may need what only a server has, such as Starlette, and the graphs are of use without it."""
        try:
            self._import(target)
        except Exception as error:
            message = f'the trace could not import this module of "{target.setting}": {type(error).__name__}'
            if isinstance(error, ImportError):  # the text of another error may quote a secret
                message += f": {error.msg}"
            remedy = "It is in the output all the same. A server will not start until it can import it."
            self.not_imported.append(Diagnostic(message, self.place, remedy, "warning"))

    def _exercise(self, script: Path) -> None:
        self.place = Site(str(script))
        targets.run_script(script)

    def _load(self, target: Target) -> None:
        value = targets.load(target, self.unfinished)
        if value is targets.NOT_REACHED:
            return
        builder = builder_of(value)
        if builder is not None and builder is value:
            self.recorder.validate(builder, ())
            self.recorder.keep(builder)
        # An object that wraps or holds a graph will do, as long as there is one.
        has_built = len(self.recorder.histories) > self.builders_before and type(value).__module__ != "builtins"
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple | list) else [value]
        if target.attribute and value is None and self.unfinished:  # a placeholder, for the code below to replace
            return
        if target.attribute and not any(map(targets.is_runnable, parts)) and not has_built:
            message = f"{target} gives a {type(value).__name__}, not a graph, a builder or a factory of one"
            raise refusal(message, target.file, "Name the graph, or leave the name out to compile all that is built.")
        self.values.append((target, value))

    def _trace(self, unfinished: list[Diagnostic]) -> Trace:
        recorder, watcher, scripts, values = self.recorder, self.watcher, self.request.exercise, self.values
        modules, libraries = watcher.modules()
        recorder.note_class_patches()
        graphs = list(recorder.graphs.values())
        name_graphs(graphs, modules, recorder.graph_of)
        for target, value in values:
            if graph := recorder.graph_of(builder_of(value)):
                graph.targets.append(target.graph_id or str(target))
        graphs.sort(key=_stable_order)
        program = LiveProgram(self.request.project, tuple(graphs), modules, tuple(values))
        found = {name: json.loads(json.dumps(analyse(program))) for name, analyse in self.analyses.items()}
        packages = {
            str(file): file.parent.name for name, file in modules.items() if file.parent.name in name.split(".")
        }
        return Trace(
            graphs=tuple(graph.frozen(packages.get(graph.site.file, "")) for graph in graphs),
            builders=recorder.builders(),
            reached=frozenset(recorder.reached),
            modules=modules,
            libraries=libraries,
            import_order=watcher.import_order(),
            imports=frozenset(watcher.imports),
            makers=library_makers(libraries) if watcher.needs_alias else frozenset(),
            subclasses=frozenset(subclass_names()),
            class_patches=frozenset(recorder.class_patches),
            versions=versions.loaded(),
            scripts=scripts,
            files_read={path: is_relative for path, is_relative in watcher.files_read().items() if path not in scripts},
            files_written={path: watcher.written[str(path)] for path in watcher.own(watcher.written)},
            folders_made=frozenset(map(Path, watcher.made)),
            env_files=frozenset(watcher.own(watcher.env_files)),
            needs_alias=watcher.needs_alias,
            real_storage=aliases.FINDER.real_storage,
            files_apart=watcher.files_apart() - set(scripts),
            unfinished=tuple(unfinished),
            stops=tuple(self.stops.values()),
            ran_on=tuple(self.ran_on),
            not_imported=tuple(self.not_imported),
            analyses=found,
        )


def _is_import_machinery(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith("<frozen importlib") or frame.f_globals is vars(watch)


def _function(name: str) -> Any:
    module, _, function = name.partition(":")
    return getattr(import_module(module), function)


def _stable_order(graph: LiveGraph) -> tuple[Any, ...]:
    return graph.site, len(graph.shape.nodes), ascii(graph.shape)
