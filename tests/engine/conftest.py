import asyncio

import pytest


@pytest.fixture(params=["invoke", "ainvoke", "stream", "astream"])
def finish(request):
    """Runs a graph to its final state. Each of the four calls has a driver path of its own."""

    async def last_chunk(graph, *arguments):
        return [chunk async for chunk in graph.astream(*arguments, stream_mode="values")][-1]

    call = {
        "invoke": lambda graph, *arguments: graph.invoke(*arguments),
        "ainvoke": lambda graph, *arguments: asyncio.run(graph.ainvoke(*arguments)),
        "stream": lambda graph, *arguments: list(graph.stream(*arguments, stream_mode="values"))[-1],
        "astream": lambda graph, *arguments: asyncio.run(last_chunk(graph, *arguments)),
    }[request.param]
    call.is_async = request.param.startswith("a")
    return call
