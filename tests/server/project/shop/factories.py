from contextlib import asynccontextmanager

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config, get_store
from langgraph.graph import START, StateGraph
from langgraph_sdk.runtime import ServerRuntime

from shop.plain import State, Taste


def saying(*words):
    return StateGraph(State).add_node("say", lambda state: {"log": list(words)}).add_edge(START, "say")


def by_config(config: RunnableConfig):
    keys = config.get("configurable", {})
    word = keys.get("x-word") or keys.get("word", "hello")
    if word == "ambient":
        word = f"{get_config()['configurable']['graph_id']} {get_store().get(('nothing',), 'key')}"
    if word == "broken":
        raise LookupError("no such word")
    return saying(word).compile(checkpointer=InMemorySaver())


@asynccontextmanager
async def by_runtime(runtime: ServerRuntime[Taste], config: RunnableConfig):
    running = runtime.execution_runtime
    try:
        yield saying(runtime.access_context, getattr(running and running.context, "tone", ""))
    finally:
        if thread_id := config.get("configurable", {}).get("thread_id"):
            await runtime.store.aput(("closed", thread_id), runtime.access_context, {"by": runtime.user.identity})
