"""The store answers as LangGraph's does."""

import asyncio
from random import Random

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langgraph.store import base as real_base
from langgraph.store import memory as real_memory

from graphgen_runtime.store import base
from graphgen_runtime.store.memory import InMemoryStore

NAMESPACES = [("users",), ("users", "1"), ("users", "10"), ("users", "1", "notes"), ("teams", "1"), ("users", "%")]
BAD_NAMESPACES = [(), ("",), ("a.b",), ("a", 1), ("langgraph", "x"), ("a\0",)]
FILTERS = [
    *({"n": {name: 2}} for name in ("$eq", "$ne", "$gt", "$gte", "$lt", "$lte")),
    *({"n": 1}, {"n": {"$gt": 0, "$lt": "3"}}, {"absent": None}, {"absent": {"$gt": 1}}),
    *({"tags": ["a", {"$ne": "a"}]}, {"owner": {"id": 1}}, {"owner.id": 1}),
]


def embed(texts):
    return [[Random(f"{text}{axis}").random() for axis in range(4)] for text in texts]


async def embed_later(texts):
    return embed(texts)


def random_calls(seed):
    random = Random(seed)
    pick = random.choice

    def some(**options):
        return {name: pick(choices) for name, choices in options.items() if random.random() < 0.5}

    for number in range(100):
        namespace = pick(NAMESPACES if random.random() < 0.9 else BAD_NAMESPACES)
        value = {
            "n": pick(range(4)),
            "text": f"text {number}",
            "tags": ["a", pick("ab")],
            "owner": {"id": pick([1, 2])},
        }
        yield "put", (namespace, pick(["a", "b", 3]), value), some(index=[False, ["text"]], ttl=[None] * 9 + [5])
        yield pick(["get", "get", "delete"]), (pick(NAMESPACES), pick(["a", "b", 3])), {}
        yield "search", (namespace[: pick(range(3))],), some(query="qr", filter=FILTERS, limit=[0, 2], offset=[1, 9])
        paths = [("users",), ("*", "1"), ("1",), ("user",), ("a.b",)]
        yield "list_namespaces", (), some(prefix=paths, suffix=paths, max_depth=[1, 2], limit=[2], offset=[1])


def timeless(result):
    if isinstance(result, list):
        return list(map(timeless, result))
    if hasattr(result, "created_at"):
        score = getattr(result, "score", None)
        return type(result).__name__, result.namespace, result.key, result.value, score and round(score, 9)
    return result


async def answer(store, is_async, method, arguments, keywords):
    try:
        result = getattr(store, "a" * is_async + method)(*arguments, **keywords)
        return timeless(await result if is_async else result)
    except (ValueError, TypeError, NotImplementedError) as error:
        return type(error).__name__


@pytest.mark.parametrize(
    ("is_async", "index"),
    [
        (False, None),
        (True, None),
        (False, {"dims": 4, "embed": embed}),
        (True, {"dims": 4, "embed": embed}),
        (True, {"dims": 4, "embed": embed_later, "fields": ["text", "owner.id"]}),
        (False, {"dims": 4, "embed": DeterministicFakeEmbedding(size=4), "fields": ["text"]}),
    ],
)
def test_random_calls_get_langgraphs_answers(is_async, index):
    async def compare():
        ours, real = InMemoryStore(index=index), real_memory.InMemoryStore(index=index)
        for call in random_calls(f"{is_async} {bool(index)}"):
            if call[0] == "list_namespaces":  # LangGraph also lists those that hold nothing
                in_use = real_memory.InMemoryStore()
                in_use._data.update({namespace: items for namespace, items in real._data.items() if items})
                assert await answer(ours, is_async, *call) == await answer(in_use, is_async, *call), call
                continue
            assert await answer(ours, is_async, *call) == await answer(real, is_async, *call), call
        assert ours.search(())

    asyncio.run(compare())


