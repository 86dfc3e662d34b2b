"""Requests from the server to itself: `get_client()` with no URL, and webhooks to the project's own paths.

They are marked in the ASGI scope, where nothing that comes over a socket can put a mark.
"""

import asyncio
import os
from collections.abc import AsyncIterator, MutableMapping
from contextlib import suppress
from typing import Any

import httpx
from langgraph_sdk._async import client as sdk_client

from graphgen_server.tasks import Tasks

INTERNAL = "graphgen.internal"


class Loopback:
    """Made before the project is imported, since a module may make its client at once."""

    app: Any = None
    loop: asyncio.AbstractEventLoop

    def __init__(self) -> None:
        self.tasks = Tasks()
        self.state: dict[str, Any] = {}  # what the project's lifespan yields

    def serve_the_sdk(self) -> None:
        def transport(**_: Any) -> Transport:
            sdk_client._registered_transports.clear()  # it would grow with each client
            return Transport(self, is_trusted=True)

        # The SDK's own hook reaches only the clients that exist already, and its transport holds a stream back.
        os.environ["__LANGGRAPH_DEFER_LOOPBACK_TRANSPORT"] = "true"
        sdk_client.get_asgi_transport = lambda: transport  # type: ignore[assignment]


class Transport(httpx.AsyncBaseTransport):
    def __init__(self, loopback: Loopback, is_trusted: bool) -> None:
        self.loopback, self.is_trusted = loopback, is_trusted

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self.loopback.app is None:
            raise httpx.ConnectError("The server has not started yet", request=request)
        scope = {
            **{"type": "http", "asgi": {"version": "3.0"}, "http_version": "1.1", "scheme": "http", "root_path": ""},
            **{"method": request.method, "path": request.url.path, "query_string": request.url.query},
            "raw_path": request.url.raw_path.partition(b"?")[0],
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
            **{"client": ("127.0.0.1", 0), "server": ("api", 80), "state": {**self.loopback.state}},
            INTERNAL: self.is_trusted,
        }
        exchange = _Exchange(self.loopback, scope, await request.aread())
        try:
            start = await exchange.next_message()
        except BaseException:
            await exchange.aclose()
            raise
        return httpx.Response(start["status"], headers=start.get("headers", []), stream=exchange)


class _Exchange(httpx.AsyncByteStream):
    """The app runs on the server's event loop. The caller may be on another, in a plain node's thread."""

    def __init__(self, loopback: Loopback, scope: dict[str, Any], body: bytes) -> None:
        self.loopback, self.caller = loopback, asyncio.get_running_loop()
        self.request: list[Any] = [{"type": "http.request", "body": body}]
        self.answer: asyncio.Queue[Any] = asyncio.Queue()
        self.has_left, self.room = asyncio.Event(), asyncio.Semaphore(16)
        loopback.loop.call_soon_threadsafe(lambda: loopback.tasks.spawn(self._serve(scope)))

    async def _serve(self, scope: dict[str, Any]) -> None:
        try:
            await self.loopback.app(scope, self._receive, self._send)
        finally:
            self._pass_on(None)

    async def _receive(self) -> Any:
        if self.request:
            return self.request.pop()
        await self.has_left.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: MutableMapping[str, Any]) -> None:
        if not self.has_left.is_set():
            await self.room.acquire()
            self._pass_on(message)

    def _pass_on(self, message: Any) -> None:
        with suppress(RuntimeError):  # the caller's loop has closed
            self.caller.call_soon_threadsafe(self.answer.put_nowait, message)

    async def next_message(self) -> Any:
        if (message := await self.answer.get()) is None:
            raise httpx.ReadError("The server left its answer unfinished")
        self.loopback.loop.call_soon_threadsafe(self.room.release)
        return message

    async def __aiter__(self) -> AsyncIterator[bytes]:
        has_more = True
        while has_more:
            message = await self.next_message()
            has_more = message.get("more_body", False)
            yield message.get("body", b"")

    async def aclose(self) -> None:
        self.loopback.loop.call_soon_threadsafe(self.has_left.set)
        self.loopback.loop.call_soon_threadsafe(self.room.release)
