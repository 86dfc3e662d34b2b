"""The other process's side: running a node under a stand-in for its task."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Sequence
from contextvars import Context
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, NoReturn

from graphgen_runtime.engine import names
from graphgen_runtime.engine.core.config import LANGCHAIN_CONFIG, ambient_config, current_task
from graphgen_runtime.engine.core.hooks import Hooks
from graphgen_runtime.engine.core.run import Run, Settings
from graphgen_runtime.engine.core.shape import PLAIN, RUNNABLE
from graphgen_runtime.engine.core.task import Task
from graphgen_runtime.engine.executors import wire
from graphgen_runtime.engine.names import CONF, NS_SEP
from graphgen_runtime.executors import ExecutorError


class Job(NamedTuple):
    name: str
    target: Any
    kind: str
    is_async: bool
    state: Any
    takes: tuple[str, ...]
    node_error: Any
    config: dict[str, Any]
    runtime: Any
    answers: Sequence[Any]
    offered: Any  # a resume value that named no interrupt, for the first question that has no answer yet
    has_store: bool
    has_saver: bool
    child_modes: tuple[str, ...]  # the stream modes that show the graphs which the node calls


@dataclass
class Report:
    result: Any = None
    error: BaseException | None = None
    traceback: str = ""
    answers: Sequence[Any] = ()
    asked: int = 0
    took_offer: bool = False
    chunks: list[Any] = field(default_factory=list)
    drain_reason: str | None = None


def call_action(target: Any, kind: str, is_async: bool, state: Any, injected: dict[str, Any]) -> Any:
    if kind == PLAIN:
        return target(state, **injected)
    if not is_async:
        return target.invoke(state, ambient_config())
    import asyncio

    return asyncio.run(target.ainvoke(state, ambient_config()) if kind == RUNNABLE else target(state, **injected))


def run_packed(packed: bytes | None, by_value: bool) -> bytes | None:
    """Run a pickled Job and return a pickled Report. It has nothing to run if the Job could not be pickled."""
    if packed is None:
        return None
    report, name = Report(), None
    try:
        job: Job = wire.loads(packed, "A node's function or input")
        name = job.name
        Context().run(_run, job, report)  # a forked worker would otherwise still be inside the task that forked it
    except BaseException as error:
        report.error, report.traceback = error, "\n" + traceback.format_exc().rstrip()
    try:
        return wire.dumps(report, by_value)
    except Exception as error:
        parts = {"result": report.result, f"error, {report.error!r},": report.error}
        part = wire.first_unpicklable(parts, by_value) or "stream chunk or resume value"
        refusal = ExecutorError(f"The {part} of node {name!r} cannot be pickled to leave its process ({error}).")
        return wire.dumps(Report(error=refusal, traceback=report.traceback or str(error)), by_value)


def _run(job: Job, report: Report) -> None:
    task = _AwayTask(job, report)
    runtime = task.runtime()
    current_task.set(task)
    if LANGCHAIN_CONFIG in sys.modules:
        from graphgen_runtime.engine.bridge.ambient import enter

        task.run.hooks.enter = enter
        enter(task)
    offers = {"config": task.config(), "writer": runtime.stream_writer, "store": runtime.store, "runtime": runtime}
    injected = {name: job.node_error if name == "error" else offers.get(name) for name in job.takes}
    try:
        report.result = call_action(job.target, job.kind, job.is_async, job.state, injected)
    finally:
        report.answers, report.asked, report.drain_reason = task.answers, task.asked, runtime.drain_reason


class _LeftBehind:
    """Stands for what stays with the run. A copy of a store or a saver would take writes and lose them."""

    def __init__(self, node: str, what: str) -> None:
        self._message = f"Node {node!r} runs in another process, where it cannot use {what}. Run it on a thread."

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise ExecutorError(self._message)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self()


class _Offer:
    """Takes the saver's part in `interrupt()`."""

    def __init__(self, answer: Any, report: Report) -> None:
        self.answer, self.report = answer, report
        self.has_answer = answer is not None

    def take_answer(self, _: Task) -> Any:
        self.has_answer, self.report.took_offer = False, True
        return self.answer


class _AwayTask(Task):
    def __init__(self, job: Job, report: Report) -> None:
        self.run = run = object.__new__(Run)
        run.settings, run.hooks = Settings(), Hooks()
        settings = run.settings
        run.hooks.saver = _Offer(job.offered, report)  # type: ignore[assignment]
        settings.context, settings.controls = job.runtime.context, [job.runtime.control]
        settings.custom_outlet = report.chunks.append
        settings.child_outlets = dict.fromkeys(job.child_modes, (report.chunks.append,))
        if job.has_store:
            settings.store = _LeftBehind(job.name, "the run's store")
        if job.has_saver:
            settings.saver = _LeftBehind(job.name, "the run's checkpointer, as a graph does unless checkpointer=False")
        self.answers, self.known_id = job.answers, job.runtime.execution_info.task_id
        self.known_config = {**job.config, "callbacks": None}
        state = _LeftBehind(job.name, "the run's state, beyond its own input and result")
        self.known_config[CONF] |= {
            **dict.fromkeys((names.CONFIG_KEY_SEND, names.CONFIG_KEY_READ, names.CONFIG_KEY_READ_STATE), state),
            names.CONFIG_KEY_TASK: self,
            names.CONFIG_KEY_TASK_ID: self.known_id,
            names.CONFIG_KEY_CHECKPOINTER: settings.saver,
            names.CONFIG_KEY_RUNTIME: replace(job.runtime, store=settings.store, stream_writer=self._write_chunk),
        }
        self.chunks = report.chunks

    def namespace(self) -> str:
        return self.config()[CONF]["checkpoint_ns"]

    def _write_chunk(self, chunk: Any) -> None:
        self.chunks.append((tuple(self.namespace().split(NS_SEP)[:-1]), "custom", chunk))
