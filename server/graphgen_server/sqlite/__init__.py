"""The backend for one process: everything in one SQLite file."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from graphgen_server.backend import Backend
from graphgen_server.settings import Settings
from graphgen_server.sqlite.checkpoints import MIGRATIONS, SqliteCheckpoints
from graphgen_server.sqlite.database import open_database
from graphgen_server.sqlite.scheduler import LocalScheduler
from graphgen_server.sqlite.store import open_store
from graphgen_server.storage.migrations import migrate


@asynccontextmanager
async def open_backend(settings: Settings, store_options: dict[str, Any]) -> AsyncIterator[Backend]:
    with open_database(settings.database) as database:
        await migrate(database)
        await migrate(database, "checkpoint", MIGRATIONS)
        async with open_store(database.path, store_options) as store:
            yield Backend(database, SqliteCheckpoints(database), store, LocalScheduler(database, settings.jobs), None)
