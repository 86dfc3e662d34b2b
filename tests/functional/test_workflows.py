"""The functional API, where the differential tester draws nothing: time, threads, caches, bad use and the compiler."""

import asyncio
import threading
import time

import pytest

from tests.support.chat import ORACLE, OURS, on_both
from tests.support.workspace import Workspace

THREAD = {"configurable": {"thread_id": "1"}}
PATIENCE = 20


@pytest.mark.parametrize("first, second", [(ORACLE, OURS), (OURS, ORACLE)], ids=["to graphgen", "to LangGraph"])
def test_a_paused_thread_moves_and_no_finished_task_runs_again(first, second, tmp_path):
    ran = []

    def workflow(side, saver):
        @side.task
        def price(item):
            ran.append(item)
            return len(item)

        @side.task
        def approve(items):
            total = sum(price(item).result() for item in items)
            return f"{side.interrupt(total)}: {total}"

        return side.entrypoint(saver)(lambda items: approve(items).result())

    for side, given in ((first, ["pen", "paper"]), (second, second.Command(resume="paid"))):
        with side.SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
            result = workflow(side, saver).invoke(given, THREAD)
    assert (result, ran) == ("paid: 8", ["pen", "paper"])


def test_tasks_overlap_and_nothing_runs_on_the_callers_thread():
    def scenario(side):
        meeting = threading.Barrier(3, timeout=PATIENCE)

        @side.task
        def meet():
            meeting.wait()
            return threading.get_ident()

        @side.entrypoint()
        def workflow(_):
            return {threading.get_ident(), *(each.result() for each in [meet(), meet(), meet()])}

        return len(workflow.invoke(1) - {threading.get_ident()})

    assert on_both(scenario) == 4


def test_a_tasks_chunk_comes_while_its_entrypoint_still_runs():
    def scenario(side):
        was_read = threading.Event()
        first = side.task(name="first")(lambda: 1)
        workflow = side.entrypoint()(lambda _: first().result() and was_read.wait(PATIENCE))
        return [(chunk, was_read.set()) for chunk in workflow.stream(1)]

    assert on_both(scenario) == [[{"first": 1}, None], [{"<lambda>": True}, None]]


def test_a_step_waits_for_tasks_that_nothing_waits_for_and_ignores_their_errors():
    def scenario(side):
        ran, has_returned = [], threading.Event()

        @side.task
        def late():
            has_returned.wait(PATIENCE)
            ran.append("late")
            raise KeyError("unseen")

        def start(state):
            late()
            has_returned.set()

        builder = side.StateGraph(dict).add_sequence([start, ("after", lambda state: {"ran": ran.copy()})])
        return builder.add_edge(side.START, "start").compile().invoke({})

    assert on_both(scenario) == {"ran": ["late"]}


def test_a_question_stops_the_thread_even_if_its_caller_catches_it():
    def scenario(side):
        ask = side.task(name="ask")(lambda: side.interrupt("sure?"))

        @side.entrypoint(side.InMemorySaver())
        def workflow(_):
            return type(ask().exception()).__name__

        return workflow.invoke(1, THREAD), workflow.get_state(THREAD).metadata["step"]

    assert on_both(scenario) == ["GraphInterrupt", -1]


def test_a_failing_entrypoint_cancels_its_tasks():
    async def scenario(side):
        started, ends = asyncio.Event(), []

        @side.task
        async def slow():
            started.set()
            try:
                await asyncio.sleep(PATIENCE)
            except asyncio.CancelledError:
                ends.append("cancelled")
                raise

        @side.entrypoint()
        async def workflow(_):
            slow()
            await started.wait()
            raise KeyError("stop")

        with pytest.raises(KeyError):
            await workflow.ainvoke(1)
        return ends

    assert on_both(scenario) == ["cancelled"]


@pytest.mark.parametrize("timed", ["task", "entrypoint"])
def test_an_attempt_that_times_out_is_tried_again(timed):
    async def scenario(side):
        attempts, options = [], {"timeout": 0.2, "retry_policy": side.RetryPolicy(initial_interval=0, jitter=False)}

        @side.task(**options if timed == "task" else {})
        async def fetch():
            attempts.append(len(attempts))
            await asyncio.sleep(0.5 if len(attempts) == 1 else 0)
            return "fetched"

        @side.entrypoint(**options if timed == "entrypoint" else {})
        async def workflow(_):
            return await fetch()

        return await workflow.ainvoke(1), attempts

    assert on_both(scenario) == ["fetched", [0, 1]]


