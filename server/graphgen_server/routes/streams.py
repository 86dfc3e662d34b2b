"""Joining a run that exists, and following a thread."""

from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing, suppress
from functools import partial
from typing import Any, Literal
from uuid import UUID

from graphgen_server import bodies
from graphgen_server.errors import not_found
from graphgen_server.routes import following
from graphgen_server.routes.call import Call
from graphgen_server.routes.following import Following
from graphgen_server.runs import stopping
from graphgen_server.storage import runs, threads
from graphgen_server.storage.database import Row
from graphgen_server.streams.frames import IDS_PER_TURN, RUN_DONE, Frame
from graphgen_server.streams.reader import Reader, ShuttingDown, gap

EVENT_STREAM = "text/event-stream; charset=utf-8"
_THREAD_MODES = list[Literal["run_modes", "lifecycle", "state_update"]]


def locations(thread_id: str, run_id: str, rejoin_at: str) -> dict[str, str]:
    """They lack `mount_prefix`, since the SDKs put their own URL before them."""
    run = f"/threads/{thread_id}/runs/{run_id}"
    return {"content-location": run, "location": f"{run}/{rejoin_at}"}


async def _joined(call: Call) -> tuple[Row, Row, Any]:
    """The thread, the run, and what to do if the client leaves."""
    run_id = call.id("run_id")
    if "thread_id" in call.request.path_params:
        thread_id = call.id("thread_id")
    elif found := await call.database.one("SELECT thread_id FROM runs WHERE run_id = ?", [run_id]):
        thread_id = found["thread_id"]
    else:
        raise not_found("Run", run_id)
    filter = await call.thread_filter("read", thread_id, run_id=UUID(run_id))
    if (thread := await threads.find(call.database, thread_id, filter, lingering=True)) is None:
        raise not_found("Run", run_id)
    run = await runs.get(call.database, thread_id, run_id, "run_id, status, attempt")
    on_leave = None
    if call.query("cancel_on_disconnect", bool, False):
        filter = await call.thread_filter("update", thread_id, action="interrupt", metadata={})
        on_leave = partial(
            stopping.cancel, call.server, thread_id, filter, [run_id], "interrupt", "client_disconnected"
        )
    return thread, run, on_leave


def _last_event_id(call: Call, thread: Row) -> tuple[int | None, Frame | None]:
    """Where to start, and a notice if the id is not one of ours."""
    given = call.request.headers.get("last-event-id")
    if not given:
        return None, None
    if given in ("-1", "-", "0-0"):
        return 0, None
    if given.isdecimal() and len(given) < 20 and int(given) // IDS_PER_TURN <= thread["turn"]:
        return int(given), None
    return None, gap("unknown_id")


async def join(call: Call) -> Following:
    thread, run, on_leave = await _joined(call)
    thread_id, run_id = thread["thread_id"], run["run_id"]
    with ExitStack() as stack:
        reader = stack.enter_context(following.run_reader(call.server, thread_id, run_id, only_end=True))
        await reader.start_after(None)
        body = following.result(call.server, reader)
        return Following(stack, body, "application/json", locations(thread_id, run_id, "join"), on_leave)


async def join_stream(call: Call) -> Following:
    modes = bodies.checked(call.query_list("stream_mode"), list[bodies.StreamMode], "stream_mode")
    thread, run, on_leave = await _joined(call)
    thread_id, run_id = thread["thread_id"], run["run_id"]
    after, notice = _last_event_id(call, thread)
    headers = locations(thread_id, run_id, "stream")
    if modes:  # a reconnect has only this
        headers["location"] += "?" + "&".join(f"stream_mode={mode}" for mode in dict.fromkeys(modes))
    with ExitStack() as stack:
        reader = stack.enter_context(following.run_reader(call.server, thread_id, run_id, only_end=False))
        await reader.start_after(after)
        body = following.run_events(call.server, reader, modes, notice, has_missed_end=bool(after))
        return Following(stack, body, EVENT_STREAM, headers, on_leave)


async def follow_thread(call: Call) -> Following:
    given = call.query_list("stream_mode", "stream_modes") or ["run_modes"]
    modes, thread_id = bodies.checked(given, _THREAD_MODES, "stream_mode"), call.id("thread_id")
    filter = await call.thread_filter("read", thread_id)
    thread = await threads.get(call.database, thread_id, filter)
    after, notice = _last_event_id(call, thread)
    if after and after // IDS_PER_TURN < thread["turn"]:
        sql = "SELECT 1 FROM frames WHERE thread_id = ? AND last_id BETWEEN ? AND ? LIMIT 1"
        following_turn = (after // IDS_PER_TURN + 1) * IDS_PER_TURN
        if not await call.database.one(sql, [thread_id, following_turn, following_turn + IDS_PER_TURN]):
            notice = gap("expired")

    async def is_over() -> bool:
        """Once the thread is deleted, its id is free for anyone."""
        found = await threads.find(call.database, thread_id, filter, "created_at")
        return found is None or found["created_at"] != thread["created_at"]

    def show(frame: Frame) -> Frame | None:
        if frame.event in (RUN_DONE, "metadata"):
            return frame._replace(event="metadata") if {"lifecycle", "run_modes"}.intersection(modes) else None
        mode = "state_update" if frame.event == "state_update" else "run_modes"
        return frame if mode in modes or frame.event == "gap" else None

    async def body() -> AsyncGenerator[bytes]:
        with suppress(ShuttingDown):
            async with aclosing(following.events(reader, show, notice)) as pieces:
                async for piece in pieces:
                    yield piece

    with ExitStack() as stack:
        reader = stack.enter_context(Reader(call.server.hub, thread_id, None, is_over))
        await reader.start_after(after)
        return Following(stack, body(), EVENT_STREAM, {})
