"""What can be attached to a run, and the moments at which each hook is called.

The core declares the hooks, the layers above it implement them, and `api/launch.py` attaches them. Only their
coroutines may wait for I/O. A driver calls `open`, then for each step `admit`, `finished` for each task and `settle`,
and at last `close`. The generated loop reaches `end_step` through `Run.plan`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from graphgen_runtime.engine.core.config import current_task, release_config
from graphgen_runtime.engine.core.recovery import resolve
from graphgen_runtime.engine.core.task import (
    Crowd,
    Step,
    Task,
    Write,
    all_writes,
    callers_task,
    first_command_writes,
    identify_messages,
    is_command,
    sends_first,
    tasks_of,
)
from graphgen_runtime.engine.names import START, TAG_HIDDEN
from graphgen_runtime.errors import EmptyInputError, GraphBubbleUp, GraphDrained, GraphInterrupt

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.stream import Emitter, Outbox

    class Saver(Protocol):
        has_answer: bool  # the run was given an answer that names no interrupt

        async def open(self) -> bool:
            """Load the thread and take the input. Returns whether the run continues an earlier one."""

        def is_behind(self) -> bool:
            """Whether the run has to `wait` before its next step."""

        def is_clear(self) -> bool:
            """Whether it is not behind, and `prepare` would do nothing."""

        async def wait(self) -> None: ...
        def name_task(self, task: Task) -> str: ...
        def offered_answer(self) -> Any: ...
        def take_answer(self, asker: Task) -> Any: ...
        def changed_since_resume(self) -> bool: ...
        def prepare(self, tasks: list[Task]) -> list[Task]:
            """Give the tasks what was saved of them. Returns those that have to run."""

        def recall(self, task: Task) -> Sequence[Write]:
            """The writes that an earlier run finished the task with. If there are none, the task gets its answers."""

        def save_task(self, task: Task, writes: list[Write] | None = None) -> None: ...
        def save_step(self, tasks: Sequence[Task]) -> None: ...
        async def close(self, error: BaseException | None) -> None: ...

    class Cache(Protocol):
        async def look_up(self, tasks: list[Task]) -> list[Task]:
            """Finish the tasks that are cached, and return the others."""

        def remember(self, task: Task) -> None: ...
        async def store(self) -> None: ...

    class Calls(Protocol):
        async def finish(self) -> list[Any]:
            """Wait for them. Returns the questions that they asked."""

        async def wait(self, cancels: bool) -> None: ...

    class Tracer(Protocol):
        async def start(self) -> None: ...
        async def attempt(self, task: Task) -> None:
            """Run the task's function in place of the driver."""

        async def resumed(self, run: Run) -> None: ...
        async def paused(self, run: Run) -> None: ...
        async def end(self, output: Any, error: BaseException | None) -> None: ...


