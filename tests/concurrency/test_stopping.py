"""Sync runs that stop early: failures, abandoned streams, step timeouts, signals, and the end of the process."""

import os
import signal
import sys
import threading

from tests.concurrency.kit import (
    ASYNC,
    AT_THE_ROOT,
    ENGINES,
    MOMENT,
    PATIENCE,
    PULLED,
    SYNC,
    UNDER_GEVENT,
    chain,
    fan,
    gives,
    linger,
    outcome,
    sends,
    wait,
    ways,
)
from tests.support.graphs import fail, say

STREAMS = ways("stream", "live", around=AT_THE_ROOT)
CAN_HANG_AT_EXIT = [way for way in STREAMS if way.method == "live" or way.around == "saved"]
ALSO_UNDER_GEVENT = [*ENGINES, *UNDER_GEVENT]


def outlast(is_leaving):
    """Run on after the reader has its first chunk. LangGraph may hold that back until another task has ended."""
    is_leaving.wait(25 * MOMENT)
    linger()


@gives(["slow ended", "ConnectionError"], way=SYNC, engines=ALSO_UNDER_GEVENT)
def test_a_failed_run_waits_for_the_nodes_that_are_running(way):
    events, both = [], threading.Barrier(2)

    def slow(state):
        wait(both)
        linger()
        events.append("slow ended")

    def bad(state):
        wait(both)
        fail(state)

    events.append(outcome(way.run, way.compile(fan(slow=slow, bad=bad))))
    return events


@gives(("ConnectionError", True), way=SYNC)
def test_a_failure_drops_the_tasks_that_wait_their_turn(way):
    started = []

    def node(n):
        started.append(n)
        linger() if n else fail(n)

    # A worker may take a few before the failure is noticed.
    return outcome(way.run, way.compile(sends(node, 100)), max_concurrency=2), len(started) < 100


@gives({"ended": [0, 1, 2, 3, 4], "threads": 0}, way=STREAMS, leave=["close", "drop"], engines=ALSO_UNDER_GEVENT)
def test_an_abandoned_stream_finishes_its_step_with_the_tasks_that_wait_and_takes_no_other(way, leave):
    ended, is_leaving, before = [], threading.Event(), set(threading.enumerate())

    def node(n):
        if n:
            outlast(is_leaving)
        ended.append(n)

    builder = sends(node, 5).add_node("next", lambda state: ended.append(99)).add_edge("node", "next")
    stream = way.start(way.compile(builder), max_concurrency=3)
    next(stream)
    is_leaving.set()
    if leave == "close":
        stream.close()
    del stream
    return {"ended": sorted(ended), "threads": len(set(threading.enumerate()) - before)}


@gives([["a"], ["a", "b"], ["a", "b"]], way=STREAMS)
def test_a_stream_takes_no_step_until_it_is_read(way):
    ran, seen = [], []
    stream = way.start(way.compile(chain(**{name: lambda state, name=name: ran.append(name) for name in "abc"})))
    for advance in (stream.__next__, stream.__next__, stream.close):
        advance()
        linger()
        seen.append([*ran])
    return seen


@gives(("TimeoutError", 0), way=SYNC, width=[1, 2])
def test_a_step_timeout_is_raised_once_the_running_nodes_have_ended(way, width):
    running = []

    def slow(state):
        running.append(state)
        linger()
        running.pop()

    # It goes round until a step is seen to be late, which is nearly always the first.
    builder = fan(**{f"slow{n}": slow for n in range(width)}).add_edge("slow0", "slow0")
    return outcome(way.run, way.compile(builder, step_timeout=MOMENT / 4), recursion_limit=200), len(running)


def interrupt_a_step(way, width, error):
    """The outcome of a run whose caller gets a signal during a step, and what the nodes of that step met."""
    met, everyone, was_handled = [], threading.Barrier(width), threading.Event()

    def on_signal(number, frame):
        if not was_handled.is_set():
            was_handled.set()
            raise error

    def node(n):
        try:
            wait(everyone)
            linger()
            # A signal that comes just as the caller starts to wait does not wake it.
            while n == 0 and not was_handled.is_set():
                signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
                linger()
            wait(was_handled)
            met.append("nothing")
        except error:
            met.append("the signal")

    signal.signal(signal.SIGUSR1, on_signal)
    return outcome(way.run, way.compile(sends(node, width))), met


@gives(("returned", ["the signal"]), way=PULLED)
def test_a_signal_lands_in_a_lone_node(way):
    return interrupt_a_step(way, 1, TimeoutError)


@gives(("TimeoutError", ["nothing"]), way=ways("live"))
def test_under_a_live_stream_a_signal_reaches_the_caller(way):
    return interrupt_a_step(way, 1, TimeoutError)


@gives(("TimeoutError", ["nothing"] * 2), way=SYNC)
def test_in_a_parallel_step_a_signal_reaches_the_caller_who_waits_for_the_nodes(way):
    return interrupt_a_step(way, 2, TimeoutError)


@gives(("KeyboardInterrupt", ["nothing"] * 2), way=SYNC)
def test_so_does_ctrl_c(way):
    return interrupt_a_step(way, 2, KeyboardInterrupt)


def until_exit(program):
    """Run `program(report)` in a fork that then exits as any program does. Returns its reports and exit code."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        signal.alarm(int(PATIENCE))
        # What it returns stays alive to the end, as the locals in a traceback do.
        sys.last_value = program(lambda text: os.write(writing, f"{text}\n".encode()))
        sys.exit(3)
    os.close(writing)
    with open(reading) as reports:
        return reports.read().splitlines(), os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@gives((["slow ended"], 3), way=STREAMS, hangs_langgraph=CAN_HANG_AT_EXIT)
def test_a_process_that_leaves_a_stream_open_waits_for_the_running_node_and_exits(way):
    def program(report):
        is_leaving = threading.Event()

        def slow(state):
            outlast(is_leaving)
            report("slow ended")

        stream = way.start(way.compile(fan(quick=say("quick"), slow=slow)))
        next(stream)
        is_leaving.set()
        return stream

    return until_exit(program)


@gives(([], 3), way=STREAMS, hangs_langgraph=CAN_HANG_AT_EXIT)
def test_a_process_that_leaves_a_stream_open_between_steps_exits(way):
    def program(report):
        builder = fan(a=say("a"), b=say("b")).add_node("c", say("c")).add_node("d", report)
        stream = way.start(way.compile(builder.add_edge("a", "c").add_edge("c", "d")))
        for _ in "abc":
            next(stream)
        return stream

    return until_exit(program)


@gives((["uploaded"] * 2, 3), way=[SYNC[0], SYNC[-1], ASYNC[0]])
def test_a_thread_that_a_node_starts_finishes_before_the_process_exits(way):
    def program(report):
        def upload():
            threading.main_thread().join()
            linger()
            report("uploaded")

        way.run(way.compile(sends(lambda n: threading.Thread(target=upload).start(), 2)))

    return until_exit(program)
