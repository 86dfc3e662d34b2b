"""Abandoned streams, cancellation, Ctrl-C and fork leave no thread or task behind, and a thread that can go on."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from graphgen.checkpoint.memory import InMemorySaver
from graphgen.config import get_stream_writer

from tests.support.environment import ROOT, require
from tests.support.graphs import chain, fan, say, thread

pytestmark = pytest.mark.slow

MODES = ["updates", "values", "custom", "debug"]


class SlowSaver(InMemorySaver):
    """It is written to in the background."""

    def put(self, *arguments):
        time.sleep(0.002)
        return super().put(*arguments)

    async def aput(self, *arguments):
        await asyncio.sleep(0.002)
        return super().put(*arguments)


SAVERS = [lambda: None, InMemorySaver, SlowSaver]


def talk(state):
    get_stream_writer()("hello")
    time.sleep(0.002)
    return {"log": ["talk"]}


async def talk_later(state):
    get_stream_writer()("hello")
    await asyncio.sleep(0.002)
    return {"log": ["talk"]}


def nested(saver, node):
    inner = fan(a=node, b=node, c=talk).compile()
    return chain(first=say("first"), inner=inner, last=node).compile(checkpointer=saver)


FINAL = {"log": ["first", "first", "talk", "talk", "talk", "talk"]}


@pytest.fixture
def no_thread_stays_busy():
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("make_saver", SAVERS)
@pytest.mark.parametrize("subgraphs", [False, True])
def test_a_stream_can_be_dropped_at_any_chunk(make_saver, subgraphs, no_thread_stays_busy):
    graph = nested(make_saver(), talk)
    count = len(list(graph.stream({"log": []}, thread(), stream_mode=MODES, subgraphs=subgraphs)))
    for taken in range(1, count, 2):
        stream = graph.stream({"log": []}, thread(f"at {taken}"), stream_mode=MODES, subgraphs=subgraphs)
        for _ in range(taken):
            next(stream)
        del stream
        if graph.checkpointer:
            assert graph.invoke(None, thread(f"at {taken}")) == FINAL


@pytest.mark.parametrize("make_saver", SAVERS)
@pytest.mark.parametrize("is_closed", [False, True])
def test_an_async_stream_can_be_dropped_at_any_chunk(make_saver, is_closed, no_thread_stays_busy):
    graph = nested(make_saver(), talk_later)

    async def main():
        count = len([_ async for _ in graph.astream({"log": []}, thread(), stream_mode=MODES, subgraphs=True)])
        for taken in range(1, count, 2):
            stream = graph.astream({"log": []}, thread(f"at {taken}"), stream_mode=MODES, subgraphs=True)
            for _ in range(taken):
                await anext(stream)
            if is_closed:
                await stream.aclose()
                assert len(asyncio.all_tasks()) == 1
            del stream
            await all_others_end()
            if graph.checkpointer:
                assert await graph.ainvoke(None, thread(f"at {taken}")) == FINAL

    asyncio.run(main())


def test_a_cancelled_run_waits_for_the_last_save_of_a_subgraph():
    async def main():
        has_run, is_saving, saved = asyncio.Event(), asyncio.Event(), []

        class Saver(InMemorySaver):
            async def aput(self, config, checkpoint, *rest):
                if config["configurable"]["checkpoint_ns"] and checkpoint["channel_values"].get("log") == ["last"]:
                    await has_run.wait()
                    is_saving.set()
                    await asyncio.sleep(0.05)
                    saved.append(checkpoint)
                return super().put(config, checkpoint, *rest)

        async def last(state):
            asyncio.get_running_loop().call_later(0.01, has_run.set)
            return {"log": ["last"]}

        graph = chain(inner=chain(last=last).compile()).compile(checkpointer=Saver())
        running = asyncio.create_task(graph.ainvoke({"log": []}, thread()))
        await is_saving.wait()
        running.cancel()
        await asyncio.wait([running])
        assert running.cancelled()
        assert len(saved) == 1

    asyncio.run(main())


async def all_others_end():
    await asyncio.sleep(0)  # the loop closes a dropped generator in a task of its own
    async with asyncio.timeout(20):
        while len(asyncio.all_tasks()) > 1:
            await asyncio.sleep(0.001)


@pytest.mark.parametrize("make_saver", SAVERS)
@pytest.mark.parametrize("cancels", [1, 2])
def test_ainvoke_can_be_cancelled_at_any_turn_of_the_loop(make_saver, cancels, no_thread_stays_busy, caplog):
    graph = nested(make_saver(), talk_later)

    async def main():
        cancelled = 0
        for turns in range(1, 30):
            running = asyncio.create_task(graph.ainvoke({"log": []}, thread(f"at {turns}")))
            for turn in range(turns):
                await asyncio.sleep(0.001 if turn % 3 == 2 else 0)
            for _ in range(cancels):
                was_running = running.cancel()
                await asyncio.sleep(0)
            await all_others_end()
            assert running.cancelled() if was_running else running.cancelled() or running.result() == FINAL
            cancelled += running.cancelled()
            if graph.checkpointer and (await graph.aget_state(thread(f"at {turns}"))).metadata:
                assert await graph.ainvoke(None, thread(f"at {turns}")) == FINAL
        return cancelled

    assert asyncio.run(main()) > 0
    gc.collect()
    assert [record.getMessage() for record in caplog.records if record.name == "asyncio"] == []


CTRL_C = """
import asyncio, os, signal, sys, threading, time
from graphgen.checkpoint.memory import InMemorySaver
from tests.support.graphs import chain, fan, say, thread

