"""`Call`: one attempt of one node, as it is handed to an executor."""

from __future__ import annotations

import warnings
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.config import saver_with_answer
from graphgen_runtime.engine.executors import wire
from graphgen_runtime.engine.executors.worker import Job, Report, call_action, run_packed
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_EXECUTORS
from graphgen_runtime.executors import ExecutorError
from graphgen_runtime.values.runtime import no_heartbeat, no_stream_writer

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task

AGAIN = object()  # the node used a resume value that another task took first, so it must run without it


class Call:
    """An executor that runs it in this process gives the node everything. One that pickles it gets a `Job` instead."""

    def __init__(self, task: Task, executor: Any, state: Any, injected: dict[str, Any]) -> None:
        self.task, self.state, self.injected = task, state, injected
        self.action = task.node.options.action
        self.context = copy_context()
        self.by_value = wire.sends_by_value(executor)
        self.packed: bytes | None = None
        self.refusal: ExecutorError | None = None
        self.offering = saver_with_answer(task)
        self.offered = self.offering.offered_answer() if self.offering else None
        self.__name__ = task.node.label  # Dask names its tasks after this

    def __call__(self) -> Any:
        action, is_async = self.action, self.task.run.settings.loop is not None
        return self.context.run(call_action, action.target, action.kind, is_async, self.state, self.injected)

    def __reduce__(self) -> tuple[Any, ...]:
        # Raising here, or in the worker's unpickling, would reach the run in each executor's own wrapping, if at all.
        if self.packed is None and self.refusal is None:
            try:
                self.packed = self._pack()
            except ExecutorError as refusal:
                self.refusal = refusal
        return partial, (run_packed, self.packed, self.by_value)

    def _pack(self) -> bytes:
        task, run, name = self.task, self.task.run, self.task.node.name
        if task.clock and task.clock.policy.idle_timeout is not None:
            raise ExecutorError(f"Node {name!r} cannot show progress from another process. Drop its idle_timeout.")
        config = {key: value for key, value in task.config().items() if key != "callbacks"}
        config[CONF] = {key: value for key, value in config[CONF].items() if not _stays(key)}
        runtime = replace(task.runtime(), store=None, stream_writer=no_stream_writer, heartbeat=no_heartbeat)
        job = Job(
            name=name,
            target=self.action.target,
            kind=self.action.kind,
            is_async=run.settings.loop is not None,
            state=self.state,
            takes=tuple(self.injected),
            node_error=self.injected.get("error"),
            config=config,
            runtime=runtime,
            answers=task.answers,
            offered=self.offered,
            has_store=run.settings.store is not None,
            has_saver=run.settings.saver is not None,
            child_modes=tuple(run.settings.child_outlets or ()),
        )
        try:
            return wire.dumps(job, self.by_value)
        except Exception as error:
            parts = {"function": job.target, "input": job.state, "context": runtime.context}
            parts |= {f"config entry {key!r}": value for key, value in (*config[CONF].items(), *config.items())}
            part = wire.first_unpicklable(parts, self.by_value) or "resume value or error"
            remedy = "Define it at the top level of a module" if part == "function" else "Pass plain data"
            message = f"Node {name!r} cannot go to another process: its {part} cannot be pickled ({error})."
            raise ExecutorError(f"{message} {remedy}, or run the node on a thread.") from error

    def conclude(self, result: Any) -> Any:
        """Do to the run what the node did to its stand-in, then return or raise as the node did."""
        if self.refusal:
            raise self.refusal
        if self.packed is None:
            return result
        task, run = self.task, self.task.run
        report: Report = wire.loads(result, f"What node {task.node.name!r} gave back")
        if run.hooks.tracer:
            message = "Callbacks and token streams see a node in another process start and end, but not its own calls."
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        if report.took_offer and self.offering and self.offering.take_answer(task) is None:
            return AGAIN
        task.answers, task.asked = report.answers, report.asked
        for namespace, mode, payload in report.chunks:
            outlets = (
                (run.settings.custom_outlet,) if mode == "custom" else (run.settings.child_outlets or {}).get(mode, ())
            )
            for put in filter(None, outlets):
                put((namespace, mode, payload))
        if report.drain_reason is not None:
            run.settings.controls[0].request_drain(report.drain_reason)
        if report.error is not None:
            raise report.error from WorkerTraceback(report.traceback)
        return report.result


class WorkerTraceback(Exception):
    """Shows where in the other process an error was raised."""


def _stays(key: Any) -> bool:
    return key == CONFIG_KEY_EXECUTORS or str(key).startswith("__pregel_")