def test_a_cached_task_runs_once_until_its_cache_is_cleared():
    def scenario(side):
        ran, cache = [], side.InMemoryCache()

        @side.task(cache_policy=side.CachePolicy())
        def double(n):
            ran.append(n)
            return 2 * n

        workflow = side.entrypoint(cache=cache)(lambda n: double(n).result())
        chunks = [next(iter(list(workflow.stream(n)))) for n in (1, 1, 2)]
        double.clear_cache(cache)
        return chunks, workflow.invoke(1), ran

    cached = {"double": 2, "__metadata__": {"cached": True}}
    assert on_both(scenario) == [[{"double": 2}, cached, {"double": 4}], 2, [1, 2, 1]]


def test_methods_generators_and_injected_parameters():
    def scenario(side):
        class Shop:
            def price(self, item, *, config):
                return config["metadata"]["langgraph_node"], item

        @side.task
        def count(most):
            yield from range(most)

        price = side.task(name="quote")(Shop().price)
        return side.entrypoint()(lambda item: [price(item).result(), list(count(2).result())]).invoke("pen")

    assert on_both(scenario) == [["quote", "pen"], [0, 1]]


def test_a_workflow_describes_itself():
    def scenario(side):
        @side.entrypoint()
        def workflow(n: int) -> side.entrypoint.final[str, int]: ...

        schemas = workflow.get_input_jsonschema(), workflow.get_output_jsonschema()
        return schemas, list(workflow.nodes), sorted(workflow.channels), workflow.get_graph().draw_mermaid()

    assert on_both(scenario)[1] == ["workflow"]


@pytest.mark.parametrize("side", [ORACLE, OURS], ids=["LangGraph", "graphgen"])
def test_bad_use_is_an_error(side):
    async def later(): ...

    with pytest.raises(RuntimeError, match="outside of a runnable context"):
        side.task(abs)(1)
    with pytest.raises(RuntimeError, match="async tasks cannot be called"):
        side.entrypoint()(lambda _: side.task(later)()).invoke(1)
    with pytest.raises(ValueError, match="at least one parameter"):
        side.entrypoint()(later)
    with pytest.raises(NotImplementedError, match="Generators"):
        side.entrypoint()(lambda _: (yield))
    with pytest.raises(ValueError, match="only supported for async"):
        side.task(timeout=1)(lambda: 1)


def test_one_task_at_a_time_does_not_deadlock():
    double = OURS.task(lambda n: 2 * n)
    assert OURS.entrypoint()(lambda n: double(n).result()).invoke(2, {"max_concurrency": 1}) == 4


@pytest.mark.parametrize("width", [1, 2, 3, None])
def test_tasks_that_wait_on_every_thread_go_on_within_the_limit(width):
    places, threads = threading.Semaphore(width or 32), set()

    @OURS.task
    def leaves(depth):
        threads.add(threading.current_thread())
        if depth:
            return sum(future.result() for future in [leaves(depth - 1), leaves(depth - 1)])
        assert places.acquire(blocking=False)
        time.sleep(0.001)
        places.release()
        return 1

    @OURS.task
    def error_below(depth):
        return error_below(depth - 1).exception() if depth else 1 / 0

    flow = OURS.entrypoint()(lambda depth: (leaves(depth).result(), type(error_below(1).result())))
    assert flow.invoke(6, {"max_concurrency": width}) == (64, ZeroDivisionError)
    assert not any(thread.is_alive() for thread in threads)


def test_a_program_with_no_builder_compiles_and_runs_without_langgraph(tmp_path):
    source = "from langgraph.func import entrypoint, task\nflow = entrypoint()(lambda n: task(abs)(n).result())\n"
    space = Workspace(tmp_path, {"app.py": source})
    assert not space.compile(strict=True).warnings
    assert space.run("import app; print(app.flow.invoke(-2))").strip() == "2"


def test_where_no_thread_can_start_a_call_runs_at_once(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    monkeypatch.setattr("sys.platform", "emscripten")
    invert = OURS.task(lambda n: 1 / n)
    workflow = OURS.entrypoint()(lambda n: (invert(n).result(), type(invert(0).exception())))
    assert workflow.invoke(2) == (0.5, ZeroDivisionError)
