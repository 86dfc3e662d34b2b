"""The backend for Postgres, which any number of workers share."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from graphgen_server.backend import Backend
from graphgen_server.postgres.checkpoints import PostgresCheckpoints
from graphgen_server.postgres.database import open_database
from graphgen_server.postgres.listener import Listener
from graphgen_server.postgres.queue import Queue
from graphgen_server.postgres.schema import set_up
from graphgen_server.postgres.store import open_store
from graphgen_server.settings import Settings


@asynccontextmanager
async def open_backend(settings: Settings, store_options: dict[str, Any]) -> AsyncIterator[Backend]:
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(open_database(settings.database))
        await set_up(database)
        store = await stack.enter_async_context(open_store(database, store_options))
        queue = Queue(database, settings.jobs)
        listener = await stack.enter_async_context(Listener(database, on_job=queue.wake))
        yield Backend(database, PostgresCheckpoints(database), store, queue, listener)
