"""The server's memory over many runs, and then while a reader stalls. Exits with 1 unless it stays flat.

python -m benchmarks.serving.memory [--runs 20000] [--postgres]
"""

import argparse
import asyncio
import json
import shutil
import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import aiohttp

from benchmarks.serving.load import one_run, usage
from tests.support.postgres import postgres
from tests.support.served import SERVE, served

CLIENTS = 20
ALLOWED_GROWTH = 5  # MB, after the first fifth of the runs
ALLOWED_FOR_A_STALL = 25  # MB; a reader's backlog is 16
SMALL_FRAMES = 200_000  # as tokens are


async def post(http, path, **body):
    async with http.post(path, json=body) as response:
        return await response.json()


async def some_run(http, number):
    """Mostly what a chat page does, and now and then each other way in which a run can end."""
    match number % 20:
        case 0:
            await one_run(http, "chat")
        case 1:
            assert (await post(http, "/runs/wait", assistant_id="echo", input={"text": "a"}))["text"] == "A"
        case 2:
            assert "__error__" in await post(http, "/runs/wait", assistant_id="echo", input={}, stream_resumable=True)
        case 3:
            body = {"assistant_id": "ticks", "input": {"text": "a", "left": 1000}, "on_disconnect": "cancel"}
            async with http.post("/runs/stream", json=body) as response:
                await response.content.readline()
                response.close()
        case _:
            await one_run(http, "echo")


async def make_runs(url, count):
    numbers = iter(range(count))

    async def client():
        for number in numbers:
            await some_run(http, number)

    async with aiohttp.ClientSession(url, raise_for_status=True) as http:
        await asyncio.gather(*(client() for _ in range(CLIENTS)))


def peak_with_a_stalled_reader(server, count, size, is_resumable):
    thread = "/threads/" + server.http.post("/threads").json()["thread_id"]
    given = {"assistant_id": "flood", "input": {"left": count, "text": "x" * size}}
    body = json.dumps({**given, "stream_mode": "custom", "stream_resumable": is_resumable})
    request = f"POST {thread}/runs/stream HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as stalled:
        stalled.sendall(request.encode())
        peak, statuses = 0, []
        while statuses in ([], ["pending"], ["running"]):
            time.sleep(0.05)
            statuses = [run["status"] for run in server.http.get(f"{thread}/runs").json()]
            peak = max(peak, usage([server.process.pid])[1])
    assert statuses == ["success"], statuses
    return peak


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=20_000)
    parser.add_argument("--stream", type=int, default=500, help="MB that the stalled reader's run sends")
    parser.add_argument("--postgres", action="store_true", help="start a Postgres, and use that instead of SQLite")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        flags = ["--database", stack.enter_context(postgres()).url()] if arguments.postgres else []
        folder = shutil.copytree(Path(__file__).parent / "project", Path(scratch, "project"))
        with served(*SERVE, *flags, cwd=folder) as server:
            sizes = []
            for fifth in range(1, 6):
                asyncio.run(make_runs(server.url, arguments.runs // 5))
                sizes.append(usage([server.process.pid])[1])
                print(f"after {fifth * (arguments.runs // 5):,} runs: {sizes[-1]:.1f} MB", flush=True)
            rises = []
            for count, size in (arguments.stream * 2**6, 2**14), (SMALL_FRAMES, 100):
                for kind in "plain", "resumable":
                    before = usage([server.process.pid])[1]  # the allocator keeps what the last reader held
                    rises.append(peak_with_a_stalled_reader(server, count, size, kind == "resumable") - before)
                    print(f"with a stalled reader of {count:,} {kind} frames of {size} B: {rises[-1]:+.1f} MB")
    raise SystemExit(max(sizes) - sizes[0] > ALLOWED_GROWTH or max(rises) > ALLOWED_FOR_A_STALL)


if __name__ == "__main__":
    main()
