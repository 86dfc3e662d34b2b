"""Callback handlers, astream_events and LangSmith see the run tree that they see on LangGraph."""

import asyncio
import json
import operator
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated, TypedDict

import pytest
from langchain_core.callbacks import BaseCallbackHandler, adispatch_custom_event, dispatch_custom_event
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.context import collect_runs
from pydantic import BaseModel

from graphgen_runtime.constants import CONFIG_KEY_EXECUTORS
from tests.support.chat import OURS, loopback_server, on_both, plain, says

START, END = "__start__", "__end__"


class State(TypedDict):
    log: Annotated[list, operator.add]


class Model(BaseModel):
    log: Annotated[list, operator.add]


class Recorder(BaseCallbackHandler):
    run_inline = True

    def __init__(self):
        self.runs = {None: {"children": []}}

    def on_chain_start(self, serialized, inputs, *, run_id, parent_run_id, tags, metadata, name=None, **rest):
        run = {"name": name, "inputs": inputs, "tags": tags, "metadata": metadata}
        self.runs[run_id] = {**plain(run), "children": []}
        self.runs[parent_run_id]["children"].append(self.runs[run_id])

    def on_chat_model_start(self, serialized, messages, **rest):
        self.on_chain_start(serialized, messages, **rest)

    def on_chain_end(self, outputs, *, run_id, **rest):
        self.runs[run_id]["outputs"] = plain(outputs)

    def on_chain_error(self, error, *, run_id, **rest):
        self.runs[run_id]["error"] = plain(error)

    def on_custom_event(self, name, data, *, run_id, **rest):
        self.runs[run_id]["event"] = name

    def tree(self):
        for run in self.runs.values():  # the tasks of one step start in any order
            run["children"].sort(key=lambda child: (child["metadata"].get("langgraph_step", 0), repr(child["inputs"])))
            run["children"].sort(key=lambda child: (child["metadata"].get("langgraph_step", 0), str(child["name"])))
        return self.runs[None]["children"]


def logs(text):
    return lambda state: {"log": [text]}


def single(side, action, schema=State, **options):
    return side.StateGraph(schema).add_node("work", action, **options).add_edge(START, "work")


def routers(side):
    def speak(state, config):
        dispatch_custom_event("noted", {})
        return {"log": [says("hello").invoke("hi").content, *config.get("tags", ())]}

    def entry(state):
        return "speak"

    def judge(state):
        return says("next").invoke("which?").content

    builder = side.StateGraph(State).add_node(speak, metadata={"team": "a"})
    builder.add_node("next", logs("next")).add_node("other", logs("other")).add_edge("speak", "other")
    builder.add_conditional_edges(START, entry).add_conditional_edges("speak", judge)
    builder.add_conditional_edges("speak", lambda state: END).add_edge(["speak", "other"], END)
    return builder.add_conditional_edges("next", RunnableLambda(lambda state: END, name="done")).compile(name="desk")


def sends(side):
    builder = single(side, logs("fan")).add_node("each", lambda item: {"log": [item]})
    return builder.add_conditional_edges("work", lambda state: [side.Send("each", n) for n in "xy"]).compile()


def commands(side):
    builder = single(side, lambda state: side.Command(update={"log": ["jumped"]}, goto="there"), Model)
    return builder.add_node("there", lambda state: None).compile()


def subgraphs(side):
    child = single(side, logs("deep")).compile(name="child")
    builder = single(side, child).add_node("calls", lambda state: child.invoke(state, {"tags": ["inner"]}))
    return builder.add_edge("work", "calls").compile()


def parent_command(side):
    child = single(side, lambda state: side.Command(graph=side.Command.PARENT, goto="there")).compile()
    return single(side, child).add_node("there", logs("there")).compile()


def retries(side):
    outcomes = iter([0, 1])
    policy = side.RetryPolicy(initial_interval=0.001, jitter=False, retry_on=ZeroDivisionError)
    return single(side, lambda state: {"log": [1 / next(outcomes)]}, retry_policy=policy).compile()


def handlers(side):
    return single(side, lambda state: 1 / 0, error_handler=logs("handled")).compile()


