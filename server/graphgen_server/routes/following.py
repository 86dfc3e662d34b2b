"""Answers that last as long as a run: event streams, and the result that `wait` and `join` give."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import ExitStack, aclosing, suppress
from typing import Any

import orjson
from starlette.types import Receive, Scope, Send

from graphgen_server.encoding import dumps
from graphgen_server.errors import Refusal, Unavailable
from graphgen_server.runs.chunks import mode_of
from graphgen_server.server import Server
from graphgen_server.settings import HEARTBEAT_SECONDS
from graphgen_server.storage import runs
from graphgen_server.streams.frames import RUN_DONE, Frame
from graphgen_server.streams.reader import Reader, ShuttingDown, gap

STALL_SECONDS = 60  # for which a client may take nothing, before it is dropped
_IN_EVERY_MODE = ("metadata", "error", "gap")


class Following:
    """Sends `body` as it comes. `on_leave` is called if the client goes first."""

    def __init__(
        self,
        stack: ExitStack,
        body: AsyncGenerator[bytes],
        media_type: str,
        headers: dict[str, str],
        on_leave: Callable[[], Awaitable[object]] | None = None,
    ) -> None:
        self.stack, self.body, self.on_leave = stack.pop_all(), body, on_leave
        headers = {**headers, "content-type": media_type, "cache-control": "no-store", "x-accel-buffering": "no"}
        self.headers = [(name.encode(), value.encode()) for name, value in headers.items()]
        self.blocked_since: float | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def has_left() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        loop = asyncio.get_running_loop()
        sending, leaving = loop.create_task(self._send(send)), loop.create_task(has_left())
        try:
            while not (sending.done() or leaving.done()):
                await asyncio.wait([sending, leaving], timeout=STALL_SECONDS / 4, return_when=asyncio.FIRST_COMPLETED)
                if self.blocked_since and loop.time() - self.blocked_since > STALL_SECONDS:
                    break
            if sending.done():
                with suppress(ShuttingDown, Unavailable):  # an answer that is cut off makes the SDKs reconnect
                    sending.result()
            elif self.on_leave:
                with suppress(Refusal, Unavailable):
                    await self.on_leave()
        finally:
            sending.cancel()
            leaving.cancel()
            self.stack.close()

    async def _send(self, send: Send) -> None:
        loop = asyncio.get_running_loop()
        async with aclosing(self.body):
            await send({"type": "http.response.start", "status": 200, "headers": self.headers})
            async for piece in self.body:
                self.blocked_since = loop.time()
                await send({"type": "http.response.body", "body": piece, "more_body": True})
                self.blocked_since = None
        await send({"type": "http.response.body", "body": b""})


def run_reader(server: Server, thread_id: str, run_id: str, only_end: bool) -> Reader:
    async def is_over() -> bool:
        run = await runs.find(server.database, thread_id, run_id, "status")
        return run is None or runs.is_finished(run)

    return Reader(server.hub, thread_id, run_id, is_over, only_end)


def as_events(frames: Iterable[Frame]) -> bytes:
    return b"".join(
        b"event: %s\ndata: %s\n%s\n" % (event.encode(errors="replace"), data, b"id: %d\n" % id if id else b"")
        for id, _, event, data in frames
    )


async def events(reader: Reader, show: Callable[[Frame], Frame | None], first: Frame | None) -> AsyncGenerator[bytes]:
    if first:
        yield as_events([first])
    loop = asyncio.get_running_loop()
    sent_at = loop.time()
    async with aclosing(reader.batches()) as batches:
        async for batch in batches:
            piece = as_events(filter(None, map(show, batch)))
            # Frames that the client has not asked for are silence to it.
            if piece or not batch or loop.time() - sent_at > HEARTBEAT_SECONDS:
                yield piece or b": heartbeat\n\n"
                sent_at = loop.time()


async def run_events(
    server: Server, reader: Reader, modes: Iterable[str] = (), first: Frame | None = None, has_missed_end: bool = False
) -> AsyncGenerator[bytes]:
    """`has_missed_end`: the client wants frames that the run, which has ended, may no longer have."""
    wanted = {*modes, *_IN_EVERY_MODE} if modes else None

    def show(frame: Frame) -> Frame | None:
        return None if frame.event == RUN_DONE or (wanted and mode_of(frame.event) not in wanted) else frame

    with suppress(ShuttingDown):  # the SDKs see that the run is still live, and come back
        async with aclosing(events(reader, show, first)) as pieces:
            async for piece in pieces:
                yield piece
        if has_missed_end and not reader.has_seen_end:
            yield as_events([gap("expired")])
            run = await runs.find(server.database, reader.thread_id, reader.run_id or "", "status, output")
            if run and run["status"] in ("error", "timeout"):
                yield as_events([Frame(0, "", "error", dumps(orjson.loads(run["output"])["__error__"]))])


async def result(server: Server, reader: Reader, instead: Any = None) -> AsyncGenerator[bytes]:
    """Newlines until the run has ended, and then its output, or `instead`."""
    async for batch in reader.batches():
        if not batch:
            yield b"\n"
    if instead is not None:
        yield dumps(instead)
    elif run := await runs.find(server.database, reader.thread_id, reader.run_id or "", "output"):
        yield run["output"].encode()
    else:
        yield dumps({"__error__": {"error": "RunDeleted", "message": "The run was rolled back, or its thread deleted"}})
