"""What programs read, set and wrap on a compiled graph, on LangGraph and on graphgen."""

import asyncio
import copy
import dataclasses
import inspect
import operator
import pickle
from importlib import import_module
from typing import Annotated, TypedDict
from unittest import mock

import pytest
from langchain_core.runnables import Runnable, RunnableLambda

from graphgen_runtime.engine.unsupported import UnsupportedError
from tests.support.chat import OURS, on_both


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    n: int


def first(state, config):
    return {"log": [f"first {config['metadata'].get('team')}"]}


def second(state):
    return {"log": ["second"]}


def onwards(state):
    return "go"


def stub(state):
    return {"log": ["stub"]}


def builder(side):
    made = side.StateGraph(State).add_node(first, metadata={"team": "x"}).add_node(second).add_node("last", second)
    made.add_node("side", second, defer=True).add_edge(["first", "second"], "side").set_entry_point("first")
    return made.add_conditional_edges("first", onwards, {"go": "second", "skip": "last"})


def both_ways(graph):
    return graph.invoke({}), asyncio.run(graph.ainvoke({}))


@pytest.mark.parametrize("options", [{}, {"version": "v2"}, {"stream_mode": "updates"}, {"subgraphs": True}])
@pytest.mark.parametrize("place", ["class", "instance"])
def test_invoke_passes_through_a_wrapped_stream(options, place):
    def scenario(side):
        graph, seen = builder(side).compile(), []
        owner = graph if place == "instance" else import_module(f"{side.package}.pregel").Pregel

        def spy(plain):
            return lambda *arguments, **keywords: seen.append(keywords) or plain(*arguments, **keywords)

        with mock.patch.multiple(owner, stream=spy(owner.stream), astream=spy(owner.astream)):
            results = graph.invoke({}, **options), asyncio.run(graph.ainvoke({}, **options))
            graph.with_config(tags=["t"]).invoke({}, **options)
        return len(seen), seen, results

    assert on_both(scenario)[0] == (3 if place == "class" else 2)


def test_an_abandoned_astream_is_closed_once_at_shutdown():
    class SlowToClose(OURS.InMemorySaver):
        async def aput(self, *arguments):
            await asyncio.sleep(0.01)
            return await super().aput(*arguments)

    graph, kept, reported = builder(OURS).compile(SlowToClose()), [], []

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: reported.append(context))
        kept.append(graph.astream({}, {"configurable": {"thread_id": "1"}}))
        await anext(kept[0])

    asyncio.run(main())
    assert inspect.isasyncgenfunction(graph.astream) and kept[0].ag_frame is None and reported == []


def test_the_reader_in_the_config_names_the_states_keys():
    def read(state, config):
        reader = config["configurable"]["__pregel_read"]
        return {"log": [reader([key for key in reader.args[1] if key in State.__annotations__], True)]}

    def scenario(side):
        return side.StateGraph(State).add_node(read).set_entry_point("read").compile().invoke({"n": 1})["log"]

    assert on_both(scenario) == [{"log": [], "n": 1}]


def test_channels():
    def scenario(side):
        @dataclasses.dataclass
        class Wide:
            log: Annotated[list, operator.add]
            left: import_module(f"{side.package}.managed").RemainingSteps
            news: Annotated[list, import_module(f"{side.package}.channels").Topic(str)]

        made = builder(side).add_node("wide", second, input_schema=Wide)
        graph = made.compile()
        tables = (graph.channels, made.channels, made.managed)
        kinds = [[(key, getattr(each, "__name__", type(each).__name__)) for key, each in t.items()] for t in tables]
        log, join = graph.channels["log"], graph.channels["join:first+second:side"]
        return kinds, log.operator is operator.add, log.key, sorted(join.names), dict(graph.trigger_to_nodes)

    assert on_both(scenario)[1]


def test_what_a_node_shows():
    names = "channels triggers tags metadata retry_policy cache_policy timeout is_error_handler error_handler_node"

    def scenario(side):
        made = builder(side).add_node("child", builder(side).compile(name="inner"), error_handler=stub)
        nodes = made.compile().nodes
        shown = {key: [getattr(node, name) for name in names.split()] for key, node in nodes.items()}
        children = {key: [child.name for child in node.subgraphs] for key, node in nodes.items()}
        bound = nodes["first"].bound
        facts = isinstance(bound, Runnable), bound.func is first, bound is made.nodes["first"].runnable
        return facts, bound.name, shown, children, made.nodes["child"].error_handler_node

    assert on_both(scenario)[0] == [True, True, True]