def failures(side):
    return single(side, logs("fine")).add_conditional_edges("work", lambda state: 1 / 0).compile()


def bad_update(side):
    return single(side, lambda state: 7).compile()


def interrupts(side):
    child = single(side, lambda state: {"log": [side.interrupt("go on?")]}).compile()
    return single(side, child).compile(checkpointer=side.InMemorySaver())


def breakpoints(side):
    builder = single(side, logs("first")).add_node("second", logs("second")).add_edge("work", "second")
    return builder.compile(checkpointer=side.InMemorySaver(), interrupt_before=["second"])


def runnables(side, is_async=False):
    def counted(state):
        yield {"log": ["generated"]}

    async def streamed(state):
        yield {"log": ["first"]}
        yield {"log": ["last"]}

    chain = RunnableLambda(lambda state: "hi") | says("two words") | (lambda reply: {"log": [reply.content]})
    builder = single(side, chain).add_node("returns", lambda state: RunnableLambda(logs("again"), name="again"))
    builder.add_node("keys", {"log": lambda state: ["parallel"]}).add_node("counted", streamed if is_async else counted)
    builder.add_node("wrapped", side.RunnableCallable(logs("wrapped"), name="inner", tags=["own"]))
    order = ["work", "returns", "keys", "counted", "wrapped"]
    for source, target in zip(order, order[1:], strict=False):
        builder.add_edge(source, target)
    return builder.compile()


def async_runnables(side):
    return runnables(side, is_async=True)


def coroutines(side):
    async def speak(state):
        await adispatch_custom_event("noted", {})
        return {"log": [(await says("two words").ainvoke("hi")).content]}

    async def route(state):
        return END

    return single(side, speak, timeout=30).add_conditional_edges("work", route).compile()


GRAPHS = [
    *(routers, sends, commands, subgraphs, parent_command, retries, handlers, bad_update),
    *(interrupts, breakpoints),
]


def inputs_for(side, build):
    return [{"log": []}, *{interrupts: [side.Command(resume="yes")], breakpoints: [None]}.get(build, [])]


def settings(**more):
    return {"tags": ["mine"], "metadata": {"user": "u"}, "configurable": {"thread_id": "1"}, **more}


@pytest.mark.parametrize("method", ["invoke", "stream", "ainvoke"])
@pytest.mark.parametrize("build", [*GRAPHS, failures, runnables])
def test_run_tree(build, method):
    def scenario(side):
        graph, recorder = build(side), Recorder()
        finish = {"invoke": plain, "stream": list, "ainvoke": asyncio.run}[method]
        for given in inputs_for(side, build):
            with suppress(ZeroDivisionError, side.InvalidUpdateError):
                finish(getattr(graph, method)(given, settings(callbacks=[recorder])))
        return recorder.tree()

    assert on_both(scenario)[0]["children"]


@pytest.mark.parametrize("build", [*GRAPHS, async_runnables, coroutines])
def test_astream_events(build):
    async def scenario(side):
        graph, by_run = build(side), {}
        for given in inputs_for(side, build):
            with suppress(ZeroDivisionError, side.InvalidUpdateError):
                async for event in graph.astream_events(given, settings(), version="v2"):
                    shown = {**event, "parent_ids": len(event["parent_ids"])}
                    by_run.setdefault(event["run_id"], []).append(json.dumps(plain(shown), sort_keys=True))
        return sorted(sorted(events) for events in by_run.values())

    assert len(on_both(scenario)) > 1


@pytest.mark.parametrize("method", ["invoke", "ainvoke"])
@pytest.mark.parametrize("wrap", [lambda function: function, RunnableLambda], ids=["function", "runnable"])
def test_a_traced_node_still_goes_to_its_executor(wrap, method):
    def where(state, config):
        return {"log": [threading.current_thread().name[:6], says(config["tags"][0]).invoke("hi").content]}

    recorder = Recorder()
    with ThreadPoolExecutor(thread_name_prefix="chosen") as pool:
        config = settings(callbacks=[recorder], configurable={CONFIG_KEY_EXECUTORS: {"work": pool}})
        result = getattr(single(OURS, wrap(where)).compile(), method)({"log": []}, config)
        thread, reply = (asyncio.run(result) if method == "ainvoke" else result)["log"]
    assert reply == "mine"
    assert thread == "chosen" or wrap is RunnableLambda and method == "ainvoke"  # which picks a thread of its own
    assert recorder.tree()[0]["children"][0]["children"]


