"""Executing a run when the scheduler says so: claim it, watch the attempt, and commit how it ended."""

from __future__ import annotations

import asyncio
import logging
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

import orjson

from graphgen_runtime.errors import GraphDrained
from graphgen_server.backend import Turn
from graphgen_server.clock import now
from graphgen_server.encoding import failure, text
from graphgen_server.errors import Superseded, Unavailable
from graphgen_server.runs.attempt import Attempt, graph_columns
from graphgen_server.runs.ending import close_run
from graphgen_server.settings import LARGEST_PAGE, MOST_ATTEMPTS
from graphgen_server.storage import runs, threads
from graphgen_server.storage.database import Row, Transaction
from graphgen_server.storage.where import Where
from graphgen_server.streams.frames import RUN_DONE
from graphgen_server.tasks import Tasks

if TYPE_CHECKING:
    from graphgen_server.server import Server

log = logging.getLogger("graphgen.server")
GRACE_SECONDS = 5  # for a node that is cancelled. After that it is left to itself, without its lease.
_RETRY_SECONDS = 0.5


class RunCrashed(Exception):
    pass


class Executor:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.attempts: set[Attempt] = set()
        self.tasks = Tasks()
        self.is_draining = False

    async def execute(self, thread_id: str, run_id: str) -> Turn:
        while not self.is_draining:
            claimed: list[Attempt] = []
            try:
                async with self.server.database.transaction() as tx:
                    if (attempt := await self._claim(tx, thread_id, run_id)) is None:
                        return Turn.OVER
                    claimed.append(attempt)
                    self.attempts.add(attempt)  # before the commit, so that no cancel can come between the two
                with attempt.writer:
                    turn = await self._see_through(attempt)
            except Superseded:
                turn = Turn.TAKEN if await self._is_unfinished(thread_id, run_id) else Turn.OVER
            except Unavailable:
                turn = Turn.AGAIN
            except Exception:
                log.exception("The server failed to execute run %s", run_id)
                turn = Turn.AGAIN
            finally:
                self.attempts.difference_update(claimed)
            if turn is not Turn.OVER or claimed[0].lease.run_id == run_id:
                return turn
        return Turn.AGAIN

    async def _is_unfinished(self, thread_id: str, run_id: str) -> bool:
        try:
            run = await runs.find(self.server.database, thread_id, run_id, "status")
        except Unavailable:
            return True
        return run is not None and not runs.is_finished(run)

    async def _claim(self, tx: Transaction, thread_id: str, run_id: str) -> Attempt | None:
        """A run of the thread that has begun comes first, whichever was asked for."""
        thread = await threads.find(tx, thread_id, None, lock=True, lingering=True)
        found = await tx.all(
            f"SELECT * FROM runs WHERE thread_id = ? AND {runs.UNFINISHED} AND (run_id = ? OR attempt > 0) "
            "ORDER BY attempt DESC",
            [thread_id, run_id],
        )
        if thread is None or all(run["run_id"] != run_id for run in found):
            return None
        await self.server.backend.scheduler.confirm(tx)
        run, kwargs = found[0], orjson.loads(found[0]["kwargs"])
        counts = {"attempt": run["attempt"] + 1, "crashes": run["crashes"] + (run["status"] == "running")}
        await runs.update(tx, run["run_id"], status="running", due_at=None, **counts)
        run |= counts | {"started_at": now()}
        graph = graph_columns(kwargs)
        source = self.server.project.graphs.get(graph["graph_id"])
        is_built = source is not None and source.graph is not None  # a factory's attempt sets these if it gets a graph
        lease = await threads.take_lease(tx, thread, run["run_id"], status="busy", **(graph if is_built else {}))
        return Attempt(self.server, lease, run, kwargs, earlier_graph={name: thread[name] for name in graph})

    async def _see_through(self, attempt: Attempt) -> Turn:
        run, loop = attempt.run, asyncio.get_running_loop()
        is_given_up = run["crashes"] >= MOST_ATTEMPTS
        if self.is_draining:
            attempt.control.request_drain()
        attempt.writer.add("metadata", {"run_id": run["run_id"], "attempt": run["attempt"]})
        if not is_given_up:  # its factory may be what crashes
            # In the scheduler's context, by which a shared store knows a run that has been taken over.
            work = self.tasks.spawn(attempt.call_graph(only_read=bool(run["cancel_action"])), copy_context())
            timer = loop.call_later(self.server.settings.run_timeout, attempt.stop, "timeout")
            try:
                await attempt.is_over.wait()
            finally:
                timer.cancel()
                work.cancel()
            if not work.done():
                await asyncio.wait([work], timeout=GRACE_SECONDS)
        else:
            attempt.error = RunCrashed(f"The server stopped {MOST_ATTEMPTS} times during this run, and has given it up")
        await attempt.writer.seal()
        while True:
            try:
                async with self.server.database.transaction() as tx:
                    return await self._end(tx, attempt)
            except Unavailable:
                if self.is_draining:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)

    async def _end(self, tx: Transaction, attempt: Attempt) -> Turn:
        lease, error = attempt.lease, attempt.error
        thread = await threads.hold(tx, lease)
        run = attempt.run | await runs.get(tx, lease.thread_id, attempt.run["run_id"], "cancel_action")
        is_done = attempt.is_complete and (error is None or attempt.stopped_for is not None)
        changes: Row = threads.state_columns(attempt.snapshot) if attempt.snapshot else {"outcome": "idle"}
        last: list[tuple[str, Any]] = [(RUN_DONE, {"status": RUN_DONE, "run_id": run["run_id"]})]
        if is_done or run["cancel_action"]:
            status, output = "success" if is_done else "interrupted", attempt.result()
        elif attempt.stopped_for == "shutdown" or isinstance(error, GraphDrained | Unavailable):
            await runs.update(tx, run["run_id"], status="pending")
            await threads.update(tx, lease.thread_id, holder=None)
            await attempt.writer.finish(tx, ())
            return Turn.AGAIN
        else:
            status = "timeout" if attempt.stopped_for == "timeout" else "error"
            if status == "timeout" or error is None:
                error = TimeoutError(f"The run took more than {self.server.settings.run_timeout:g} seconds")
            tx.after_commit(lambda: log.error("Run %s failed", run["run_id"], exc_info=error))
            output = {"__error__": failure(error)}
            changes |= {"outcome": "error", "error": text(output["__error__"])}
            last.insert(0, ("error", output["__error__"]))
        if run["cancel_action"] == "rollback":
            changes = attempt.earlier_graph
        await close_run(self.server, tx, thread, run, attempt.kwargs, status, text(output), changes | {"holder": None})
        await attempt.writer.finish(tx, last, keeps_earlier=run["cancel_action"] != "rollback")
        return Turn.OVER

    def review_soon(self, thread_id: str | None) -> None:
        if any(thread_id in (None, attempt.lease.thread_id) for attempt in self.attempts):
            self.tasks.spawn(self.review(thread_id))

    async def review(self, thread_id: str | None = None) -> None:
        """Stop the attempts, of one thread or of all, that have been cancelled or have lost their lease."""
        chosen = [each for each in self.attempts if thread_id in (None, each.lease.thread_id)]
        for at in range(0, len(chosen), LARGEST_PAGE):
            page = chosen[at : at + LARGEST_PAGE]
            asked = Where(self.server.database).among("run_id", [each.lease.run_id for each in page])
            sql = f"SELECT run_id, attempt, cancel_action FROM runs WHERE {asked}"
            rows = {row["run_id"]: row for row in await self.server.database.all(sql, asked.parameters)}
            for attempt in page:
                found = rows.get(attempt.lease.run_id)
                if found is None or found["attempt"] > attempt.run["attempt"]:
                    attempt.stop("superseded")
                elif found["cancel_action"]:
                    attempt.stop("cancel")

    async def drain(self, stopped: asyncio.Future[None]) -> None:
        """Let each run end its step, or stop it if that takes too long. `stopped` is the scheduler's end."""
        self.is_draining = True
        for attempt in self.attempts:
            attempt.control.request_drain()
        await asyncio.wait([stopped], timeout=self.server.settings.drain_timeout)
        self.stop_all()
        await stopped

    def stop_all(self) -> None:
        for attempt in self.attempts:
            attempt.stop("shutdown")
