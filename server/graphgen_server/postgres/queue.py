"""Runs as procrastinate's jobs. A job's lock is its thread, which gives each thread one run at a time, in order.

procrastinate's own worker is not used: it stops at the first lost connection, and it ends a job even when another
worker has been given that job since. This one calls the same functions in the database, and checks first.
"""

import asyncio
import contextlib
import logging
import time
from contextvars import ContextVar
from dataclasses import dataclass

import orjson
import psycopg

from graphgen_server.backend import Execute, Scheduler, Turn
from graphgen_server.errors import Superseded, Unavailable
from graphgen_server.postgres.database import PostgresDatabase
from graphgen_server.postgres.heartbeat import STALLED_SECONDS, Heartbeat
from graphgen_server.storage.database import Transaction

log = logging.getLogger("graphgen.server")

QUEUE = "graphgen"

_POLL_SECONDS = 0.5  # for delayed jobs, and for notices that were lost
_RESCUE_SECONDS = 2.0
_FORGET_WORKER_SECONDS = 24 * 3600

# A delayed job has no lock, or it would hold up its thread. It gets one when it is due, and keeps its place.
_DEFER = f"""SELECT procrastinate_defer_jobs_v1(ARRAY[
    ROW('{QUEUE}', 'run', 0, ?::text, NULL, ?::jsonb, now() + make_interval(secs => ?::float8))
]::procrastinate_job_to_defer_v1[])"""
# The thread's earlier jobs that are due get theirs with it, even if another worker has them, so that none is overtaken.
_GIVE_LOCK = """UPDATE procrastinate_jobs SET lock = ?, status = 'todo', attempts = attempts + 1 WHERE id IN (
    SELECT id FROM procrastinate_jobs WHERE lock IS NULL AND args ->> 'thread_id' = ? AND id <= ?
    AND (scheduled_at > now()) IS NOT TRUE ORDER BY id FOR UPDATE)"""
_FETCH = f"""SELECT id, attempts, args ->> 'thread_id' AS thread_id, args ->> 'run_id' AS run_id, lock
    FROM procrastinate_fetch_job_v2(ARRAY['{QUEUE}'], ?) WHERE id IS NOT NULL"""
# Each retry adds to `attempts`, so this finds a job only if nobody has been given it since.
_STILL_HELD = "(SELECT id FROM procrastinate_jobs WHERE id = ? AND attempts = ? AND status = 'doing' FOR UPDATE) AS job"
_RETRY = f"SELECT procrastinate_retry_job_v2(id, NULL, NULL, NULL, NULL) FROM {_STILL_HELD}"
_FINISH = f"""SELECT procrastinate_finish_job_v1(id, 'succeeded', true),
    EXISTS (SELECT FROM procrastinate_jobs WHERE lock = ? AND status = 'todo') AS has_next FROM {_STILL_HELD}"""
_STALLED = """SELECT job.id, attempts, worker_id FROM procrastinate_jobs AS job
    LEFT JOIN procrastinate_workers AS worker ON worker.id = worker_id
    WHERE status = 'doing'
    AND (worker.id IS NULL OR worker.id = ? OR (?::boolean AND last_heartbeat < now() - make_interval(secs => ?)))"""


@dataclass
class _Job:
    id: int
    attempts: int
    thread_id: str
    run_id: str
    lock: str | None
    asked_at: float
    is_released: bool = False  # by this worker; a task that a node left running may then write, as anything may


_CURRENT: ContextVar[_Job | None] = ContextVar("job", default=None)


async def check_job_is_held(tx: Transaction) -> None:
    """In a run that another worker has taken over, raise Superseded. If not, none can until `tx` ends."""
    job = _CURRENT.get()
    if job and not job.is_released and not await tx.one(f"SELECT 1 FROM {_STILL_HELD}", [job.id, job.attempts]):
        if not job.is_released:
            raise Superseded(f"run {job.run_id} has passed to another worker")


