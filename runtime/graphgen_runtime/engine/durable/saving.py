"""Calling a saver: `Access`, for sync and async runs alike, and the writers, which store a run's saves in order.

As on LangGraph, a saver that may wait is called beside the run: on a thread of the run's own, or in asyncio tasks.
After one failure nothing more is stored, since the thread would have a gap.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Sized
from contextvars import Context, copy_context
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.allowance import thread_allowance
from graphgen_runtime.engine.core.config import Config, patch_configurable
from graphgen_runtime.engine.names import CONF
from graphgen_runtime.engine.storage.allowlist import allowlist_for, strict_msgpack
from graphgen_runtime.engine.storage.records import Writes, is_stock, never_waits

if TYPE_CHECKING:
    from threading import Thread


class Access:
    def __init__(self, saver: Any, is_async: bool) -> None:
        self.saver = saver
        self.is_async = is_async

    def method(self, name: str) -> Any:
        return getattr(self.saver, f"a{name}" if self.is_async else name)

    async def call(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        result = self.method(name)(*arguments, **keywords)
        return await result if self.is_async else result

    async def history(self, config: Config, **query: Any) -> list[Any]:
        found = self.method("list")(config, **query)
        return [saved async for saved in found] if self.is_async else list(found)

    async def put_writes(self, config: Config, writes: Writes, task_id: str, path: str = "") -> None:
        result = self.to_put_writes(config, writes, task_id, path)()
        if self.is_async:
            await result

    def to_put_writes(self, config: Config, writes: Writes, task_id: str, path: str) -> Callable[[], Any]:
        name = "aput_writes" if self.is_async else "put_writes"
        method = getattr(self.saver, name)
        takes_path = is_stock(self.saver, name) or _takes_path(getattr(method, "__func__", method))
        return partial(method, config, writes, task_id, *[path] * takes_path)

    async def is_superseded(self, config: Config, saved: Any) -> bool:
        """Whether `config` names a checkpoint that is no longer its thread's latest."""
        if saved is None or not config[CONF].get("checkpoint_id"):
            return False
        latest = await self.call("get_tuple", patch_configurable(config, {"checkpoint_id": None}))
        return latest is not None and latest.checkpoint["id"] != saved.checkpoint["id"]


@lru_cache(maxsize=64)
def _takes_path(put_writes: Any) -> bool:
    """Savers that were written for early LangGraph releases have no such parameter."""
    from inspect import signature

    return "task_path" in signature(put_writes).parameters


def allowing_schemas(saver: Any, graph: Any) -> Any:
    """Under strict msgpack, the saver or cache with leave to load the types that the graph's schemas name."""
    program = graph.program
    if program.allowlist is None:
        program.allowlist = strict_msgpack() and allowlist_for([*program.schemas, graph.context_schema])
    if program.allowlist is False or not hasattr(saver, "with_allowlist"):
        return saver
    return saver.with_allowlist(program.allowlist)


def with_checkpoint_map(config: Config | None, metadata: Any) -> Any:
    """A subgraph's config also names the checkpoint that each graph above it was at."""
    if config is None or not (metadata and metadata.get("parents")):
        return config
    own = {config[CONF]["checkpoint_ns"]: config[CONF]["checkpoint_id"]}
    return patch_configurable(config, {"checkpoint_map": {**metadata["parents"], **own}})


Save = Callable[[], Any]

# A run that is further ahead than either of these waits.
LONGEST_BACKLOG = 1000  # saves
MOST_UNENCODED_STEPS = 32  # checkpoints that still hold on to their state
# Quick nodes never let go of the GIL, so a run pauses for its thread, for less time than LangGraph's steps take.
STEPS_BETWEEN_PAUSES = 16
FIRST_PAUSE, LATER_PAUSE = 0.002, 0.005  # seconds, at most
IN_MEMORY_DELAY = 0.005  # seconds for which the thread leaves a database in memory to the run
_EXIT_CHECK_SECONDS = 0.1
_FEWEST_THREADS = 8  # under a cap on memory that allows fewer, they are all left to the nodes


def writer_for(access: Access, durability: str | None) -> Writer:
    saver = access.saver
    has_own_way = is_stock(saver, "put", "put_writes") and never_waits(saver.serde)
    if has_own_way and access.is_async:
        has_own_way = is_stock(saver, "aput", "aput_writes")
    own_way = saver._way_to_save_runs() if has_own_way else None
    if own_way and not own_way.may_wait:
        return DirectWriter(access, own_way)
    if access.is_async:
        return TaskWriter(access, durability)
    return BatchWriter(access, durability, own_way) if own_way else ThreadWriter(access, durability)