def test_handlers_that_the_config_lacks():
    def scenario(side):
        with collect_runs() as collector:
            routers(side).invoke({"log": []}, {"tags": []})
        return [(run.name, run.outputs) for run in collector.traced_runs]

    assert on_both(scenario)[-1][0] == "desk"


def test_custom_events_need_no_handler():
    assert on_both(lambda side: coroutines(side).ainvoke({"log": []})) == {"log": ["two words"]}
    assert on_both(lambda side: routers(side).invoke({"log": []}))["log"][0] == "hello"


def test_callbacks_of_the_graph_and_of_the_caller_both_run():
    def scenario(side):
        own, callers = Recorder(), Recorder()
        own.runs = type("Rooted", (dict,), {"__missing__": lambda runs, key: runs[None]})(own.runs)
        graph = sends(side).with_config(callbacks=[own])
        RunnableLambda(graph.invoke).invoke({"log": []}, {"callbacks": [callers]})
        return own.tree(), callers.tree()

    assert all(on_both(scenario))


@pytest.mark.parametrize(("refresh_on", "survives"), [("auto", True), ("heartbeat", False)])
def test_callbacks_count_as_progress(refresh_on, survives):
    async def busy(state):
        for _ in range(60):
            await RunnableLambda(lambda _: None).ainvoke(None)
            await asyncio.sleep(0.025)
        return {"log": ["done"]}

    graph = single(OURS, busy, timeout=OURS.TimeoutPolicy(idle_timeout=1, refresh_on=refresh_on)).compile()
    if survives:
        assert asyncio.run(graph.ainvoke({"log": []})) == {"log": ["done"]}
    else:
        with pytest.raises(OURS.NodeTimeoutError):
            asyncio.run(graph.ainvoke({"log": []}))


def test_a_trace_policy_changes_only_what_tracers_record():
    policy = OURS.TracePolicy(process_inputs=OURS.omit_payload, process_outputs=lambda update: {"keys": len(update)})
    graph, recorder = single(OURS, logs("secret"), trace_policy=policy).compile(), Recorder()
    with collect_runs() as collector:
        graph.invoke({"log": ["given"]}, {"callbacks": [recorder, collector]})
    (node,) = collector.traced_runs[0].child_runs
    assert (node.inputs, node.outputs) == ({}, {"keys": 1})
    assert recorder.tree()[0]["children"][0]["outputs"] == {"log": ["secret"]}


@pytest.mark.parametrize("method", ["invoke", "ainvoke"])
def test_langsmith_sees_traceable_functions_under_their_node(method):
    from langsmith import Client, traceable, tracing_context

    def scenario(side):
        posted = {}

        def respond(path, body):
            if body and "name" in (run := json.loads(body)):
                posted.setdefault(run["id"], run)
            return "application/json", "{}"

        helper = traceable(name="helper")(lambda: "helped")
        builder = single(side, lambda state: {"log": [helper()]})
        graph = builder.add_conditional_edges("work", lambda state: helper() and END).compile()
        config = {"configurable": {"model": "small", "api_key": "hidden"}}
        with loopback_server(respond) as url:
            client = Client(api_url=url, api_key="placeholder", auto_batch_tracing=False)
            with tracing_context(enabled=True, client=client):
                result = getattr(graph, method)({"log": []}, config)
                if method == "ainvoke":
                    asyncio.run(result)
        names = {None: None, **{id: run["name"] for id, run in posted.items()}}
        shown = [(run["name"], names[run.get("parent_run_id")], run["extra"]["metadata"]) for run in posted.values()]
        return [(name, parent, metadata.get("model"), "api_key" in metadata) for name, parent, metadata in shown]

    runs = on_both(scenario)
    assert runs[0] == ["LangGraph", None, "small", False]
    assert ["helper", "work"] in [run[:2] for run in runs]