class Queue(Scheduler):
    def __init__(self, database: PostgresDatabase, jobs: int) -> None:
        self._database, self._most = database, jobs
        self._running: dict[tuple[int, int], asyncio.Task[None]] = {}  # by a job's id and attempts
        self._awake = asyncio.Event()
        self._is_stopping = False
        self._fetching: asyncio.Task[None] | None = None

    async def enqueue(self, tx: Transaction, thread_id: str, run_id: str, delay: float) -> None:
        arguments = orjson.dumps({"thread_id": thread_id, "run_id": run_id}).decode()
        await tx.execute(_DEFER, [None, arguments, delay] if delay > 0 else [thread_id, arguments, None])
        tx.after_commit(self.wake)  # sooner than the others hear of it, so most streams stay in one process

    async def confirm(self, tx: Transaction) -> None:
        job = _CURRENT.get()
        if job and time.monotonic() - job.asked_at > STALLED_SECONDS / 4:  # sooner, it cannot have been taken over
            await check_job_is_held(tx)

    def wake(self) -> None:
        self._awake.set()

    async def start(self, execute: Execute) -> None:
        self._execute = execute
        await self._database.execute("SELECT procrastinate_prune_stalled_workers_v1(?)", [_FORGET_WORKER_SECONDS])
        self._heartbeat = Heartbeat(self._database.conninfo, await self._register())
        self._heartbeat.start()
        self._fetching = asyncio.create_task(self._fetch_until_stopped())

    async def stop(self) -> None:
        if self._fetching is None:
            return
        self._is_stopping = True
        self.wake()
        await asyncio.wait([self._fetching])
        if self._running:
            await asyncio.wait(list(self._running.values()))
        self._heartbeat.stopped.set()
        with contextlib.suppress(Unavailable):
            await self._database.execute("SELECT procrastinate_unregister_worker_v1(?)", [self._heartbeat.worker_id])

    async def _register(self) -> int:
        (row,) = await self._database.all("SELECT worker_id FROM procrastinate_register_worker_v1()")
        return int(row["worker_id"])

    async def _fetch_until_stopped(self) -> None:
        rescue_at = 0.0
        while not self._is_stopping:
            self._awake.clear()
            now = self._heartbeat.loop_seen_at = time.monotonic()
            try:
                if now > rescue_at:
                    rescue_at = now + _RESCUE_SECONDS
                    await self._rescue()
                if len(self._running) < self._most and await self._fetch():
                    continue
            except Unavailable:
                pass
            except Exception:
                log.exception("Could not take a run from the queue")
            timer = asyncio.get_running_loop().call_later(_POLL_SECONDS, self.wake)
            await self._awake.wait()
            timer.cancel()

    async def _fetch(self) -> bool:
        """Whether there may be more."""
        asked_at = time.monotonic()
        try:
            row = await self._database.one(_FETCH, [self._heartbeat.worker_id])
        except psycopg.errors.UniqueViolation:  # another worker has just taken a job with the same lock
            return True
        except psycopg.errors.ForeignKeyViolation:  # this worker was frozen for so long that it was forgotten
            self._heartbeat.worker_id = await self._register()
            return True
        if row:
            job = _Job(**row, asked_at=asked_at)
            self._running[job.id, job.attempts] = asyncio.create_task(self._work(job))
        return row is not None

    async def _work(self, job: _Job) -> None:
        _CURRENT.set(job)
        should_fetch = True
        try:
            if not job.lock:
                await self._database.execute(_GIVE_LOCK, [job.thread_id, job.thread_id, job.id])
            elif await self._execute(job.thread_id, job.run_id) is Turn.OVER:
                job.is_released = True
                row = await self._database.one(_FINISH, [job.thread_id, job.id, job.attempts])
                should_fetch = bool(row and row["has_next"])  # the end of a job notifies no one
            else:
                if not self._is_stopping:
                    await asyncio.sleep(_POLL_SECONDS)
                await self._database.execute(_RETRY, [job.id, job.attempts])
        except Unavailable:
            pass  # `_rescue` finds the job
        except Exception:
            log.exception("Could not hand run %s back to the queue", job.run_id)
        finally:
            if should_fetch or len(self._running) >= self._most:
                self.wake()
            del self._running[job.id, job.attempts]

    async def _rescue(self) -> None:
        """Queue again the jobs of stalled workers, and those of this one whose fetch or end was cut off."""
        me = self._heartbeat.worker_id
        ours = set(self._running)  # no job is fetched meanwhile
        for job in await self._database.all(_STALLED, [me, self._heartbeat.is_steady, STALLED_SECONDS]):
            if (job["id"], job["attempts"]) not in ours:
                if await self._database.execute(_RETRY, [job["id"], job["attempts"]]) and job["worker_id"] != me:
                    log.warning("Took over a run from a worker that has stopped answering")
