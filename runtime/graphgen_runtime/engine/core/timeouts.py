"""Timeouts, which cover one attempt of an async node."""

from __future__ import annotations

import copy
import time
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import attempt
from graphgen_runtime.engine.core.program import sync_timeout_error
from graphgen_runtime.errors import NodeTimeoutError

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task


class Clock:
    def __init__(self, policy: Any) -> None:
        self.policy = policy
        self.started = self.progressed = time.monotonic()
        self.running = True
        # Whether a chunk or a callback counts as progress, and not only a heartbeat.
        self.is_automatic = policy.idle_timeout is not None and policy.refresh_on == "auto"

    def touch(self) -> None:
        self.progressed = time.monotonic()

    def deadline(self) -> tuple[float, str]:
        limits = (self.started, self.policy.run_timeout, "run"), (self.progressed, self.policy.idle_timeout, "idle")
        return min((since + limit, kind) for since, limit, kind in limits if limit is not None)


async def attempt_in_time(task: Task) -> None:
    if task.run.loop is None:
        raise sync_timeout_error(task.node.name)
    import asyncio

    # The attempt writes to a copy, so one that ignores its cancellation cannot write late.
    task.id()
    timed = copy.copy(task)
    timed.known_config = None
    timed.clock = clock = Clock(task.node.timeout)
    job = asyncio.ensure_future(_enter_and_attempt(timed))
    try:
        while not job.done():
            deadline, kind = clock.deadline()
            if (now := time.monotonic()) >= deadline:
                limits = {"run_timeout": clock.policy.run_timeout, "idle_timeout": clock.policy.idle_timeout}
                raise NodeTimeoutError(task.node.name, now - clock.started, kind=kind, **limits)
            await asyncio.wait([job], timeout=deadline - now)
        vars(task).update(vars(timed), clock=None, known_config=None)
        job.result()
    finally:
        clock.running = False
        task.answers, task.asked, task.children = timed.answers, timed.asked, timed.children
        if job.cancel():
            job.add_done_callback(lambda ended: ended.cancelled() or ended.exception())


async def _enter_and_attempt(task: Task) -> None:
    task.run.enter(task)
    await attempt(task)
