import copy
import logging
from typing import TypedDict

import pytest

from graphgen import END, START, CachePolicy, InMemoryCache, InMemorySaver, RetryPolicy, StateGraph
from tests.support.graphs import Log, chain, fail, fan, say

QUICKLY = {"initial_interval": 0, "jitter": False}


@pytest.mark.parametrize(
    ("builder", "options", "words"),
    [
        (chain(alpha=say("a")).add_edge("alpah", END), {}, "unknown node 'alpah'. Did you mean \"alpha\""),
        (chain(a=say("a")).add_edge("a", "END"), {}, 'Use the constant END, not the text "END"'),
        (chain(a=say("a")).add_edge(["a", "ghost"], END), {}, "ghost"),
        (chain(a=say("a")).add_conditional_edges("a", len, ["ghost"]), {}, "unknown target 'ghost'"),
        (chain(a=say("a")), {"interrupt_after": ["ghost"]}, "Interrupt node `ghost` not found"),
        (StateGraph(Log).add_node("a", say("a")), {}, "must have an entrypoint"),
        (chain(state=TypedDict("Bad", {"__pregel_tasks": int}), a=say("a")), {}, "'__pregel_tasks' is reserved"),
    ],
)
def test_an_invalid_graph_fails_at_compile_with_its_place(builder, options, words):
    with pytest.raises(ValueError, match=r"\.py:\d+: ") as raised:
        builder.compile(**options)
    assert words in str(raised.value)


def test_all_of_a_graphs_problems_come_together():
    with pytest.raises(ValueError) as raised:
        StateGraph(Log).add_edge("x", "y").compile()
    assert len(raised.value.problems) == 3


@pytest.mark.parametrize("name", ["a", START, END, "x|y", "x:y"])
def test_a_duplicate_or_reserved_name_fails_at_add_node(name):
    with pytest.raises(ValueError, match="already present|reserved"):
        chain(a=say("a")).add_node(name, say("again"))


@pytest.mark.parametrize("checkpointer", ["memory", InMemorySaver, {}])
def test_a_checkpointer_is_a_saver_a_bool_or_none(checkpointer):
    with pytest.raises(TypeError, match="Invalid checkpointer"):
        chain(a=say("a")).compile(checkpointer)


def test_checkpointer_true_fails_only_when_a_root_graph_runs():
    child = chain(a=say("a")).compile(checkpointer=True)
    assert chain(child=child).compile().invoke({"log": []}) == {"log": ["a"]}
    with pytest.raises(RuntimeError, match="root graphs"):
        child.invoke({"log": []})


def test_changing_a_compiled_builder_warns_and_leaves_its_graphs_alone(caplog):
    builder = chain(a=say("a"))
    first = builder.compile()
    with caplog.at_level(logging.WARNING):
        builder.add_node("b", say("b")).add_edge("a", "b")
    assert "already been compiled" in caplog.text
    assert builder.compile().invoke({"log": []}) == {"log": ["a", "b"]}
    assert first.invoke({"log": []}) == {"log": ["a"]}


def test_a_nodes_own_policy_beats_the_default_and_retries_reach_handlers():
    calls = []

    def counted(name, failures):
        def node(state):
            calls.append(name)
            return fail(state) if calls.count(name) <= failures else {"log": [name]}

        return node

    own = {"retry_policy": RetryPolicy(max_attempts=2, **QUICKLY), "error_handler": counted("handler", 2)}
    builder = chain(a=(counted("a", 9), own)).set_node_defaults(retry_policy=RetryPolicy(max_attempts=5, **QUICKLY))
    assert builder.compile().invoke({"log": []}) == {"log": ["handler"]}
    assert calls == ["a", "a", "handler", "handler", "handler"]


def test_the_default_cache_policy_does_not_reach_handlers():
    handled = []
    builder = chain(a=fail).set_node_defaults(cache_policy=CachePolicy(), error_handler=handled.append)
    graph = builder.compile(cache=InMemoryCache())
    graph.batch([{"log": []}] * 2, {"max_concurrency": 1})
    assert len(handled) == 2


def test_an_argument_that_a_run_does_not_have_is_named():
    with pytest.warns(UserWarning, match="'stream_modes'"):
        list(chain(a=say("a")).compile().stream({"log": []}, stream_modes="values"))


def test_a_deep_copy_of_a_graph_that_has_run_runs_alike():
    graph = fan(a=say("a"), b=say("b")).add_node("c", say("c")).add_edge(["a", "b"], "c").compile()
    assert graph.invoke({"log": []}) == copy.deepcopy(graph).invoke({"log": []}) == {"log": ["a", "b", "c"]}
