import asyncio

import pytest

from graphgen import CachePolicy, InMemoryCache
from tests.support.graphs import chain, say

CACHED = {"cache_policy": CachePolicy()}


def counting(calls):
    return lambda state: calls.append(1) or {"log": ["computed"]}


def test_a_hit_repeats_the_writes_and_edges_and_is_marked():
    calls = []
    graph = chain(a=(counting(calls), CACHED), b=say("b")).compile(cache=InMemoryCache())
    assert asyncio.run(graph.ainvoke({"log": []})) == {"log": ["computed", "b"]}
    assert list(graph.stream({"log": []})) == [
        {"a": {"log": ["computed"]}, "__metadata__": {"cached": True}},
        {"b": {"log": ["b"]}},
    ]
    assert len(calls) == 1
    graph.invoke({"log": ["another input"]})
    assert len(calls) == 2


def test_clear_cache_forgets_only_the_nodes_that_it_names():
    first, second = [], []
    graph = chain(a=(counting(first), CACHED), b=(counting(second), CACHED)).compile(cache=InMemoryCache())
    graph.invoke({"log": []})
    graph.clear_cache(["b"])
    graph.invoke({"log": []})
    assert (len(first), len(second)) == (1, 2)
    with pytest.raises(ValueError, match="No cache"):
        chain(a=say("a")).compile().clear_cache()


def test_graphs_that_share_a_cache_and_a_name_share_results_only_if_code_and_edges_agree():
    cache, one, other = InMemoryCache(), lambda state: {"log": [1]}, lambda state: {"log": [2]}
    builders = chain(a=(one, CACHED)), chain(a=(other, CACHED)), chain(a=(one, CACHED), b=say("b"))
    assert [builder.compile(cache=cache).invoke({"log": []})["log"] for builder in builders] == [[1], [2], [1, "b"]]