def test_a_namespace_is_listed_only_while_it_has_items():
    store = InMemoryStore()
    for name in ("kept", "emptied"):
        store.put(("users", name), "k", {})
    store.get(("users", "read"), "k")
    store.delete(("teams", "absent"), "k")
    store.delete(("users", "emptied"), "k")
    assert (store.list_namespaces(), store.list_namespaces(max_depth=1)) == ([("users", "kept")], [("users",)])


def test_reads_in_a_batch_come_before_its_writes():
    def results(store, ops):
        store.put(("a",), "k", {"n": 0})
        batch = [ops.PutOp(("a",), "k", {"n": 1}), ops.GetOp(("a",), "k"), ops.PutOp(("a",), "k", {"n": 2})]
        return timeless([store.batch(iter(batch)), store.search(("a",))])

    assert results(InMemoryStore(), base) == results(real_memory.InMemoryStore(), real_base)


def test_items_print_and_compare_as_langgraphs():
    fields = dict(namespace=["a"], key="k", value={"n": 1}, created_at="2026-01-01T00:00Z", updated_at="2026-01-02")
    for name in ("Item", "SearchItem"):
        ours, real = getattr(base, name)(**fields), getattr(real_base, name)(**fields)
        assert (repr(ours), ours.dict(), hash(ours)) == (repr(real), real.dict(), hash(real))
        assert ours == base.Item(**fields) != base.Item(**{**fields, "key": "other"})


DOCUMENT = {"title": "é", "n": 0, "none": None, "parts": [{"text": "a", "by": {"name": "x"}}, {"text": ["b"]}, 3]}


@pytest.mark.parametrize(
    "path",
    "$ title n none absent * parts parts[*] parts[*].text parts[-1] parts[9] parts[x] parts.* parts[0].by.name "
    "{title,n,absent} parts[*].{text,by.name} title[0] parts[0".split(),
)
def test_paths_select_langgraphs_texts(path):
    assert base.tokenize_path(path) == real_base.tokenize_path(path)
    assert base.get_text_at_path(DOCUMENT, path) == real_base.get_text_at_path(DOCUMENT, path)


def test_a_prefix_matches_whole_labels_and_has_no_wildcards():
    store = InMemoryStore()
    for namespace in NAMESPACES:
        store.put(namespace, "k", {})
    found = {label: [item.namespace[1:] for item in store.search(("users", label))] for label in "1%_*"}
    assert found == {"1": [("1",), ("1", "notes")], "%": [("%",)], "_": [], "*": []}


@pytest.mark.parametrize("filter", [{"n": {"$in": [1]}}, {"a": {"b": [{"$gt": 1, "c": 2}]}}])
def test_an_unknown_operator_is_refused_even_with_nothing_to_match(filter):
    with pytest.raises(ValueError, match="Unsupported operator"):
        InMemoryStore().search((), filter=filter)


def test_equal_texts_are_embedded_once():
    asked = []
    store = InMemoryStore(index={"embed": lambda texts: asked.extend(texts) or embed(texts), "fields": ["a", "b"]})
    store.put(("n",), "k", {"a": "same", "b": "same"})
    assert asked == ["same"]
    assert store.search(("n",), query="same")[0].score == pytest.approx(1)


def test_a_failed_embedding_stores_nothing():
    for function, message in ((lambda texts: [], "0 vectors for 1 texts"), (embed_later, "is async")):
        store = InMemoryStore(index={"embed": function})
        with pytest.raises(ValueError, match=message):
            store.put(("n",), "k", {"a": 1})
        assert store.search(()) == []


def test_a_subclass_that_expires_items_is_given_their_times():
    class Expiring(InMemoryStore):
        supports_ttl, ttl_config, seen = True, {"default_ttl": 5, "refresh_on_read": False}, []

        def batch(self, ops):
            self.seen += [op[-1] for op in ops]
            return super().batch(ops)

    store = Expiring()
    store.put(("n",), "k", {})
    store.put(("n",), "k", {"a": 1}, ttl=9)
    assert store.get(("n",), "k").value == {"a": 1}
    assert store.seen == [5, 9, False]
