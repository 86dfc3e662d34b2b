"""Threads beside LangGraph's, in cases that are worth a name. tests/differential tries the combinations."""

import asyncio

import pytest

from tests.support.chat import OURS, on_both
from tests.support.graphs import chain, fail, fan, say, thread


def stored(saver):
    """Every checkpoint and its writes, oldest first, with each version's random part left out."""

    def numbers(versions):
        return {channel: int(version.partition(".")[0]) for channel, version in versions.items()}

    records = sorted(saver.list(None), key=lambda saved: saved.checkpoint["id"])
    return [
        {
            "namespace": saved.config["configurable"]["checkpoint_ns"],
            "values": {
                key: sorted(v) if isinstance(v, set) else v for key, v in saved.checkpoint["channel_values"].items()
            },
            "versions": numbers(saved.checkpoint["channel_versions"]),
            "seen": {node: numbers(seen) for node, seen in saved.checkpoint["versions_seen"].items()},
            "updated": saved.checkpoint["updated_channels"],
            "metadata": saved.metadata,
            "writes": sorted((write[1:] for write in saved.pending_writes), key=lambda write: write[0]),
        }
        for saved in records
    ]


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_a_thread_with_a_join_a_send_a_deferred_node_and_a_pause_stores_the_same(durability):
    def scenario(side):
        builder = chain(side, a=say("a"), b=lambda state: {"log": [side.interrupt("b?")]})
        builder.add_node("sent", lambda word: {"log": [word]}).add_node("joined", say("joined"))
        builder.add_node("late", say("late"), defer=True).add_edge("a", "late").add_edge(["a", "b"], "joined")
        builder.add_conditional_edges("joined", lambda state: side.Send("sent", "word"))
        graph = builder.compile(saver := side.InMemorySaver())
        inputs = ({"log": []}, side.Command(resume="yes"))
        return [graph.invoke(given, thread(), durability=durability) for given in inputs], stored(saver)

    results, _ = on_both(scenario)
    assert results[-1] == {"log": ["a", "yes", "joined", "late", "word"]}


@pytest.mark.parametrize("is_async", [False, True])
def test_who_stops_reading_at_a_nodes_update_finds_its_step_saved(is_async):
    async def scenario(side):
        graph = chain(side, a=say("a"), b=say("b")).compile(side.InMemorySaver())
        if is_async:
            chunks = graph.astream({"log": []}, thread())
            await anext(chunks)
            await chunks.aclose()
        else:
            chunks = graph.stream({"log": []}, thread())
            next(chunks)
            chunks.close()
        state = graph.get_state(thread())
        return state.next, state.values, graph.invoke(None, thread())

    assert on_both(scenario) == [["b"], {"log": ["a"]}, {"log": ["a", "b"]}]


def test_editing_a_paused_subgraph_and_resuming_it():
    def scenario(side):
        child = chain(side, draft=say("draft"), send=say("send")).compile(interrupt_before=["send"])
        graph = chain(side, child=child, after=say("after")).compile(saver := side.InMemorySaver())
        graph.invoke({"log": []}, thread())
        inner = graph.get_state(thread(), subgraphs=True).tasks[0].state
        graph.update_state(inner.config, {"log": ["edited"]})
        return graph.invoke(None, thread()), inner._replace(created_at=None), stored(saver)

    assert on_both(scenario)[0] == {"log": ["draft", "edited", "send", "after"]}


def test_a_fork_leaves_the_first_branch_as_it_was():
    def scenario(side):
        graph = chain(side, a=say("a"), b=say("b")).compile(saver := side.InMemorySaver())
        graph.invoke({"log": []}, thread())
        end = graph.get_state(thread()).config
        middle = next(state.config for state in graph.get_state_history(thread()) if state.next == ("b",))
        forked = graph.invoke(None, graph.update_state(middle, {"log": ["edit"]}))
        history = [state._replace(created_at=None) for state in graph.get_state_history(thread())]
        return forked, graph.get_state(end).values, history, stored(saver)

    assert on_both(scenario)[:2] == [{"log": ["a", "edit", "b"]}, {"log": ["a", "b"]}]


def test_a_task_that_finished_beside_a_failure_does_not_run_again():
    calls, broken = [], [True]
    graph = fan(
        charge=lambda state: calls.append("charge") or {"log": ["charged"]},
        mail=lambda state: fail(state) if broken else {"log": ["mailed"]},
    ).compile(OURS.InMemorySaver())
    with pytest.raises(ConnectionError):
        graph.invoke({"log": []}, thread())
    assert graph.get_state(thread()).next == ("mail",)
    broken.clear()
    assert (graph.invoke(None, thread()), calls) == ({"log": ["charged", "mailed"]}, ["charge"])


def test_an_answer_that_a_subgraph_took_does_not_answer_its_next_question():
    child = chain(ask=lambda state: {"log": [OURS.interrupt("first?"), OURS.interrupt("second?")]}).compile()
    graph = chain(child=child).compile(OURS.InMemorySaver())
    inputs = ({"log": []}, OURS.Command(resume="yes"), None)
    asked = [graph.invoke(given, thread())["__interrupt__"][0].value for given in inputs]
    assert asked == ["first?", "second?", "second?"]
    assert graph.invoke(OURS.Command(resume="no"), thread()) == {"log": ["yes", "no"]}


@pytest.mark.parametrize("is_async", [False, True])
def test_a_saver_of_ones_own_gets_every_save_in_order_though_it_takes_no_task_path(is_async):
    calls = []

    class Early(OURS.InMemorySaver):
        def put(self, config, checkpoint, metadata, new_versions):
            calls.append(metadata["step"])
            return super().put(config, checkpoint, metadata, new_versions)

        def put_writes(self, config, writes, task_id):
            calls.append("writes")
            super().put_writes(config, writes, task_id)

        async def aput_writes(self, config, writes, task_id):
            await asyncio.sleep(0)
            self.put_writes(config, writes, task_id)

    graph = chain(a=say("a"), b=say("b")).compile(Early())
    asyncio.run(graph.ainvoke({"log": []}, thread())) if is_async else graph.invoke({"log": []}, thread())
    assert calls == [-1, "writes", 0, "writes", 1, "writes", 2]


def test_a_thread_that_was_saved_under_another_defer_setting_says_so():
    saver = OURS.InMemorySaver()
    chain(a=say("a")).compile(saver, interrupt_before=["a"]).invoke({"log": []}, thread("order-7"))
    with pytest.raises(ValueError, match="Thread 'order-7' was saved when node 'a' had defer=False"):
        chain(a=(say("a"), {"defer": True})).compile(saver).invoke(None, thread("order-7"))


def test_a_run_with_a_saver_needs_a_thread():
    with pytest.raises(ValueError, match="thread_id"):
        chain(a=say("a")).compile(OURS.InMemorySaver()).invoke({"log": []})