signal.signal(signal.SIGINT, signal.default_int_handler)
once = threading.Lock()

def slow(state):
    if once.acquire(blocking=False):
        os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.02)
    return {"log": ["slow"]}

async def pull(stream):
    return [chunk async for chunk in stream]

calls = {
    "invoke": lambda: graph.invoke({"log": []}, thread()),
    "stream": lambda: list(graph.stream({"log": []}, thread(), stream_mode="custom")),
    "ainvoke": lambda: asyncio.run(graph.ainvoke({"log": []}, thread())),
    "astream": lambda: asyncio.run(pull(graph.astream({"log": []}, thread()))),
}
for name, call in calls.items():
    for builder in (chain(a=slow, b=slow, c=slow), fan(a=slow, b=slow, c=slow).add_sequence([("d", say("d"))])):
        for saver in (None, InMemorySaver()):
            graph = builder.compile(checkpointer=saver)
            try:
                call()
                print(name, "went on")
            except KeyboardInterrupt:
                if saver and graph.invoke(None, thread()) != {"log": ["slow"] * 3}:
                    print(name, "cannot be continued")
            once.release()
print("done")
"""


def run_script(code):
    require(hasattr(os, "fork"), "POSIX signals and fork")
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert result.returncode != -signal.SIGINT
    return result.stdout, result.stderr


def test_ctrl_c_stops_every_kind_of_call_and_the_process_can_exit():
    assert run_script(CTRL_C) == ("done\n", "")


FORK = """
import os, signal, threading, warnings
from graphgen.checkpoint.memory import InMemorySaver
from tests.support.graphs import fan, thread

warnings.simplefilter("ignore", DeprecationWarning)  # about fork in a process with threads

def overlapping():
    meeting = threading.Barrier(3, timeout=20)
    return fan(**dict.fromkeys("abc", lambda state: {"log": [meeting.wait() * 0]})).compile(checkpointer=saver)

def work():
    while not stop.is_set():
        busy.invoke({"log": []}, thread("busy"))
        saver.delete_thread("busy")

saver, stop = InMemorySaver(), threading.Event()
busy, idle = overlapping(), overlapping()
idle.invoke({"log": []}, thread("first"))
worker = threading.Thread(target=work)
worker.start()
for _ in range(25):
    if (child := os.fork()) == 0:
        signal.alarm(40)
        os._exit(idle.invoke({"log": []}, thread()) != {"log": [0, 0, 0]})
    print(os.waitpid(child, 0)[1], end="", flush=True)
stop.set()
worker.join()
"""


def test_a_process_forked_while_runs_are_under_way_runs_parallel_steps_of_its_own():
    assert run_script(FORK) == ("0" * 25, "")
