"""A run saves to our own savers by quicker ways than `put`. What is stored must be the same."""

import asyncio
import copy
import functools
import operator
import pickle
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Annotated, TypedDict
from unittest import mock

import pytest

from graphgen import START, StateGraph
from graphgen_runtime.checkpoint.memory import InMemorySaver
from graphgen_runtime.checkpoint.sqlite import SqliteSaver
from graphgen_runtime.types import Command, Send, interrupt
from tests.storage.samples import Mood

THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict):
    log: Annotated[list, operator.add]
    kept: dict


def loop(steps, on_step=lambda count: None):
    def step(state):
        on_step(len(state["log"]))
        return {"log": [len(state["log"])]}

    builder = StateGraph(State).add_node(step).add_edge(START, "step")
    return builder.add_conditional_edges("step", lambda state: [] if len(state["log"]) % steps == 0 else "step")


def send_at_the_end(state):
    return [Send("sent", 1)] if len(state["log"]) == 12 else []


def busy_graph(saver, midway):
    inner = StateGraph(State).add_node("ask", lambda state: {"log": [interrupt(1), interrupt((2,))]})
    builder = loop(12, lambda count: count == 10 and midway(saver))
    builder.add_node("inner", inner.add_edge(START, "ask").compile()).add_node("sent", lambda n: {"log": [(n,)]})
    builder.add_conditional_edges("step", send_at_the_end)
    return builder.add_edge("sent", "inner").compile(checkpointer=saver)


def without_ids(value):
    """The text of `value`, with each id numbered by its first appearance, and no times or version suffixes."""
    numbers = {}
    text = re.sub(r"\.0\.\d+|\d{4}-\d\d-\d\dT[\d:.+]+", "", repr(value))
    return re.sub(r"[0-9a-f-]{36}|'(?!0{9})[0-9a-f]{32}", lambda id: str(numbers.setdefault(id[0], len(numbers))), text)


def history(saver, durability, midway=lambda saver: None):
    graph, seen = busy_graph(saver, midway), []
    config = {
        "configurable": {"thread_id": "t", "mood": Mood.CALM},
        "metadata": {"step": 'a\0"', "user": ', "parents"'},
    }
    for given in ({"log": [], "kept": {"a": (1,)}}, Command(resume="a"), Command(resume="b")):
        graph.invoke(given, config, durability=durability)
        seen.append(list(saver.list(THREAD)))
    graph.invoke(None, list(graph.get_state_history(THREAD))[-1].config, durability=durability)
    seen.append(list(saver.list(THREAD, filter={"source": "loop"})))
    graph.update_state(THREAD, {"kept": {}})
    return without_ids([*seen, list(saver.list(THREAD))])


def through_put(cls):
    class Plain(cls):
        def put(self, *arguments):
            return super().put(*arguments)

    return Plain


MIDWAY = {
    "nothing": lambda saver: None,
    "a table is read": lambda saver: saver.blobs,
    "a write from outside": lambda saver: saver.put_writes(saver.get_tuple(THREAD).config, [], "other"),
}


@pytest.mark.parametrize(("durability", "midway"), [("exit", "nothing"), *(("sync", name) for name in MIDWAY)])
def test_drafts_read_as_the_records_that_put_makes(durability, midway):
    assert history(InMemorySaver(), durability, MIDWAY[midway]) == history(through_put(InMemorySaver)(), durability)


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_batches_store_the_rows_that_put_makes(durability):
    with (
        SqliteSaver.from_conn_string(":memory:") as ours,
        through_put(SqliteSaver).from_conn_string(":memory:") as plain,
    ):
        assert history(ours, durability) == history(plain, durability)


def test_the_tables_are_whole_when_a_program_looks_and_stay_live():
    saver = InMemorySaver()
    graph = loop(3).compile(checkpointer=saver)
    graph.invoke({"log": [], "kept": {}}, THREAD)
    before, tables = list(saver.list(THREAD)), (saver.storage, saver.writes, saver.blobs)
    restored = InMemorySaver()
    restored.storage, restored.writes, restored.blobs = pickle.loads(pickle.dumps(tables))
    assert list(restored.list(THREAD)) == list(saver.list(THREAD)) == before
    graph.invoke({"log": []}, {"configurable": {"thread_id": "later"}})
    assert {type(entry[0][1]) for entry in tables[0]["later"][""].values()} == {bytes}
    saver.delete_thread("t"), saver.delete_thread("later")
    assert tables == ({}, {}, {})


def test_nothing_that_a_caller_holds_can_change_a_draft():
    saver, kept = InMemorySaver(), {"items": [1]}
    graph = loop(3).compile(checkpointer=saver)
    shown = list(graph.stream({"log": [], "kept": kept}, THREAD, stream_mode="checkpoints"))
    twin = copy.deepcopy(saver)
    kept["items"].clear(), shown[-1]["metadata"]["parents"].update(a=1), shown[-1]["metadata"].clear()
    for _, checkpoint, metadata, _, writes in saver.list(THREAD):
        parts = [*checkpoint["versions_seen"].values(), *checkpoint.values(), metadata["parents"], metadata, writes]
        for part in parts:
            getattr(part, "clear", list)()
    assert list(saver.list(THREAD)) == list(twin.list(THREAD))


def test_runs_on_many_threads_lose_nothing_when_the_drafts_are_moved_under_them():
    saver = InMemorySaver()
    graph = loop(50, lambda count: time.sleep(0)).compile(checkpointer=saver)
    configs = [{"configurable": {"thread_id": str(number)}} for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        runs = [pool.submit(graph.invoke, {"log": [], "kept": {"a": 1}}, config) for config in configs]
        assert saver.storage is not None
    for run, config in zip(runs, configs, strict=True):
        assert graph.get_state(config).values == run.result()
        assert [len(saved.pending_writes) for saved in saver.list(config)] == [0, 1, *[2] * 49, 3]


@pytest.mark.parametrize("spy", ["mock", "wraps", "proxy"])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_replaced_put_is_called(spy, is_async):
    saver = InMemorySaver()
    calls = mock.Mock(wraps=saver.put)
    wrapper = functools.wraps(saver.put)(lambda *arguments: calls(*arguments))
    if spy == "proxy":  # as those of wrapt, it shows the attributes of what it wraps
        wrapper.__self__, wrapper.__func__ = saver, saver.put.__func__
    saver.put = calls if spy == "mock" else wrapper
    graph = loop(3).compile(checkpointer=saver)
    asyncio.run(graph.ainvoke({"log": []}, THREAD)) if is_async else graph.invoke({"log": []}, THREAD)
    assert calls.call_count == 5


def test_a_subclass_that_keeps_the_tables_in_a_file_of_its_own(tmp_path):
    file = tmp_path / "threads.pickle"

    class Pickling(InMemorySaver):
        def __init__(self):
            super().__init__()
            self._storage = self._writes = self._blobs = "the subclass's own"
            self._load()

        def _load(self):
            if file.exists():
                self.storage, self.writes, self.blobs = pickle.loads(file.read_bytes())

        def close(self):
            file.write_bytes(pickle.dumps((self.storage, self.writes, self.blobs)))

    for expected in ([0, 1], [0, 1, 2, 3]):
        with closing(Pickling()) as saver:
            assert loop(2).compile(checkpointer=saver).invoke({"log": []}, THREAD)["log"] == expected