def test_a_node_runs_alone():
    async def scenario(side):
        node = builder(side).compile().nodes["first"]
        streamed = [*node.stream({}), *[chunk async for chunk in node.astream({})]]
        return node.invoke({}), await node.ainvoke({}, {"metadata": {"team": "y"}}), node.bound.invoke({}), streamed

    assert on_both(scenario)[:3] == [{"log": [f"first {team}"]} for team in ("x", "y", None)]
    assert builder(OURS).compile().nodes["second"].bound({}) == {"log": ["second"]}


CHANGES = {
    "bound": lambda graph: setattr(graph.nodes["first"], "bound", RunnableLambda(stub)),
    "func": lambda graph: setattr(graph.nodes["second"].bound, "func", stub),
    "func of the builder's": lambda graph: setattr(graph.builder.nodes["second"].runnable, "func", stub),
    "router": lambda graph: setattr(graph.builder.branches["first"]["onwards"].path, "func", lambda state: "skip"),
    "copy": lambda graph: graph.nodes.__setitem__("first", graph.nodes["first"].copy({"bound": RunnableLambda(stub)})),
    "metadata": lambda graph: setattr(graph.nodes["first"], "metadata", {"team": "z"}),
    "output_channels": lambda graph: setattr(graph, "output_channels", "log"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_after_compile_takes_effect(change):
    def scenario(side):
        graph = builder(side).compile()
        earlier = graph.with_config(tags=["t"])
        change(graph)
        return *both_ways(graph), earlier.invoke({})

    assert on_both(scenario)[0] != builder(OURS).compile().invoke({})


def test_a_patch_on_a_graph_that_has_run_applies_and_is_undone():
    graph = builder(OURS).compile()
    before, node = both_ways(graph), graph.nodes["second"]
    for owner, name in ((node, "bound"), (node.bound, "func")):
        with mock.patch.object(owner, name, stub):
            assert graph.invoke({})["log"] == ["first x", "stub", "second"]
        assert both_ways(graph) == before
    graph.nodes["second"] = node.copy({"bound": stub})
    assert "stub" in graph.invoke({})["log"]
    graph.nodes["second"] = node
    assert both_ways(graph) == before


def test_a_graphs_policies_serve_its_nodes_and_not_its_copies():
    def scenario(side):
        calls = []

        def flaky(state):
            calls.append(1)
            return {"n": 0 // (len(calls) > 2)}

        cache = import_module(f"{side.package}.cache.memory").InMemoryCache()
        graph = side.StateGraph(State).add_node(flaky).set_entry_point("flaky").compile(cache=cache)
        earlier = graph.with_config()
        graph.retry_policy = (side.RetryPolicy(initial_interval=0, jitter=False, retry_on=ZeroDivisionError),)
        graph.cache_policy = side.CachePolicy()
        with pytest.raises(ZeroDivisionError):
            earlier.invoke({})
        return graph.invoke({"n": 5}), graph.invoke({"n": 5}), len(calls), graph.nodes["flaky"].retry_policy

    assert on_both(scenario) == [{"log": [], "n": 0}, {"log": [], "n": 0}, 3, None]


@pytest.mark.parametrize(
    "statement",
    [
        "graph.channels['n'] = graph.channels['log']",
        "graph.channels = {}",
        "graph.channels['log'].operator = max",
        "graph.nodes['other'] = graph.nodes['first']",
        "graph.nodes['second'] = graph.nodes['first']",
        "del graph.nodes['first']",
        "graph.nodes = {}",
        "graph.nodes['first'].triggers.append('x')",
        "graph.nodes['first'].tags = ['x']",
        "graph.nodes['first'].writers = []",
        "graph.stream_channels = ['n']",
        "graph.output_channels.remove('n')",
        "graph.copy({'input_channels': 'n'})",
        "graph.node_error_handler_map['first'] = 'second'",
        "graph.builder.channels.pop('n')",
    ],
)
def test_a_change_that_cannot_take_effect_raises(statement):
    with pytest.raises(UnsupportedError, match="compile again"):
        exec(statement, {"graph": builder(OURS).compile()})


def test_an_entrypoints_function_runs_alone_and_cannot_be_replaced():
    workflow = import_module("graphgen.func").entrypoint()(second)
    node = workflow.nodes["second"]
    for owner, name in ((node, "bound"), (node.bound, "afunc")):
        with pytest.raises(UnsupportedError, match="entrypoint"):
            setattr(owner, name, stub)
    assert workflow.invoke({}) == node.invoke({}) == {"log": ["second"]}


def test_a_deep_copy_has_nodes_of_its_own():
    graph = builder(OURS).compile()
    before = graph.invoke({}), graph.nodes["second"].bound.func, pickle.loads(pickle.dumps(graph.output_channels))
    copied = copy.deepcopy(graph)
    copied.nodes["second"].bound.func = stub
    assert "stub" in copied.invoke({})["log"]
    assert before == (graph.invoke({}), graph.nodes["second"].bound.func, ["log", "n"])


EDITS = {
    "none": "",
    "removed": "del made.branches['first']",
    "redirected": "made.branches['first']['onwards'].ends['go'] = 'last'",
    "replaced": "made.branches['first'].clear(); made.add_conditional_edges('first', lambda state: 'last')",
    "runnable": "made.nodes['first'].runnable = RunnableLambda(stub)",
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_edits_to_a_builders_branches_and_nodes_are_compiled(edit):
    def scenario(side):
        made = builder(side)
        exec(edit, {**globals(), "made": made})
        shown = {key: {name: each.ends for name, each in found.items()} for key, found in made.branches.items()}
        return both_ways(made.compile()), shown

    assert (on_both(scenario)[0][0] == builder(OURS).compile().invoke({})) == (not edit)


def test_a_subclass_sees_the_calls_that_shorthands_stand_for():
    def scenario(side):
        calls = []

        def noting(name):
            def method(self, *arguments, **keywords):
                calls.append((name, [each for each in arguments if isinstance(each, str)], keywords))
                return getattr(side.StateGraph, name)(self, *arguments, **keywords)

            return method

        names = ("add_node", "add_edge", "add_conditional_edges", "validate")
        made = type("Noting", (side.StateGraph,), {name: noting(name) for name in names})(State)
        made.add_sequence([first, second, ("third", stub)]).set_entry_point("first").set_finish_point("third")
        made.set_conditional_entry_point(onwards, {"go": "first"}).compile(interrupt_before=["third"])
        return calls

    assert len(on_both(scenario)) == 9


@pytest.mark.parametrize("method", ["put", "put_writes", "get_tuple", "get_next_version"])
def test_a_patch_on_a_savers_class_is_called(method):
    def scenario(side):
        graph, saver = builder(side).compile(side.InMemorySaver()), side.InMemorySaver
        with mock.patch.object(saver, method, autospec=True, side_effect=getattr(saver, method)) as spy:
            graph.invoke({}, {"configurable": {"thread_id": "1"}})
        return spy.called if method == "get_next_version" else spy.call_count

    assert on_both(scenario)


def test_a_transcript_channel_merges_messages_by_id():
    from graphgen.channels.transcript import TranscriptChannel

    from graphgen import START, StateGraph

    class Chat(TypedDict):
        messages: Annotated[list, TranscriptChannel]

    builder = StateGraph(Chat).add_node("edit", lambda _: {"messages": [{"role": "user", "content": "b", "id": "1"}]})
    given = [{"role": "user", "content": "a", "id": "1"}, ("ai", "c")]
    result = builder.add_edge(START, "edit").compile().invoke({"messages": given})
    assert [message.content for message in result["messages"]] == ["b", "c"]
    with pytest.warns(UserWarning, match="search_text"):
        TranscriptChannel(list, search_text=str)


def test_a_patch_on_a_channel_that_is_compiled_in_gets_one_warning():
    from graphgen.channels import BinaryOperatorAggregate

    with pytest.warns(UserWarning, match="BinaryOperatorAggregate.update does not reach runs") as seen:
        with mock.patch.object(BinaryOperatorAggregate, "update", stub):
            pass
    assert len(seen) == 1


def test_local_and_remote_graphs_follow_the_protocol():
    from graphgen.pregel.protocol import PregelProtocol
    from graphgen.pregel.remote import RemoteGraph

    from graphgen import START, StateGraph

    graph = StateGraph(State).add_node(second).add_edge(START, "second").compile()
    values = graph, RemoteGraph("agent", client=object()), RunnableLambda(second)
    assert [isinstance(value, PregelProtocol) for value in values] == [True, True, False]