class Hooks:
    __slots__ = (
        *("saver", "cache", "tracer", "emitter", "outbox", "pause_before", "pause_after", "enter", "callbacks_for"),
        *("is_watching", "has_gates", "only_saves", "watches_steps", "keeps_values", "succeeded"),
    )

    def __init__(self) -> None:
        self.saver: Saver | None = None
        self.cache: Cache | None = None
        self.tracer: Tracer | None = None
        self.emitter: Emitter | None = None  # makes the run's chunks, for its own stream or one above it
        self.outbox: Outbox | None = None  # holds the chunks that the driver has yet to yield
        self.pause_before: Sequence[str] = ()
        self.pause_after: Sequence[str] = ()
        self.enter: Callable[[Task], Any] = current_task.set  # makes a task the current one in its context
        self.callbacks_for: Callable[[Task], Any] | None = None  # makes the `callbacks` of a task's config

        # Set by `watch`, so that a step asks one question where there is nothing to do
        self.is_watching = self.has_gates = self.only_saves = self.watches_steps = self.keeps_values = False
        self.succeeded: Callable[[Task], None] | None = None  # `finished`, for a task that did not raise

    def watch(self, run: Run) -> None:
        """Everything is attached."""
        saver, emitter = self.saver, self.emitter
        shows_tasks = bool(emitter and emitter.shows_tasks)
        self.is_watching = True
        # `invoke` returns the last `values` chunk. Only with a channel class can that differ from the final state.
        self.keeps_values = bool(emitter and emitter.shows_values) or bool(run.channels and not self.outbox)
        self.watches_steps = bool(self.keeps_values or run.settings.saver or self.pause_after)
        has_other_gates = bool(self.cache or self.pause_before or shows_tasks)
        self.has_gates = bool(saver or self.pause_after or has_other_gates)
        self.only_saves = bool(saver) and not has_other_gates
        if shows_tasks or self.cache or run.channels or (saver and emitter):
            self.succeeded = _finished
        else:
            self.succeeded = saver.save_task if saver else emitter.show_update if emitter and emitter.updates else None

    async def open(self, run: Run) -> None:
        if self.tracer:
            await self.tracer.start()
        resumes = await self.saver.open() if self.saver else _take_unsaved_input(run)
        if resumes and self.tracer:
            await self.tracer.resumed(run)
        if resumes and self.keeps_values:
            self._show_values(run)
        run.is_silent = self.keeps_values or not resumes

    def lets_through(self, run: Run, step: Step) -> bool:
        """Admit a step that no gate has anything to do for, without the cost of a coroutine."""
        if self.only_saves and self.saver.is_clear():  # type: ignore[union-attr]
            run.tasks = [step] if type(step) is Task else step  # type: ignore[assignment]
            controls = run.settings.controls
            return not (controls and controls[0].drain_requested)
        return False

    async def admit(self, run: Run, step: Step) -> Step:
        """Pass a planned step through the gates, and return what is left of it to run."""
        run.tasks = to_run = tasks = tasks_of(step)
        if saver := self.saver:
            if saver.is_behind():
                await saver.wait()
            to_run = saver.prepare(tasks)
        if self.pause_before and self._is_breakpoint(run, self.pause_before, tasks):
            raise GraphInterrupt()
        for control in run.settings.controls[:1]:
            if control.drain_requested:
                raise GraphDrained(control.drain_reason or "shutdown")
        if self.emitter:
            self.emitter.show_starts(run, has_restored=to_run is not tasks)
        if self.cache:
            to_run = await self.cache.look_up(to_run)
        return step if to_run is tasks else to_run[0] if len(to_run) == 1 else Crowd(to_run)

    def finished(self, task: Task) -> None:
        """Called on whichever thread ran the task."""
        if task.run.program.delta_keys:
            identify_messages(task.run, all_writes(task))
        if self.saver:
            self.saver.save_task(task)
        if self.cache:
            self.cache.remember(task)
        if self.emitter:
            self.emitter.show_end(task)

    async def settle(self, run: Run) -> None:
        """The step's tasks have all ended. Raises what went unhandled."""
        questions = await run.calls.finish() if run.calls else ()
        if self.cache:
            await self.cache.store()
        if run.has_raised or questions:
            resolve(run, questions)

    def end_step(self, run: Run) -> None:
        """The generated loop has applied the step's writes."""
        tasks, run.tasks = run.tasks, ()
        if run.is_resuming:
            run.is_resuming = False
        if self.keeps_values and not run.is_silent:
            self._show_values(run)
            run.is_silent = True
        if self.saver:
            self.saver.save_step(tasks)
        for task in tasks:
            if task.known_config:
                release_config(task)
        if self.pause_after and self._is_breakpoint(run, self.pause_after, tasks):
            raise GraphInterrupt()

    async def close(self, run: Run, error: BaseException | None) -> BaseException | None:
        """End the run, and return what the driver has to raise."""
        try:
            if run.calls:
                await run.calls.wait(cancels=True)
            if self.saver:
                await self.saver.close(error)
            if isinstance(error, GraphInterrupt) and run.settings.parent is None:
                self._pause(run, error.with_traceback(None))
                error = None
                if self.tracer:
                    await self.tracer.paused(run)
        except BaseException as late:
            error = late if error is None or isinstance(error, (GraphBubbleUp, GeneratorExit)) else error
        # Without these cycles the run's state is freed at once, and not by the next garbage collection.
        run.tasks = ()
        if self.is_watching:
            self.saver = self.cache = self.succeeded = None
        return error

    def _pause(self, run: Run, signal: GraphInterrupt) -> None:
        """A root run's output shows the writes made so far, though no step holds them."""
        errors = (task.error for task in sends_first(run.tasks))
        run.interrupts = [pause for error in errors if isinstance(error, GraphInterrupt) for pause in error.args[0]]
        if self.keeps_values and run.interrupts:
            run.latest = run.values(run.settings.output_keys)  # the commit empties what lasts one step
        if any(task.update or task.earlier for task in run.tasks):
            run.commit(run.tasks)
        if self.keeps_values and not run.is_silent:
            self._show_values(run)
        if self.emitter and not signal.args[0]:
            self.emitter.show_breakpoint()

    def _is_breakpoint(self, run: Run, nodes: Sequence[str], tasks: Sequence[Task]) -> bool:
        if nodes == "*":
            matches = not is_hidden(run) and any(task.node.key != START for task in tasks)
        else:
            matches = any(task.node.name in nodes for task in tasks)
        return matches and (self.saver is None or self.saver.changed_since_resume())

    def _show_values(self, run: Run) -> None:
        run.latest = run.values(run.settings.output_keys)
        if self.emitter:
            self.emitter.emit("values", run.latest)


NO_HOOKS = Hooks()  # shared by every run that has none, and never changed


def is_hidden(run: Run) -> bool:
    return not run.settings.is_unconfigured and TAG_HIDDEN in run.config()["tags"]


def _finished(task: Task) -> None:
    task.run.hooks.finished(task)


def _take_unsaved_input(run: Run) -> bool:
    if run.input is None:
        if not run.is_resuming:
            raise EmptyInputError("Received no input for __start__")
        return False
    if is_command(run.input):
        if run.input.resume is not None:
            raise RuntimeError("Cannot use Command(resume=...) without checkpointer")
        run.commit([callers_task(run, first_command_writes(run, run.input))], ends_step=False)
    run.ready = (START,)
    return False
