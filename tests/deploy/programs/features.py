"""Uses of each layer, as a host outside the bundle would write them. `graph` is that of plain.py."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import plain
from plain import graph

GIVEN = {"number": 3}
THREAD = {"configurable": {"thread_id": "t"}}


def core():
    from graphgen_runtime.types import Command

    async def in_async():
        return await graph.ainvoke(GIVEN), [chunk async for chunk in graph.astream(GIVEN, stream_mode="values")]

    paused = graph.invoke(GIVEN, interrupt_before=["double"])
    streamed = list(graph.stream(GIVEN, stream_mode=["values", "updates", "debug", "tasks", "custom", "messages"]))
    typed = graph.with_config(tags=["a"]).invoke(Command(update=GIVEN), version="v2")
    return asyncio.run(in_async()), graph.batch([GIVEN] * 2), paused, len(streamed), typed, hasattr(graph, "nothing")


def _with_saver(saver):
    saved = plain.builder.compile(saver, interrupt_before=["double"])
    saved.invoke(GIVEN, THREAD)
    saved.update_state(THREAD, {"number": 5})
    return (
        saved.invoke(None, THREAD),
        saved.get_state(THREAD, subgraphs=True).next,
        len([*saved.get_state_history(THREAD)]),
    )


def durable():
    from graphgen_runtime.checkpoint.memory import InMemorySaver

    return _with_saver(InMemorySaver())


def sqlite():
    from graphgen_runtime.checkpoint.sqlite import SqliteSaver

    with SqliteSaver.from_conn_string(":memory:") as saver:
        return _with_saver(saver)


def cache():
    from graphgen_runtime.cache.memory import InMemoryCache
    from graphgen_runtime.types import CachePolicy

    cached = plain.builder.bind_defaults(cache_policy=CachePolicy()).compile(cache=InMemoryCache())
    cached.invoke(GIVEN)
    again = sorted(map(str, cached.stream(GIVEN)))
    cached.clear_cache()
    return again


def store():
    from graphgen_runtime.store.memory import InMemoryStore

    kept = plain.builder.compile(store=InMemoryStore())
    kept.store.put(("a",), "key", kept.invoke(GIVEN))
    return [item.value for item in kept.store.search(("a",))]


def channels():
    from graphgen_runtime.channels import Topic
    from graphgen_runtime.managed import RemainingSteps

    return Topic(int).update([1]), bool(RemainingSteps)


def policies():
    from graphgen_runtime.types import RetryPolicy

    failures = []
    policy = RetryPolicy(initial_interval=0, jitter=False, retry_on=lambda error: not failures.append(error))
    plain.builder.bind_defaults(retry_policy=policy).compile().batch([{"number": 1}], return_exceptions=True)
    return len(failures)


def builder():
    from graphgen_runtime.graph import StateGraph

    return list(StateGraph(dict).add_node("other", print).nodes)


def late():
    from graphgen_runtime.engine.api.late import wire_late  # noqa: F401 - ahead of the builder, whose layer is another
    from graphgen_runtime.graph import StateGraph

    return StateGraph(list).add_node("other", sorted).set_entry_point("other").compile().invoke([2, 1])


def subgraphs():
    return list(graph.get_subgraphs())


def drawing():
    return graph.get_graph(xray=True).draw_mermaid()


def executors():
    with ThreadPoolExecutor() as pool:
        return graph.invoke(GIVEN, {"configurable": {"graphgen_executors": {"double": pool}}})


def langchain():
    from langchain_core.runnables import RunnableLambda

    async def events():
        return [event["event"] async for event in graph.astream_events(GIVEN, version="v2")]

    return (RunnableLambda(dict) | graph).invoke(GIVEN), sorted(asyncio.run(events()))


def functional():
    from graphgen_runtime.func import entrypoint, task

    return entrypoint()(lambda n: task(abs)(n).result()).invoke(-2)


def compat():
    from graphgen_runtime.types import StreamMode

    return bool(StreamMode)
