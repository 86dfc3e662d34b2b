"""The ways in which applications attach callback handlers, and what those handlers learn of a run."""

import asyncio
import uuid
from contextlib import suppress

import pytest
from langchain_core.callbacks import AsyncCallbackHandler, BaseCallbackHandler, CallbackManager
from langchain_core.globals import set_debug
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.config import ensure_config, var_child_runnable_config

from tests.support.chat import OURS, on_both, plain, says

START, END = "__start__", "__end__"
ASK = {"messages": "hi"}


class Log(BaseCallbackHandler):
    run_inline = True

    def __init__(self):
        self.events = []

    def on_chain_start(self, serialized, inputs, *, name=None, **run):
        self.events.append(name)

    def on_chain_error(self, error, **run):
        self.events.append(error)

    def on_chat_model_start(self, serialized, messages, *, tags, metadata, parent_run_id, **run):
        self.events.append((tags, metadata, parent_run_id))


def speaker(side, model=None, **options):
    model = model or says("two words")
    builder = side.StateGraph(side.MessagesState).add_edge(START, "speak")
    return builder.add_node("speak", lambda state: {"messages": model.invoke(state["messages"])}, **options)


@pytest.mark.parametrize("nested", [False, True])
def test_a_handler_on_the_model_alone_learns_of_the_node(nested):
    def scenario(side):
        log, model = Log(), says("hello")
        model.callbacks = [log]
        graph = speaker(side, model).compile()
        if nested:
            graph = side.StateGraph(side.MessagesState).add_node("outer", graph).add_edge(START, "outer").compile()
        graph.invoke(ASK, {"tags": ["mine"], "configurable": {"thread_id": "1"}})
        return [(set(tags) == {"mine", "seq:step:1"}, *rest) for tags, *rest in log.events]

    ((has_tags, metadata, parent),) = on_both(scenario)
    assert (has_tags, metadata["langgraph_node"], parent) == (True, "speak", "ID")


def test_run_name_and_run_id_are_the_graphs_alone():
    run_id = uuid.uuid4()

    async def scenario(side):
        events = speaker(side).compile().astream_events(ASK, {"run_name": "named", "run_id": run_id})
        return [(e["name"], e["run_id"] == str(run_id)) async for e in events if e["event"].endswith("start")]

    assert on_both(scenario) == [["named", True], ["speak", False], ["GenericFakeChatModel", False]]


def test_a_manager_may_stand_for_the_list_and_serve_many_runs():
    log = Log()
    manager = CallbackManager([log], [log])
    graph = speaker(OURS).compile()
    assert len(list(graph.stream(ASK, {"callbacks": manager, "tags": ["once"]}, stream_mode="messages"))) == 3
    assert (manager.inheritable_handlers, manager.tags, log.events[:2]) == ([log], [], ["LangGraph", "speak"])


def test_a_bare_handler_is_refused():
    with pytest.raises(TypeError, match="list of handlers"):
        speaker(OURS).compile().invoke(ASK, {"callbacks": Log()})


def test_async_handlers_run_on_the_callers_loop():
    async def scenario(side):
        loops = []

        class Handler(AsyncCallbackHandler):
            async def on_chain_start(self, *arguments, **run):
                loops.append(asyncio.get_running_loop())

        graph = speaker(side).add_conditional_edges("speak", lambda state: END).compile()
        await graph.ainvoke(ASK, {"callbacks": [Handler()]})
        return [loop is asyncio.get_running_loop() for loop in loops]

    assert on_both(scenario) == [True] * 3


def test_a_handler_that_raises_stops_the_run():
    class Strict(BaseCallbackHandler):
        raise_error = True

        def __init__(self, at):
            self.at = at

        def on_chain_start(self, serialized, inputs, *, name=None, **run):
            if name == self.at:
                raise PermissionError(name)

    for name in ("LangGraph", "speak"):
        with pytest.raises(PermissionError, match=name):
            speaker(OURS).compile().invoke(ASK, {"callbacks": [Strict(name)]})


def test_a_run_that_is_left_early_ends_its_trace():
    async def scenario(side):
        closed, cancelled, started = Log(), Log(), asyncio.Event()
        chunks = speaker(side).compile().stream(ASK, {"callbacks": [closed]}, stream_mode="values")
        next(chunks)
        chunks.close()

        async def waits(state):
            started.set()
            await asyncio.Event().wait()

        graph = side.StateGraph(side.MessagesState).add_node(waits).add_edge(START, "waits").compile()
        job = asyncio.create_task(graph.ainvoke(ASK, {"callbacks": [cancelled]}))
        await started.wait()
        job.cancel()
        with suppress(asyncio.CancelledError):
            await job
        return closed.events, cancelled.events

    assert on_both(scenario) == [["LangGraph", "GeneratorExit"], ["LangGraph", "waits", *["CancelledError"] * 2]]


def test_set_debug(capsys):
    def scenario(side):
        set_debug(True)
        try:
            speaker(side).compile().invoke(ASK)
        finally:
            set_debug(False)
        return [line for line in capsys.readouterr().out.splitlines() if "Entering" in line]

    assert len(on_both(scenario)) == 3


@pytest.mark.filterwarnings("ignore:astream_log is deprecated")
def test_astream_log():
    async def scenario(side):
        *_, last = [log async for log in speaker(side).compile().astream_log(ASK, diff=False)]
        runs = {name: (run["streamed_output"], run["final_output"]) for name, run in last.state["logs"].items()}
        return last.state["final_output"], runs["speak"], list(runs)

    assert on_both(scenario)[-1] == ["speak", "GenericFakeChatModel"]


def test_langchain_finds_the_tasks_config_and_the_caller_keeps_its_own():
    def scenario(side):
        seen = []

        def node(state):
            ambient = var_child_runnable_config.get()
            inner = RunnableLambda(lambda _: side.get_config()["metadata"]["langgraph_node"]).invoke(None)
            seen.append((sorted(ambient), ambient["tags"], ensure_config()["configurable"]["user"], inner))
            seen.append((sorted(ambient.copy()), type(side.get_config()) is dict))

        graph = side.StateGraph(side.MessagesState).add_node(node).add_edge(START, "node").compile()
        graph.invoke(ASK, {"tags": ["mine"], "configurable": {"user": "ann"}})
        return seen, var_child_runnable_config.get()

    assert on_both(scenario)[0][0][1:] == [["mine"], "ann", "node"]


def test_a_traced_node_is_given_what_it_asks_for():
    def scenario(side):
        def asks(state, writer, store, runtime):
            writer((store is runtime.store, runtime.context, runtime.execution_info.node_attempt))
            raise ValueError("no")

        def handles(state, error: side.NodeError, config):
            return {"messages": f"{error.node}: {error.error} in {config['metadata']['langgraph_node']}"}

        builder = side.StateGraph(side.MessagesState).add_node(asks, error_handler=handles).add_edge(START, "asks")
        parts = []
        with suppress(ValueError):  # LangGraph raises the handled error again when it streams
            for part in builder.compile().stream(
                ASK, {"callbacks": [Log()]}, context=7, stream_mode=["custom", "updates"]
            ):
                parts.append(plain(part))
        return parts

    assert on_both(scenario)[0] == ["custom", [True, 7, 1]]
