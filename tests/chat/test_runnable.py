"""A compiled graph is a LangChain Runnable, and streams messages as LangGraph's does."""

import asyncio
import dataclasses
import subprocess
import sys
from typing import Annotated, NotRequired

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableLambda, RunnableParallel
from pydantic import BaseModel
from typing_extensions import TypedDict

from tests.support.chat import OURS, on_both, says

START = "__start__"


class Typed(TypedDict):
    n: int
    note: NotRequired[str]


class Validated(BaseModel):
    n: int
    note: str = "none"


@dataclasses.dataclass
class Record:
    n: int
    maybe: str | None
    notes: Annotated[list[str], lambda left, right: left + right] = dataclasses.field(default_factory=list)


def halve(side, schema=Typed, **options):
    builder = side.StateGraph(schema, **options).add_node("halve", lambda state: {"n": 10 // state["n"]})
    return builder.add_edge(START, "halve").compile(name="half")


USES = {
    "pipe": lambda graph: graph.pipe(lambda state: state["n"]).invoke({"n": 2}),
    "or": lambda graph: ({"n": len} | graph | graph).batch(["a", "ab"]),
    "stream in a chain": lambda graph: list((RunnableLambda(lambda n: {"n": n}) | graph).stream(5)),
    "parallel": lambda graph: asyncio.run(RunnableParallel(a=graph, b=graph.pick("n")).ainvoke({"n": 1})),
    "assign": lambda graph: graph.assign(twice=lambda state: 2 * state["n"]).invoke({"n": 2}),
    "bind": lambda graph: graph.bind(stream_mode="updates").invoke({"n": 2}),
    "map": lambda graph: graph.map().invoke([{"n": 1}, {"n": 2}]),
    "retry": lambda graph: graph.with_retry(stop_after_attempt=2).invoke({"n": 2}),
    "fallbacks": lambda graph: graph.with_fallbacks([RunnableLambda(lambda state: "spare")]).invoke({"n": 0}),
    "as completed": lambda graph: sorted(graph.batch_as_completed([{"n": 1}, {"n": 2}])),
    "transform": lambda graph: list(graph.transform(iter([{"n": 1}]))),
    "types": lambda graph: (graph.InputType.__name__, graph.OutputType, graph.config_specs, graph.get_name("Input")),
    "isinstance": lambda graph: isinstance(graph, Runnable),
    "tool": lambda graph: graph.as_tool(arg_types={"n": int}, description="Halve").invoke({"n": 5}),
}


@pytest.mark.filterwarnings("ignore:.*beta")
@pytest.mark.parametrize("use", USES)
def test_runnable_methods(use):
    assert on_both(lambda side: USES[use](halve(side)))


def test_a_runnable_callable_runs_under_the_config_that_it_is_given():
    def scenario(side):
        inner = side.RunnableCallable(lambda state: {"note": side.get_config()["configurable"]["user"]})

        def node(state, config):
            return inner.invoke(state, {**config, "configurable": {**config["configurable"], "user": "inner"}})

        graph = side.StateGraph(Typed).add_node(node).add_edge(START, "node").compile()
        return graph.invoke({"n": 1}, {"configurable": {"user": "outer"}})

    assert on_both(scenario)["note"] == "inner"


def test_listeners():
    def scenario(side):
        heard = []
        halve(side).with_listeners(on_end=lambda run: heard.append((run.name, run.outputs))).invoke({"n": 2})
        return heard

    assert on_both(scenario) == [["half", {"n": 5}]]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("schema", [Typed, Validated, Record, Annotated[list[int], lambda left, right: left + right]])
def test_schemas(schema):
    def scenario(side):
        graph = halve(side, schema, context_schema=Record)
        models = graph.get_input_schema(), graph.output_schema, graph.config_schema(include=["tags"])
        direct = graph.get_input_jsonschema(), graph.get_output_jsonschema(), graph.get_context_jsonschema()
        return *direct, graph.get_config_jsonschema(), [model.model_json_schema() for model in models]

    assert on_both(scenario)[2]["title"] == "Record"


@pytest.mark.parametrize("wrap", ["sequence", "lambda", "callable", "binding"])
def test_child_graphs_are_found_inside_runnables(wrap):
    def scenario(side):
        child = halve(side)

        def calls(state):
            return child.invoke(state)

        node = {
            "sequence": RunnableLambda(dict) | child,
            "lambda": RunnableLambda(calls),
            "callable": side.RunnableCallable(calls),
            "binding": child.with_config(tags=["t"]),
        }[wrap]
        graph = side.StateGraph(Typed).add_node("outer", node).add_edge(START, "outer").compile()
        return [(name, found.name) for name, found in graph.get_subgraphs()]

    assert on_both(scenario) == [["outer", "half"]]


def test_only_natively_async_runnables_take_a_timeout():
    async def waits(state): ...

    def scenario(side):
        def accepts(node):
            try:
                side.StateGraph(Typed).add_node("a", node, timeout=1).add_edge(START, "a").compile()
            except ValueError:
                return False
            return True

        blocking, waiting = RunnableLambda(dict), RunnableLambda(waits)
        nodes = [blocking, waiting, waiting | blocking, waiting.with_config(tags=["t"]), RunnableParallel(a=blocking)]
        nodes += [side.RunnableCallable(print), side.RunnableCallable(None, waits), waiting | halve(side)]
        return list(map(accepts, nodes))

    assert on_both(scenario) == [False, True, False, True, False, False, True, True]


@pytest.mark.parametrize("subgraphs", [False, True])
@pytest.mark.parametrize("version", ["v1", "v2"])
def test_message_stream(subgraphs, version):
    def build(side):
        def speak(state):
            says("unheard").with_config(tags=["nostream"]).invoke("hi")
            return {"messages": says("two words").with_config(tags=["answer"]).invoke(state["messages"])}

        def commands(state):
            reply = side.Command(update={"messages": [ToolMessage("done", tool_call_id="1")]})
            return [reply, {"messages": [*state["messages"], AIMessage("canned")]}]

        child = side.StateGraph(side.MessagesState).add_node(speak).add_edge(START, "speak").compile()

        def relays(state):
            tokens = [token.content for token, _ in child.stream(state, stream_mode="messages")]
            return {"messages": AIMessage("|".join(tokens))}

        builder = side.StateGraph(side.MessagesState).add_sequence([speak, ("child", child), commands, relays])
        return builder.add_edge(START, "speak").compile()

    async def scenario(side):
        options = {"stream_mode": ["messages", "updates"], "subgraphs": subgraphs, "version": version}
        parts = list(build(side).stream({"messages": "hi"}, **options))
        return parts, [part async for part in build(side).astream({"messages": "hi"}, **options)]

    assert len(on_both(scenario)[0]) > 8


def test_the_messages_of_a_child_graph_have_its_namespace():
    """As in 1.3.6. LangGraph 1.2.9 drops the returned message, and gives the pushed one its task's namespace."""

    def speak(state):
        OURS.push_message(AIMessage("pushed", id="1"))
        return {"messages": AIMessage("returned")}

    def line(name, action):
        return OURS.StateGraph(OURS.MessagesState).add_node(name, action).add_edge(START, name).compile()

    def relay(state):
        heard = [message.content for message, _ in line("speak", speak).stream(state, stream_mode="messages")]
        return {"messages": AIMessage(" ".join(heard))}

    parts = line("relay", relay).stream({"messages": "hi"}, stream_mode="messages", subgraphs=True)
    found = [(len(ns), message.content) for ns, (message, _) in parts]
    assert found == [(1, "pushed"), (1, "returned"), (0, "pushed returned")]


def test_tokens_arrive_while_the_node_still_runs():
    from threading import Event

    heard = Event()

    def speak(state):
        says("hello").invoke("hi")
        return {"messages": AIMessage(f"heard: {heard.wait(30)}")}

    graph = OURS.StateGraph(OURS.MessagesState).add_node(speak).add_edge(START, "speak").compile()
    for message, _ in graph.stream({"messages": "hi"}, stream_mode="messages"):
        heard.set()
        last = message.content
    assert last == "heard: True"


def test_langchain_may_load_after_the_graph():
    script = """
import sys
from typing import TypedDict
from graphgen import Command, StateGraph
graph = StateGraph(TypedDict("State", {"n": int})).add_node("a", lambda state: {"n": 1}).set_entry_point("a").compile()
graph.invoke({"n": 0})
print([name for name in sys.modules if name.startswith(("langchain", "graphgen_runtime.engine.bridge"))])
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import StructuredTool
jump = StructuredTool.from_function(lambda: Command(goto="a"), name="jump", description="Jump")
print(jump.invoke({"type": "tool_call", "name": "jump", "args": {}, "id": "1"}))
print((RunnableLambda(lambda n: {"n": n}) | graph).invoke(0))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["[]", "Command(goto='a')", "{'n': 1}"]
