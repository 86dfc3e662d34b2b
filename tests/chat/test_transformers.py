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
        (RuntimeError, "Awaiting requires an async run", {"transformers": [Awaiting]}),
    ]:
        with pytest.raises(error, match=text):
            graph.stream_events(HI, version="v3", **options)
    run = graph.stream_events(HI, version="v3")
    iter(run.values)
    with pytest.raises(RuntimeError, match="subscriber"):
        iter(run.values)
    with pytest.raises(TypeError, match="`for`"):
        aiter(run.messages)


def awaiting(side, seen):
    class Awaiting(side.StreamTransformer):
        required_stream_modes = ("custom",)

        def init(self):
            self.scores = side.StreamChannel()
            return {"scores": self.scores}

        async def aprocess(self, event):
            await asyncio.sleep(0)
            if event["method"] == "custom":
                seen.append([len(self.scope), event["params"]["data"]])
                self.schedule(self.score())
            return event["method"] != "messages"

        async def score(self):
            try:
                await self.may_score.wait()
                self.scores.push("scored")
            except asyncio.CancelledError:
                seen.append([len(self.scope), "cancelled"])
                raise

        async def afinalize(self):
            await asyncio.sleep(0)
            self.scores.push("over")
            seen.append([len(self.scope), "finalized"])

        async def afail(self, err):
            await asyncio.sleep(0)
            seen.append([len(self.scope), err])

    Awaiting.may_score = asyncio.Event()
    return Awaiting


@pytest.mark.parametrize("ending", ["answer", "pause", "fail"])
def test_a_transformer_that_awaits_sees_each_graph_to_its_end(ending):
    async def scenario(side):
        seen = []
        transformer = awaiting(side, seen)
        if ending != "fail":
            transformer.may_score.set()
        run = await build(side, ending).astream_events(HI, version="v3", transformers=[transformer])

        async def read(items):
            return [item if isinstance(item, str) else item["method"] async for item in items]

        readers = map(read, (run, *run.extensions["scores"].atee()))
        return await asyncio.gather(*readers, return_exceptions=True), seen

    (events, scores, again), seen = on_both(scenario)
    assert scores == again == ("ZeroDivisionError" if ending == "fail" else ["scored", "scored", "over"])
    assert [1, "cancelled" if ending == "fail" else "finalized"] in seen


@pytest.mark.parametrize("on_error", ["log", "raise"])
def test_the_end_waits_for_scheduled_work_which_may_fail(on_error, caplog):
    async def scenario(side):
        class Late(side.StreamTransformer):
            def init(self):
                return {}

            def process(self, event):
                if event["method"] == "values" and event["params"]["data"] == {"n": 2}:
                    self.schedule(self.fail_late(), on_error=on_error)
                return True

            async def fail_late(self):
                await asyncio.sleep(0.2)
                raise KeyError("late")

        caplog.clear()
        graph = side.StateGraph(dict).add_node("a", lambda state: {"n": 2}).add_edge(START, "a").compile()
        run = await graph.astream_events({"n": 1}, version="v3", transformers=[Late])
        (output,) = await asyncio.gather(run.output(), return_exceptions=True)
        return output, [record.name for record in caplog.records]

    assert on_both(scenario) == ([{"n": 2}, ["langgraph.stream._types"]] if on_error == "log" else ["KeyError", []])


@pytest.mark.parametrize("ending", ["answer", "pause"])
@pytest.mark.parametrize("leaves", ["child", "root"])
def test_a_subgraph_handle_is_abandoned_in_mid_run(leaves, ending):
    async def scenario(side):
        with build(side, ending).stream_events(HI, version="v3") as run:
            child = next(iter(run.subgraphs))
            values = iter(child.values)
            seen = [next(values)]
            (child if leaves == "child" else run).abort()
            seen += [list(values), run.output, child.status, child.output]
        async with await build(side, ending).astream_events(HI, version="v3") as run:
            child = await anext(aiter(run.subgraphs))
            values = aiter(child.values)
            seen.append(await anext(values))
            await (child if leaves == "child" else run).abort()
            return [*seen, [each async for each in values], await run.output(), child.status, await child.output()]

    assert on_both(scenario)[1] == []


@pytest.mark.parametrize("turns", range(4))
def test_abort_ends_a_reader_that_is_waiting(turns):
    async def scenario():
        async def hang(state):
            await asyncio.Event().wait()

        graph = OURS.StateGraph(dict).add_node(hang).add_edge(START, "hang").compile(transformers=[progress(OURS)])
        run = await graph.astream_events({"n": 1}, version="v3")

        async def read():
            return [item async for item in run.extensions["progress"]]

        reader = asyncio.create_task(read())
        for _ in range(1 + turns * turns):
            await asyncio.sleep(0)
        await run.abort()
        return await reader

    assert asyncio.run(scenario()) == ["over"]
