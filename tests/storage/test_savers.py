"""Each saver answers every call as LangGraph's does, in its sync and its async form."""

import asyncio
import inspect
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from importlib import import_module
from random import Random

import aiosqlite
import pytest
from langgraph.checkpoint import base as real_base

from graphgen_runtime.checkpoint import base
from graphgen_runtime.checkpoint.memory import InMemorySaver
from graphgen_runtime.checkpoint.serde.format import StoredDataError
from graphgen_runtime.checkpoint.sqlite import SqliteSaver
from tests.storage.samples import checkpoint, config, save

KINDS = ["memory", "async memory", "sqlite", "async sqlite", "async on aiosqlite"]
THREADS = ["t", "t2", "'; DROP TABLE checkpoints; --", "%", 7]
NAMESPACES = ["", "", "child:1", "child:1|leaf:2", "child:_"]
FILTERS = [{"step": 1}, {"source": "loop", "user": "o'neil"}, {"user": None}, {"user": "%"}, {"parents": {"": "p"}}]


@asynccontextmanager
async def opened(package, kind):
    if "memory" in kind:
        yield import_module(f"{package}.checkpoint.memory").InMemorySaver()
    elif kind == "sqlite":
        with import_module(f"{package}.checkpoint.sqlite").SqliteSaver.from_conn_string(":memory:") as saver:
            yield saver
    elif kind == "async sqlite":
        async with import_module(f"{package}.checkpoint.sqlite.aio").AsyncSqliteSaver.from_conn_string(
            ":memory:"
        ) as saver:
            yield saver
    else:
        async with aiosqlite.connect(":memory:") as conn:
            yield import_module(f"{package}.checkpoint.sqlite.aio").AsyncSqliteSaver(conn)


def random_calls(seed):
    """(method, arguments, keywords), over a few threads with forks, late ids and repeated writes."""
    random = Random(seed)
    pick, saved = random.choice, [config(checkpoint="absent")]
    for id in (f"{number + random.randrange(4) * 10:04}-{number}" for number in range(0, 240, 4)):
        parent = pick(saved[-3:]) if random.random() < 0.7 else config(pick(THREADS), pick(NAMESPACES))
        thread, namespace = parent["configurable"]["thread_id"], parent["configurable"]["checkpoint_ns"]
        record = checkpoint(id, **{name: [name, id] for name in random.sample("abcdefg", 2)})
        metadata = {"source": pick(["loop", "in\0put"]), "step": pick([0, 1]), "parents": pick([{}, {"": "p"}])}
        extras = pick([{}, {"user": "o'neil", "__hidden": 1, "client": [1], "step": 9, "langgraph_node": "n"}])
        yield "put", ({**parent, "metadata": extras}, record, metadata, record["channel_versions"]), {}
        saved.append(config(thread, namespace, id))
        for _ in range(2):
            channels = random.choices(["a", "b", "__interrupt__", "__error__", "__resume__"], k=pick([0, 1, 1, 3, 70]))
            writes = [(channel, pick([None, b"x", {"n": random.random()}])) for channel in channels]
            yield "put_writes", (pick(saved[-2:]), writes, pick("xyz"), pick(["", "~a", "~b"])), {}
        where = pick([pick(saved), config(thread, namespace), {"configurable": {"thread_id": pick(THREADS)}}])
        yield pick(["get", "get_tuple"]), (where,), {}
        yield "get_delta_channel_history", (), {"config": where, "channels": pick([[], ["a"], ["a", "b"]])}
        options = {"filter": pick(FILTERS), "before": pick(saved), "limit": pick([-1, 0, 1, 5])}
        yield "list", (where,), {name: value for name, value in options.items() if random.random() < 0.4}
        if random.random() < 0.05:
            yield "delete_thread", (pick(THREADS),), {}
    yield "list", (None,), {}


async def answer(saver, kind, method, arguments, keywords):
    result = getattr(saver, "a" * kind.startswith("async") + method)(*arguments, **keywords)
    if inspect.isasyncgen(result):
        result = [saved async for saved in result]
    elif inspect.isgenerator(result):
        result = list(result)
    elif inspect.isawaitable(result):
        result = await result
    return result


def by_namespace(listed):
    return sorted(listed, key=lambda saved: list(map(str, saved.config["configurable"].values()))[:2])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_random_calls_get_langgraphs_answers(kind, seed):
    async def compare():
        async with opened("graphgen_runtime", kind) as ours, opened("langgraph", kind) as real:
            for call in random_calls(seed):
                got, expected = await answer(ours, kind, *call), await answer(real, kind, *call)
                if "memory" in kind and call[0] == "list" and "checkpoint_ns" not in str(call[1]):
                    # In LangGraph's, a read that finds nothing fixes the order of threads and namespaces.
                    assert len(got) == len(expected)
                    if "limit" in call[2]:
                        continue
                    got, expected = by_namespace(got), by_namespace(expected)
                assert got == expected, call
            assert len(got) > 10

    asyncio.run(compare())


class ReadOnlySaver(base.BaseCheckpointSaver):
    """The least that a saver of one's own supplies."""

    def __init__(self, inner):
        super().__init__()
        self.get_tuple, self.aget_tuple = inner.get_tuple, inner.aget_tuple


def test_a_subclass_of_the_base_gets_the_derived_methods():
    inner = InMemorySaver()
    first = save(inner, config(), "1", log=["seed"])
    inner.put_writes(first, [("log", ["a"]), ("other", 1), ("log", ["b"])], "task")
    save(inner, save(inner, first, "2"), "3")
    saver, query = ReadOnlySaver(inner), {"config": config(), "channels": ["log"]}
    history = {"log": {"seed": ["seed"], "writes": [("task", "log", ["a"]), ("task", "log", ["b"])]}}
    assert saver.get_delta_channel_history(**query) == asyncio.run(saver.aget_delta_channel_history(**query)) == history
    assert saver.get(config()) == asyncio.run(saver.aget(config())) == checkpoint("3")
    assert [saver.get_next_version(current, None) for current in (None, 1, 1.5)] == [1, 2, 2.5]