class Writer:
    error: BaseException | None = None

    def __init__(self, access: Access, durability: str | None) -> None:
        self.access = access
        self.allowed_backlog = 0 if durability == "sync" else LONGEST_BACKLOG
        self.submitted = 0
        self.step_ends: deque[int] = deque(maxlen=MOST_UNENCODED_STEPS)  # `submitted`, after each recent checkpoint

    def _is_too_many(self, unsaved: int) -> bool:
        ends = self.step_ends
        return unsaved > self.allowed_backlog or (len(ends) == ends.maxlen and self.submitted - unsaved < ends[0])

    @property
    def is_behind(self) -> bool:
        """Whether the run has to call `wait` before its next step."""
        return False

    def start_at(self, config: Config) -> None:
        """The run has loaded the checkpoint that `config` names, if any, and has saved nothing yet."""
        self.config = config

    def put(self, checkpoint: Any, metadata: Any, new_versions: Any) -> None:
        """Store a child of the last checkpoint. The writer may keep all three, so the caller never changes them."""
        config, self.config = self.config, patch_configurable(self.config, {"checkpoint_id": checkpoint["id"]})
        self.submit(partial(self.access.method("put"), config, checkpoint, metadata, new_versions))
        self.submitted += 1
        self.step_ends.append(self.submitted)

    def put_writes(self, writes: Any, task_id: str, path: str) -> None:
        self.submit(self.access.to_put_writes(self.config, writes, task_id, path))
        self.submitted += 1

    def submit(self, save: Save) -> None:
        raise NotImplementedError

    def check(self) -> None:
        if self.error is not None:
            raise self.error

    async def wait(self) -> None:
        """Return once all that was submitted is stored, or raise why it is not. Every run calls this last."""
        self.check()


class DirectWriter(Writer):
    """For a saver that never waits. What fails there is raised at once."""

    is_behind = False

    def __init__(self, access: Access, own_way: Any) -> None:
        self.access, self.own_way = access, own_way

    def start_at(self, config: Config) -> None:
        target = self.own_way(self.access.saver, config)
        self.put, self.put_writes = target.put, target.put_writes  # type: ignore[method-assign]


class ThreadWriter(Writer):
    """Saves on one thread, which the first save starts and the run's last `wait` joins. Without one, in place."""

    worker: Thread | None = None
    is_idle = is_ending = run_goes_on = False
    steps = 0

    def __init__(self, access: Access, durability: str | None) -> None:
        import threading

        super().__init__(access, durability)
        self.threading = threading  # a stream may be closed while Python exits, when nothing can be imported
        self.backlog: deque[tuple[Context, Save]] = deque()  # a save leaves it when it has ended
        self.unsaved: Sized = self.backlog
        self.lock = threading.RLock()
        self.changed = threading.Condition(self.lock)
        is_bound = is_stock(access.saver, "_is_bound_to_a_thread") and access.saver._is_bound_to_a_thread()
        self.only_thread = threading.get_ident() if is_bound else None
        self.wants_thread = not is_bound and thread_allowance() >= _FEWEST_THREADS

    @property
    def is_behind(self) -> bool:
        # The `wait` that follows is not the run's last, and so leaves the thread running.
        self.run_goes_on = self._is_too_many(len(self.unsaved))
        return self.run_goes_on or self.error is not None

    def put(self, checkpoint: Any, metadata: Any, new_versions: Any) -> None:
        super().put(checkpoint, metadata, new_versions)
        self._let_the_thread_work()

    def _let_the_thread_work(self) -> None:
        if self.steps % STEPS_BETWEEN_PAUSES == 0 and self.worker:
            with self.lock:
                self.changed.wait_for(lambda: not self.backlog, LATER_PAUSE if self.steps else FIRST_PAUSE)
        self.steps += 1

    def submit(self, save: Save) -> None:
        with self.lock:
            self.backlog.append((copy_context(), save))
            if self.is_idle:
                self.is_idle = False
                self.changed.notify_all()
            elif not (self.worker or self._start()) and self.only_thread in (None, self.threading.get_ident()):
                self._save_all()

    def _start(self) -> bool:
        if not self.wants_thread or self._program_has_ended():
            return False
        self.is_ending = False
        # Not a daemon, so what was submitted is stored even if the program abandons its stream and exits.
        worker = self.threading.Thread(target=self._work, name="graphgen-saver", daemon=False)
        try:
            worker.start()
            self.worker = worker
        except RuntimeError:
            self.wants_thread = False
        return self.wants_thread

    def _program_has_ended(self) -> bool:
        return sys.is_finalizing() or not self.threading.main_thread().is_alive()

    def _work(self) -> None:
        with self.lock:
            if self.worker is not self.threading.current_thread():  # Ctrl-C came while it was starting
                return
        while True:
            self._save_all()
            with self.lock:
                self.changed.notify_all()
                while not self.backlog:
                    self.is_idle = not (self.is_ending or self._program_has_ended())
                    if not self.is_idle:
                        self.worker = None
                        return
                    self.changed.wait(_EXIT_CHECK_SECONDS)

    def _save_all(self) -> None:
        while self.backlog:
            context, save = self.backlog[0]
            try:
                if self.error is None:
                    context.run(save)
            except BaseException as error:  # for the run's own thread to raise
                self.error = error
            del self.backlog[0]

    async def wait(self) -> None:
        run_goes_on, self.run_goes_on = self.run_goes_on, False
        with self.lock:
            worker = self.worker
            self.is_ending = not run_goes_on
            if worker is None:
                self._save_all()
                return self.check()
            if worker is self.threading.current_thread():  # the garbage collector is closing an abandoned stream
                return None
            self.changed.notify_all()
            self.changed.wait_for(lambda: not self.backlog)
            if run_goes_on and self.error is None:
                return None
            self.is_ending = True
            self.changed.notify_all()
        worker.join()
        return self.check()


