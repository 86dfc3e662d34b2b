"""The parts of one server process, joined."""

import asyncio
from weakref import WeakValueDictionary

from graphgen_server.backend import Backend, Topic
from graphgen_server.clock import now
from graphgen_server.errors import Refusal
from graphgen_server.project.graphs import GraphSource
from graphgen_server.project.loopback import Loopback
from graphgen_server.project.manifest import Project
from graphgen_server.runs import crons
from graphgen_server.runs.executor import Executor
from graphgen_server.runs.webhook_policy import WebhookPolicy
from graphgen_server.runs.webhooks import Webhooks
from graphgen_server.settings import Settings
from graphgen_server.storage import assistants
from graphgen_server.streams.hub import Hub
from graphgen_server.tasks import Tasks

_SWEPT_AT_ONCE = 200  # rows


class Server:
    def __init__(self, settings: Settings, project: Project, backend: Backend, loopback: Loopback) -> None:
        self.settings, self.project, self.backend, self.loopback = settings, project, backend, loopback
        self.database = backend.database
        self.reading_saver = backend.checkpoints.saver(None)
        self.hub = Hub(backend)
        self.executor = Executor(self)
        self.webhooks = Webhooks(self.database, WebhookPolicy(project.served), loopback)
        defaults = [assistants.default(name, source.description) for name, source in project.graphs.items()]
        self.defaults = {assistant["assistant_id"]: assistant for assistant in defaults}
        self.edit_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # by thread
        self.tickers = Tasks()
        self.is_started = False

    def source(self, graph_id: str) -> GraphSource:
        if graph_id not in self.project.graphs:
            raise Refusal(404, f"Graph {graph_id!r} not found. The graphs are: {', '.join(self.project.graphs)}.")
        return self.project.graphs[graph_id]

    async def prepare(self) -> None:
        """All that requests need. The project's lifespan may make some before runs begin."""
        await assistants.register_defaults(self.database, list(self.defaults.values()))
        if self.backend.signals:
            self.backend.signals.subscribe(self._receive)

    async def start(self) -> None:
        await self.backend.scheduler.start(self.executor.execute)
        self.is_started = True
        self.tickers.repeat(0.5, lambda: crons.fire_due(self))
        self.tickers.repeat(1, self.webhooks.send_due)
        self.tickers.repeat(5, self._sweep)
        self.tickers.repeat(3, self.executor.review)  # a signal may be lost

    async def stop(self) -> None:
        """What has not ended stays queued, for the next start or for another worker."""
        if self.is_started:
            self.is_started = False
            await self.tickers.cancel()
            await self.executor.drain(asyncio.ensure_future(self.backend.scheduler.stop()))
        self.hub.close()

    async def close(self) -> None:
        await self.stop()
        if self.webhooks.tasks.running:
            await asyncio.wait(self.webhooks.tasks.running, timeout=2)
        for tasks in self.webhooks.tasks, self.loopback.tasks, self.hub.tasks:
            await tasks.cancel()

    def _receive(self, topic: Topic, thread_id: str) -> None:
        if topic != "cancel":
            self.hub.wake(thread_id or None)
        if topic != "frames":
            self.executor.review_soon(thread_id or None)

    async def _sweep(self) -> None:
        for table, key, column in ("threads", "thread_id", "forget_at"), ("frames", "thread_id, last_id", "expires_at"):
            expired = f"SELECT {key} FROM {table} WHERE {column} <= ? LIMIT {_SWEPT_AT_ONCE}"
            while await self.database.execute(f"DELETE FROM {table} WHERE ({key}) IN ({expired})", [now()]):
                await asyncio.sleep(0)