ARGUMENT_COUNTS = dict(
    get_tuple=1, list=1, put=4, put_writes=3, delete_thread=1, copy_thread=2, prune=1, delete_for_runs=1
)


@pytest.mark.parametrize(("method", "arguments"), ARGUMENT_COUNTS.items())
def test_a_method_that_a_subclass_lacks_is_named(method, arguments):
    for kind, name in (("sync", method), ("async", f"a{method}")):
        with pytest.raises(NotImplementedError, match=f"BaseCheckpointSaver does not implement {name}"):
            asyncio.run(answer(base.BaseCheckpointSaver(), kind, method, [None] * arguments, {}))


def test_async_calls_reach_the_sync_methods_of_a_subclass():
    class Counting(InMemorySaver):
        def put(self, config, checkpoint, metadata, new_versions):
            return super().put(config, checkpoint, {**metadata, "counted": True}, new_versions)

    saver = Counting()
    asyncio.run(saver.aput(config(), checkpoint("1"), {}, {}))
    assert saver.get_tuple(config()).metadata == {"counted": True}


def test_the_dicts_of_the_memory_saver_are_laid_out_as_langgraphs():
    ours, real = InMemorySaver(), import_module("langgraph.checkpoint.memory").InMemorySaver()
    for saver in (ours, real):
        saver.put_writes(save(saver, config(), "1", {"step": 0}, a=1), [("a", 2)], "task", "~path")
    assert (ours.storage, ours.writes, ours.blobs) == (real.storage, real.writes, real.blobs)
    copy = InMemorySaver()
    for table in ("storage", "writes", "blobs"):
        getattr(copy, table).update(getattr(real, table))
    assert copy.get_tuple(config()) == real.get_tuple(config())
    for saver in (ours, copy):
        saver.delete_thread("t")
        assert (saver.storage, saver.writes, saver.blobs) == ({}, {}, {})


def test_a_damaged_record_in_memory_names_its_thread():
    saver = InMemorySaver()
    save(saver, config("order-7"), "1", a=[1])
    saver.blobs["order-7", "", "a", "1"] = "msgpack", b"\x91"
    with pytest.raises(StoredDataError, match="checkpoint 1 of thread 'order-7'"):
        saver.get_tuple(config("order-7"))


@pytest.fixture(params=["memory", "sqlite"])
def saver(request):
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as conn:
        yield InMemorySaver() if request.param == "memory" else SqliteSaver(conn)


def test_later_changes_to_a_value_do_not_reach_the_saver(saver):
    items = [1]
    saver.put_writes(save(saver, config(), "1", items=items), [("items", items)], "task")
    items.append(2)
    saver.get(config())["channel_values"]["items"].append(3)
    saved = saver.get_tuple(config())
    assert (saved.checkpoint["channel_values"], saved.pending_writes) == ({"items": [1]}, [("task", "items", [1])])


def test_a_value_that_cannot_be_stored_saves_nothing(saver):
    first = save(saver, config(), "1")
    before = list(saver.list(None))
    with pytest.raises(TypeError):
        save(saver, first, "2", fine=1, bad=object())
    with pytest.raises(TypeError):
        saver.put_writes(first, [("fine", 1), ("bad", object())], "task")
    assert list(saver.list(None)) == before


def test_a_program_may_save_while_it_lists(saver):
    save(saver, save(saver, config(), "1"), "2")
    for saved in saver.list(config()):
        save(saver, saved.config, f"3-{saved.checkpoint['id']}")
    assert [saved.checkpoint["id"] for saved in saver.list(config())] == ["3-2", "3-1", "2", "1"]


def test_threads_share_a_saver(saver):
    def converse(thread):
        where = config(thread)
        for step in range(30):
            where = save(saver, where, f"{step:02}", step=step)
            assert [saved.config for saved in saver.list(config(thread), limit=1)] == [where]
        if int(thread) % 2:
            saver.delete_thread(thread)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(converse, map(str, range(8))))
    assert len(list(saver.list(None))) == 4 * 30


def test_a_cycle_of_parents_ends_the_walk(saver):
    save(saver, config(checkpoint="2"), "1")
    save(saver, config(checkpoint="1"), "2")
    assert saver.get_delta_channel_history(config=config(), channels=["log"]) == {"log": {"writes": []}}


def test_versions_interleave_with_langgraphs_and_differ_between_forks(saver):
    real = import_module("langgraph.checkpoint.memory").InMemorySaver()
    versions = [saver.get_next_version(None, None)]
    for source in [real, saver] * 6:
        versions.append(source.get_next_version(versions[-1], None))
    assert versions == sorted(versions)
    assert [int(version.partition(".")[0]) for version in versions] == list(range(1, 14))
    assert saver.get_next_version(5, None) != saver.get_next_version(5, None)


def test_the_helpers_for_records_give_langgraphs_results():
    def results(module):
        blank, record = module.empty_checkpoint(), checkpoint("1", a=1)
        made = [blank, module.copy_checkpoint(record), module.create_checkpoint(record, None, 1)]
        metadata = module.get_serializable_checkpoint_metadata(config(user="a\0b"), {"writes": {}, "step": 1})
        return [{**each, "id": None, "ts": None} for each in made], metadata, module.WRITES_IDX_MAP

    assert results(base) == results(real_base)
