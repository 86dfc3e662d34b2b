import asyncio
import gc
import sqlite3
import time
from contextlib import closing

import pytest
from langgraph.cache import sqlite as real_sqlite

from graphgen_runtime.cache.memory import InMemoryCache
from graphgen_runtime.cache.sqlite import SqliteCache
from graphgen_runtime.checkpoint.serde.format import StoredDataError
from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from tests.storage.samples import Box

ONE, TWO, OTHER = (("graph", "a"), "1"), (("graph", "a"), "2"), (("graph", "b"), "1")


@pytest.fixture(params=["memory", "sqlite"])
def make(request):
    return InMemoryCache if request.param == "memory" else lambda **options: SqliteCache(path=":memory:", **options)


@pytest.fixture(params=["sync", "async"])
def call(request, make):
    cache = make()
    if request.param == "sync":
        return lambda method, *arguments: getattr(cache, method)(*arguments)
    return lambda method, *arguments: asyncio.run(getattr(cache, f"a{method}")(*arguments))


def test_set_get_and_clear(call):
    call("set", {ONE: ("old", None), TWO: (None, None), OTHER: (1, None)})
    call("set", {ONE: (Box([1]), None)})
    call("get", [ONE])[ONE].content.append(2)
    assert call("get", [ONE, TWO, (("graph",), "1")]) == {ONE: Box([1]), TWO: None}
    assert call("get", []) == {}
    call("clear", [])
    call("clear", [("graph", "a"), ("graph",)])
    assert call("get", [ONE, TWO, OTHER]) == {OTHER: 1}
    call("clear")
    assert call("get", [OTHER]) == {}


def test_an_entry_expires(make, monkeypatch):
    cache, now = make(), time.time()
    cache.set({ONE: (1, 60), TWO: (2, 600), OTHER: (3, None)})
    monkeypatch.setattr(time, "time", lambda: now + 300)
    assert cache.get([ONE, TWO, OTHER]) == {TWO: 2, OTHER: 3}


def test_namespaces_stay_text(make):
    namespaces = [("a,b",), ("a", "b"), ("a\\", "b"), ("a\\,b",), ("%",), ("_,_",), ("') OR 1=1 --",)]
    cache = make()
    cache.set({(namespace, "k"): (number, None) for number, namespace in enumerate(namespaces)})
    cache.clear(namespaces[4:])
    assert list(cache.get([(namespace, "k") for namespace in namespaces]).values()) == [0, 1, 2, 3]


def test_pickle_is_off_unless_it_is_turned_on(make):
    with pytest.raises(TypeError):
        make().set({ONE: (1j, None)})
    cache = make(serde=JsonPlusSerializer(pickle_fallback=True))
    cache.set({ONE: (1j, None)})
    assert cache.get([ONE]) == {ONE: 1j}
    cache.serde = JsonPlusSerializer()
    with pytest.raises(StoredDataError, match="cached value of .'graph', 'a'.*pickle"):
        cache.get([ONE])


def test_a_cache_with_a_wider_allowlist_shares_the_entries_and_outlives_the_first(make):
    cache = make(serde=JsonPlusSerializer(allowed_msgpack_modules=None))
    wider = cache.with_allowlist([Box])
    cache.set({ONE: (Box(1), None)})
    assert cache.get([ONE]) == {ONE: {"content": 1, "tags": []}}
    del cache
    gc.collect()
    assert wider.get([ONE]) == {ONE: Box(1)}


def test_a_file_is_shared_with_langgraph(tmp_path):
    ours, real = SqliteCache(path=str(tmp_path / "c.db")), real_sqlite.SqliteCache(path=str(tmp_path / "c.db"))
    ours.set({ONE: (Box(1), 600), OTHER: (0, -1)})
    real.set({TWO: (Box(2), 600)})
    assert real.get([ONE, TWO, OTHER]) == ours.get([ONE, TWO, OTHER]) == {ONE: Box(1), TWO: Box(2)}


def test_damaged_rows(tmp_path):
    cache = SqliteCache(path=str(tmp_path / "c.db"))
    cache.set({ONE: ([1], None), TWO: ([2], None)})
    with closing(sqlite3.connect(tmp_path / "c.db")) as conn, conn:
        conn.execute("UPDATE cache SET val = x'91' WHERE key = '1'")
        conn.execute("UPDATE cache SET expiry = 'soon' WHERE key = '2'")
    assert cache.get([TWO]) == {}
    with pytest.raises(StoredDataError, match="clear"):
        cache.get([ONE])
