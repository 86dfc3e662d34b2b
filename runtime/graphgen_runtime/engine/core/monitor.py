"""`Monitor`: everything that watches a run's steps. A run with no stream, saver, cache or breakpoint has none.

A driver calls `open`, then for each step `admit`, `finished` for each task and `applied`, and at last `close`. Only
the coroutines can wait for I/O.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.results import is_command
from graphgen_runtime.engine.lazy import layer
from graphgen_runtime.engine.names import INTERRUPT, NS_SEP, START, TAG_HIDDEN
from graphgen_runtime.errors import EmptyInputError, GraphBubbleUp, GraphInterrupt

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task
    from graphgen_runtime.engine.durable.caching import NodeCache


class Monitor:
    cache: NodeCache | None = None
    namespace: tuple[str, ...] = ()
    is_hidden = False

    def __init__(self, run: Run, saver: Any, pause_before: Sequence[str], pause_after: Sequence[str]) -> None:
        self.run = run
        self.pause_before, self.pause_after = pause_before, pause_after
        self.tasks: list[Task] = []  # those of the step that is under way
        self.outlets = outlets = run.outlets or {}
        self.shows_tasks = "tasks" in outlets or "debug" in outlets
        # `invoke` returns the last `values` chunk. Only with a channel class can that differ from the final state.
        self.keeps_values = "values" in outlets or (run.stream is None and run.channels is not None)
        if outlets and run.parent:
            self.namespace = tuple(run.namespace().split(NS_SEP))
        if not run.unconfigured:
            self.is_hidden = TAG_HIDDEN in run.config()["tags"]
        self.updates = () if self.is_hidden else outlets.get("updates", ())
        if saver:
            run.session = layer("engine.durable.session").Session(run, saver)
        if run.cache is not None:
            self.cache = layer("engine.durable.caching").NodeCache(run)
        self.session = run.session
        run.is_watched = bool(self.keeps_values or run.saver or pause_after)
        self.has_gates = bool(pause_before or self.shows_tasks or self.cache or "checkpoints" in outlets)
        # What a driver calls for a task that did not raise. The commonest runs have just one thing to do then.
        self.succeeded: Callable[[Task], None] = self.finished
        if not (self.shows_tasks or self.cache or run.channels):
            if not self.session:
                self.succeeded = self.show_update
            elif not self.updates:
                self.succeeded = self.session.save_task

    def emit(self, mode: str, payload: Any) -> None:
        for put in self.outlets.get(mode, ()):
            put((self.namespace, mode, payload))

    async def open(self) -> None:
        run = self.run
        if run.tracer:
            await run.tracer.start()
        resumes = False
        if self.session is None:
            _begin_unsaved(run)
        else:
            resumes = await self.session.open()
        if resumes and self.keeps_values:
            self.show_values()
        run.silent = self.keeps_values or not resumes

    def admit(self, tasks: list[Task]) -> list[Task]:
        """Pass a planned step through the gates, and return those of its tasks that have to run."""
        self.tasks = tasks
        session = self.session
        if not (self.has_gates or self.run.controls or (session and session.pending.tasks)):
            return tasks
        to_run = session.prepare(tasks) if session else tasks
        if self.pause_before and self._at_breakpoint(self.pause_before, tasks):
            raise GraphInterrupt()
        if self.run.controls:
            self.run.check_drain()
        if self.shows_tasks:
            from graphgen_runtime.engine.core import events

            events.show_starts(self, tasks)
        if to_run is not tasks and self.updates:
            for task in sends_first(tasks):
                for done in (task, task.handler):
                    if done and done.done and not done.error:
                        self.show_update(done, cached=True)
        return to_run

    def _at_breakpoint(self, nodes: Sequence[str], tasks: list[Task]) -> bool:
        names = [task.node.name for task in tasks]
        if nodes == "*":
            matches = not self.is_hidden and any(name != START for name in names)
        else:
            matches = any(name in nodes for name in names)
        return matches and (self.session is None or self.session.ledger.changed_since_resume())

    def finished(self, task: Task) -> None:
        """Called on whichever thread ran the task."""
        if self.run.program.delta_keys:
            writes = layer("engine.core.writes")
            writes.identify_messages(self.run, writes.all_writes(task))
        if self.session:
            self.session.save_task(task)
        if self.cache:
            self.cache.remember(task)
        error = task.error
        if error is None:
            self.show_update(task)
        elif isinstance(error, GraphInterrupt) and error.args[0]:
            self._show_pause(task, tuple(error.args[0]))
        elif isinstance(error, GraphBubbleUp):
            return
        elif task.update or task.earlier or task.next or task.sends or task.arrivals:
            self.show_update(task)  # a router failed, and the node's own writes stand
        elif task.asked and task.answers:
            self.show_update(task)  # LangGraph counts an answer that was taken as a write
        if self.shows_tasks:
            from graphgen_runtime.engine.core import events

            events.show_result(self, task)

    async def before_handler(self) -> None:
        if self.session:
            await self.session.writer.wait()  # a thread that stops in the handler must not run the failed task again

    def applied(self) -> None:
        """The generated loop has applied the step's writes."""
        run, tasks = self.run, self.tasks
        self.tasks = []
        run.resuming = False
        if self.keeps_values and not run.silent:
            self.show_values()
            run.silent = True
        if self.session:
            self.session.save_step(tasks)
        if self.pause_after and self._at_breakpoint(self.pause_after, tasks):
            raise GraphInterrupt()

    async def close(self, error: BaseException | None) -> BaseException | None:
        """End the run, and return what the driver has to raise."""
        run = self.run
        try:
            if self.session:
                await self.session.close(error)
            if isinstance(error, GraphInterrupt) and run.parent is None:
                self._pause(error.with_traceback(None))
                error = None
        except BaseException as late:
            error = late if error is None or isinstance(error, (GraphBubbleUp, GeneratorExit)) else error
        # Without these cycles the run's state is freed at once, and not by the next garbage collection.
        run.monitor = run.session = None
        del self.succeeded
        return error

    def _pause(self, signal: GraphInterrupt) -> None:
        run = self.run
        run.pause(self.tasks, signal)
        if self.keeps_values and not run.silent:
            self.show_values()
        if not signal.args[0]:
            self.emit("updates", {INTERRUPT: ()})

    def show_values(self) -> None:
        self.run.latest = self.run.values(self.run.output_keys)
        self.emit("values", self.run.latest)

    def shows(self, task: Task) -> bool:
        return task.node.name != START and not self.is_hidden

    def show_update(self, task: Task, cached: bool = False) -> None:
        name, update = task.node.name, task.update
        if not self.updates or name == START:
            return
        run = self.run
        if task.earlier or type(run.output_keys) is str or not run.output_set.issuperset(update):
            chunk = {name: _update_payload(task)}
        else:
            chunk = {name: update.copy() or None}
        if cached:
            chunk["__metadata__"] = {"cached": True}
        for put in self.updates:
            put((self.namespace, "updates", chunk))

    def _show_pause(self, task: Task, interrupts: tuple[Any, ...]) -> None:
        if self.outlets and self.shows(task):
            self.emit("updates", {INTERRUPT: interrupts})
            values = self.run.values(self.run.output_keys)
            self.emit("values", {**(values if isinstance(values, dict) else {}), INTERRUPT: interrupts})


def _update_payload(task: Task) -> Any:
    """One dict of the task's writes, or a list if it wrote a key twice, or None if it wrote none."""
    from graphgen_runtime.engine.core.writes import state_writes

    writes = state_writes(task, task.run.output_set)
    if isinstance(task.run.output_keys, str):
        parts = [value for _, value in writes]
    elif len(dict(writes)) < len(writes):
        parts = [{key: value} for key, value in writes]
    else:
        parts = [dict(writes)] if writes else []
    return parts if len(parts) > 1 else parts[0] if parts else None


def sends_first(tasks: list[Task]) -> list[Task]:
    """Tasks in the order in which LangGraph shows and starts them."""
    return sorted(tasks, key=lambda task: task.index is None)


def _begin_unsaved(run: Run) -> None:
    if run.input is None:
        if not run.resuming:
            raise EmptyInputError("Received no input for __start__")
        return
    if is_command(run.input):
        if run.input.resume is not None:
            raise RuntimeError("Cannot use Command(resume=...) without checkpointer")
        writes = layer("engine.core.writes")
        run.commit([writes.callers_task(run, writes.first_command_writes(run, run.input))], ends_step=False)
    run.ready = (START,)