class BatchWriter(ThreadWriter):
    """For a saver that encodes a save at once, and later stores together all those that it has.

    A database in memory has nothing to wait for, so the run stores its saves itself where it would pause for the
    thread. The thread takes those that a slow node or a busy connection leaves lying.
    """

    def __init__(self, access: Access, durability: str | None, own_way: Any) -> None:
        super().__init__(access, durability)
        self.own_way = own_way
        if durability in ("sync", "exit"):  # the run would only wait for the thread
            self.wants_thread = False

    def start_at(self, config: Config) -> None:
        self.batch = self.own_way(self.access.saver, config)
        self.unsaved = self.batch.queue
        self.is_in_memory = self.wants_thread and self.batch.is_in_memory()

    def put(self, checkpoint: Any, metadata: Any, new_versions: Any) -> None:
        self.batch.put(checkpoint, metadata)
        self._flush_soon()
        if not self.is_in_memory:
            return self._let_the_thread_work()
        if self.steps % STEPS_BETWEEN_PAUSES == 0:
            self.batch.store_if_free()
            self.error = self.error or self.batch.error
        self.steps += 1

    def put_writes(self, writes: Any, task_id: str, path: str) -> None:
        self.batch.put_writes(writes, task_id, path)
        self._flush_soon()

    def _flush_soon(self) -> None:
        if len(self.backlog) < 2 or not self.worker:  # a second one has not begun, and will find this save
            self.submit(self._flush_after_delay if self.is_in_memory else self.batch.flush)

    def _flush_after_delay(self) -> None:
        with self.lock:
            if self.worker is self.threading.current_thread():
                self.changed.wait_for(lambda: self.is_ending, IN_MEMORY_DELAY)
        self.batch.flush()


class TaskWriter(Writer):
    """Gives each save an asyncio task, which waits for the one before."""

    last: Any = None
    backlog = 0

    @property
    def is_behind(self) -> bool:
        return self._is_too_many(self.backlog) or self.error is not None

    def submit(self, save: Save) -> None:
        self.last = sys.modules["asyncio"].create_task(self._save_after(self.last, save))
        self.backlog += 1

    async def _save_after(self, previous: Any, save: Save) -> None:
        try:
            if previous is not None:
                await previous
                del previous
            if self.error is None:
                await save()
        except BaseException as error:
            self.error = self.error or error
            if not isinstance(error, Exception):
                raise
        finally:
            self.backlog -= 1

    async def wait(self) -> None:
        if self.last is not None and not self.last.done():
            # Cancelling the run must not cancel a save halfway.
            await sys.modules["asyncio"].wait([self.last])
        self.check()
