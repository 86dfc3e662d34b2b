"""The one connection on which a worker hears of new jobs, and of what the others do."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable
from typing import Self, cast

import psycopg
from procrastinate.manager import get_channel_for_queues
from psycopg.sql import SQL, Identifier

from graphgen_server.backend import Signals, Topic
from graphgen_server.postgres.database import Connection, PostgresDatabase
from graphgen_server.postgres.queue import QUEUE
from graphgen_server.storage.database import Condition, Transaction

log = logging.getLogger("graphgen.server")

_CHANNEL = "graphgen"
_NOTIFY = f"pg_notify('{_CHANNEL}', ?)"
_PAUSE_SECONDS = 0.25


class Listener(Signals):
    def __init__(self, database: PostgresDatabase, on_job: Callable[[], None]) -> None:
        self._database, self._on_job = database, on_job
        self._name = secrets.token_hex(8)
        self._receivers: list[Callable[[Topic, str], None]] = []

    async def send(self, tx: Transaction, topic: Topic, thread_id: str) -> None:
        await tx.execute(f"SELECT {_NOTIFY}", [f"{self._name} {topic} {thread_id}"])

    def returning(self, topic: Topic, thread_id: str) -> Condition:
        return f" RETURNING {_NOTIFY}", [f"{self._name} {topic} {thread_id}"]

    def subscribe(self, receive: Callable[[Topic, str], None]) -> None:
        self._receivers.append(receive)

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._listen(await self._connect()))
        return self

    async def __aexit__(self, *error: object) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _connect(self) -> Connection:
        connection = await Connection.connect(self._database.conninfo, autocommit=True)
        for channel in (_CHANNEL, *get_channel_for_queues([QUEUE])):
            await connection.execute(SQL("LISTEN {}").format(Identifier(channel)))
        return connection

    async def _listen(self, connection: Connection) -> None:
        while True:
            try:
                async for notice in connection.notifies():
                    self._hear(notice)
            except psycopg.Error:
                log.warning("Lost the connection to Postgres")
            finally:
                await connection.close()
            await self._database.pool.drain()  # the others have gone too, and each would fail one request
            await self._database.spares.drain()
            connection = await self._reconnect()
            log.warning("Connected to Postgres again")
            await self._database.pool.check()  # which also has it connect again
            self._on_job()
            self._tell("missed", "")

    async def _reconnect(self) -> Connection:
        while True:
            with contextlib.suppress(psycopg.Error):
                return await self._connect()
            await asyncio.sleep(_PAUSE_SECONDS)

    def _hear(self, notice: psycopg.Notify) -> None:
        if notice.channel != _CHANNEL:
            return self._on_job()
        match notice.payload.split(" ", 2):
            case [sender, topic, thread_id] if sender != self._name:
                self._tell(cast(Topic, topic), thread_id)

    def _tell(self, topic: Topic, thread_id: str) -> None:
        for receive in self._receivers:
            asyncio.get_running_loop().call_soon(receive, topic, thread_id)
