"""`stream_events(version="v3")`."""

import asyncio

import pytest
from langchain_core.messages import AIMessage

from tests.support.chat import OURS, on_both, says

pytestmark = pytest.mark.filterwarnings("ignore:.*experimental")
START = "__start__"
HI = {"messages": "hi"}


def progress(side):
    class Progress(side.StreamTransformer):
        required_stream_modes = ("custom",)

        def init(self):
            self.channel = side.StreamChannel("progress")
            return {"progress": self.channel}

        def process(self, event):
            if event["method"] == "custom":
                self.channel.push([len(self.scope), event["params"]["data"]])
            return event["method"] != "custom"

        def finalize(self):
            self.channel.push("over")

    return Progress


def build(side, ending="answer"):
    def speak(state, writer):
        writer("speaking")
        return {"messages": says("two words").invoke(state["messages"])}

    def finish(state):
        ends = {"answer": lambda: "canned", "pause": lambda: side.interrupt("sure?"), "fail": lambda: 1 / 0}
        return {"messages": AIMessage(ends[ending]())}

    child = side.StateGraph(side.MessagesState).add_sequence([speak, finish]).add_edge(START, "speak").compile()
    builder = side.StateGraph(side.MessagesState).add_sequence([speak, ("child", child)]).add_edge(START, "speak")
    return builder.compile(transformers=[progress(side)])


def timeless(event):
    return {**event, "params": {**event["params"], "timestamp": None}}


@pytest.mark.parametrize("ending", ["answer", "pause", "fail"])
def test_events(ending):
    async def scenario(side):
        events = []
        try:
            run = build(side, ending).stream_events(HI, version="v3")
            events += map(timeless, run)
            events.append((run.output, run.interrupted, run.interrupts))
            run = await build(side, ending).astream_events(HI, version="v3")
            events += [timeless(event) async for event in run]
            events.append((await run.output(), await run.interrupted(), await run.interrupts()))
        except ZeroDivisionError as error:
            events.append(error)
        return events

    assert len(on_both(scenario)) > 10


@pytest.mark.parametrize("ending", ["answer", "pause"])
def test_subgraphs_have_projections_of_their_own(ending):
    def scenario(side):
        return [
            (child.graph_name, [(message.node, list(message.text)) for message in child.messages], child.status)
            for child in build(side, ending).stream_events(HI, version="v3").subgraphs
        ]

    assert on_both(scenario)[0][1][0] == ["speak", ["two", " ", "words"]]


def test_interleave_and_tee():
    def scenario(side):
        run = build(side).stream_events(HI, version="v3", transformers=[side.UpdatesTransformer])
        first, second = build(side).stream_events(HI, version="v3").values.tee()
        return list(run.interleave("updates", "progress", "lifecycle")), list(first), list(second)

    assert on_both(scenario)[0][-1] == ["progress", "over"]


def test_async_readers_share_one_run():
    async def scenario(side):
        run = await build(side).astream_events(HI, version="v3")

        async def texts():
            return [[token async for token in message.text] async for message in run.messages]

        async def values():
            return [value async for value in run.values]

        return await asyncio.gather(texts(), values())

    assert on_both(scenario)[0][0] == ["two", " ", "words"]


def test_leaving_the_block_stops_the_run():
    async def scenario(side):
        with build(side).stream_events(HI, version="v3") as run:
            next(iter(run.values))
        async with await build(side).astream_events(HI, version="v3") as async_run:
            await anext(aiter(async_run.values))
        return run.output, await async_run.output()

    assert [len(output["messages"]) for output in on_both(scenario)] == [1, 1]


def test_mistakes_are_named():
    class Awaiting(progress(OURS)):
        async def aprocess(self, event): ...

    graph = build(OURS)
    for error, text, options in [
        (TypeError, "class", {"transformers": [OURS.UpdatesTransformer()]}),
        (TypeError, "stream_mode", {"stream_mode": "updates"}),
        (ValueError, "progress", {"transformers": [progress(OURS)]}),
        (NotImplementedError, "Awaiting.*process", {"transformers": [Awaiting]}),
    ]:
        with pytest.raises(error, match=text):
            graph.stream_events(HI, version="v3", **options)
    run = graph.stream_events(HI, version="v3")
    iter(run.values)
    with pytest.raises(RuntimeError, match="subscriber"):
        iter(run.values)
    with pytest.raises(TypeError, match="`for`"):
        aiter(run.messages)
