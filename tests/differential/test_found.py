"""What the differential tester found, and a planted fault that it missed, each with its right value."""

import asyncio
import contextvars
import operator
import os
import time
from typing import Annotated, TypedDict

import pytest
from graphgen.channels import DeltaChannel, EphemeralValue, Topic, UntrackedValue
from graphgen.checkpoint.memory import InMemorySaver
from graphgen.checkpoint.sqlite import SqliteSaver
from graphgen.config import get_config
from graphgen.errors import GraphDrained, GraphRecursionError, InvalidUpdateError
from graphgen.func import entrypoint, task
from graphgen.managed import RemainingSteps
from graphgen.runtime import RunControl
from graphgen.types import Command, RetryPolicy, Send, StateUpdate, interrupt

from graphgen import END, START, StateGraph
from tests.differential.kit import extend
from tests.differential.shrink import parse
from tests.support.graphs import chain, fail, fan, say, thread


class Mixed(TypedDict):
    log: Annotated[list, operator.add]
    last: str
    brief: Annotated[str, EphemeralValue]
    untracked: Annotated[str, UntrackedValue]
    left: RemainingSteps


def ask(state):
    return {"log": [interrupt("?")]}


def saved(builder, **options):
    return builder.compile(checkpointer=InMemorySaver(), **options)


def pending(graph, config):
    return [write[1:] for write in graph.checkpointer.get_tuple(config).pending_writes]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_retry_does_not_see_the_context_variables_of_the_failed_attempt(is_async):
    mark, seen = contextvars.ContextVar("mark", default="caller"), []

    def flaky(state):
        seen.append(mark.get())
        mark.set("attempt")
        if len(seen) < 3:
            raise ConnectionError

    async def flaky_later(state):
        flaky(state)

    graph = chain(a=(flaky_later if is_async else flaky, {"retry_policy": RetryPolicy(0, jitter=False)})).compile()
    asyncio.run(graph.ainvoke({})) if is_async else graph.invoke({})
    assert seen == ["caller"] * 3


def test_a_live_snapshot_leaves_out_what_a_finished_task_wrote_for_one_step():
    graph = saved(fan(state=Mixed, a=lambda state: {"brief": "a", "last": "a"}, b=ask))
    graph.invoke({}, thread())
    assert graph.get_state(thread()).values == {"log": [], "last": "a"}


def test_a_live_snapshot_lists_only_the_questions_that_still_wait():
    graph = saved(fan(a=ask, b=ask))
    graph.invoke({}, thread())
    first, second = graph.get_state(thread()).interrupts
    graph.invoke(Command(resume={first.id: "yes"}), thread())
    assert graph.get_state(thread()).interrupts == (second,)
    assert next(graph.get_state_history(thread())).interrupts == (first, second)


def test_a_router_that_an_update_runs_has_two_steps_left():
    seen = []
    builder = chain(state=Mixed, a=say("a")).add_conditional_edges("a", lambda state: seen.append(state["left"]) or END)
    saved(builder).update_state(thread(), {}, "a")
    assert seen == [2]


def test_an_update_is_not_mixed_into_the_writes_that_its_task_has_saved():
    graph = saved(chain(state=Mixed, a=say("a")))
    graph.invoke({"log": ["in"]}, thread())
    first = list(graph.get_state_history(thread()))[-1].config
    graph.update_state(first, {"last": "edit", "log": ["edit"]}, START)
    assert pending(graph, first) == [("log", ["in"]), ("branch:to:a", None)]


def test_an_update_that_fails_stores_nothing():
    graph = saved(fan(state=Mixed, a=say("a"), b=say("b")), interrupt_before="*")
    graph.invoke({}, thread())
    with pytest.raises(InvalidUpdateError):
        graph.bulk_update_state(thread(), [[StateUpdate({"last": "a"}, "a"), StateUpdate({"last": "b"}, "b")]])
    assert pending(graph, thread()) == []
    assert graph.invoke(None, thread()) == {"log": ["a", "b"]}


def test_an_untracked_key_is_not_stored_by_an_update_or_at_exit():
    graph = saved(fan(state=Mixed, a=lambda state: {"untracked": "secret", "last": "a"}, b=ask))
    graph.invoke({}, thread(), durability="exit")
    paused = graph.get_state(thread()).config
    graph.update_state(thread(), {"untracked": "secret", "log": ["edit"]}, "b")
    assert sorted(channel for channel, _ in pending(graph, paused)) == ["__interrupt__", "last", "log"]


def test_a_task_whose_only_write_was_untracked_runs_again_on_resuming():
    graph = saved(fan(state=Mixed, a=lambda state: {"untracked": "a"}, b=ask))
    graph.invoke({}, thread())
    assert graph.invoke(Command(resume="b"), thread()) == {"log": ["b"], "untracked": "a"}


def test_a_replay_shows_its_first_tasks_in_the_order_that_the_run_did():
    graph = saved(fan(b=say("b"), a=say("a")))
    first = [chunk for chunk in graph.stream({}, thread(), stream_mode="checkpoints")][1]
    assert next(graph.stream(None, first["config"], stream_mode="checkpoints"))["next"] == first["next"] == ["a", "b"]


def test_a_command_at_an_old_update_does_not_reach_later_replays_of_it():
    graph = saved(chain(a=say("a"), b=say("b")))
    update = graph.update_state(thread(), {"log": ["edit"]}, "a")
    graph.invoke(None, update)
    assert graph.invoke(Command(update={"log": ["command"]}), update) == {"log": ["edit", "command", "b"]}
    assert graph.invoke(None, update) == {"log": ["edit", "b"]}


def test_under_exit_a_subgraph_that_ran_out_of_steps_starts_again():
    ran = []
    child = chain(**{name: lambda state, name=name: ran.append(name) for name in "abc"}).compile()
    graph = saved(chain(child=child))
    with pytest.raises(GraphRecursionError):
        graph.invoke({}, {**thread(), "recursion_limit": 2}, durability="exit")
    graph.invoke(None, thread(), durability="exit")
    assert "".join(ran) == "ab" + "abc"


def test_under_exit_a_step_whose_writes_conflict_leaves_the_state_as_it_was():
    graph = saved(fan(state=Mixed, **dict.fromkeys("ab", lambda state: {"log": ["written"], "last": "x"})))
    with pytest.raises(InvalidUpdateError):
        graph.invoke({"log": ["in"]}, thread(), durability="exit")
    snapshot = next(graph.get_state_history(thread()))
    assert (snapshot.values, snapshot.next) == ({"log": ["in"]}, ("a", "b"))


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_a_replay_winds_a_remembering_subgraph_back_under_any_durability(durability):
    graph = saved(chain(child=chain(a=say("a")).compile(checkpointer=True)))
    result = graph.invoke({"log": []}, thread())
    first = list(graph.get_state_history(thread()))[-1].config
    assert graph.invoke(None, first, durability=durability) == result == {"log": ["a"]}


def test_a_command_that_starts_a_thread_is_applied_once():
    assert saved(chain(a=say("a"))).invoke(Command(update={"log": ["in"]}), thread()) == {"log": ["in", "a"]}


def test_a_handler_that_has_finished_does_not_run_again_on_resuming():
    handled = []
    graph = saved(fan(a=(lambda state: 1 / 0, {"error_handler": lambda state: handled.append(1)}), b=ask))
    graph.invoke({}, thread())
    assert (graph.invoke(Command(resume="b"), thread()), handled) == ({"log": ["b"]}, [1])


def test_an_async_router_follows_a_subgraph_that_commands_its_parent():
    async def route(state):
        return "after"

    child = chain(a=lambda state: Command(graph=Command.PARENT, update={"log": ["child"]})).compile()
    graph = chain(child=child).add_node("after", say("after")).add_conditional_edges("child", route).compile()
    assert asyncio.run(graph.ainvoke({})) == {"log": ["child", "after"]}


def test_in_sqlite_a_second_answer_does_not_reach_a_sibling_that_asks_later():
    failures = [ConnectionError] * 3

    def ask_at_last(state):
        if failures:
            raise failures.pop()
        return ask(state)

    builder = fan(a=lambda state: {"log": [interrupt(1), interrupt(2)]}, b=ask_at_last)
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = builder.compile(checkpointer=saver)
        for given in ({}, Command(resume="first"), Command(resume="second")):
            with pytest.raises(ConnectionError):
                graph.invoke(given, thread())
        assert graph.invoke(None, thread())["log"] == ["first", "second"]
        assert graph.get_state(thread()).next == ("b",)


def test_sends_start_before_the_nodes_of_their_step():
    started = []
    builder = fan(a=lambda state: started.append("a")).add_node("sent", lambda state: started.append("sent"))
    builder.add_conditional_edges(START, lambda state: Send("sent", {}))
    builder.compile().invoke({}, {"max_concurrency": 1})
    assert started == ["sent", "a"]
    graph = saved(chain(a=ask).add_node("sent", ask))
    graph.invoke({}, thread())
    result = graph.invoke(Command(goto=Send("sent", {}), resume="yes"), thread())
    assert result["log"] == ["yes"]


def test_a_command_after_an_empty_checkpoint_is_applied_once():
    graph = saved(chain(a=say("a")))
    graph.update_state(thread(), None, END)
    assert graph.invoke(Command(update={"log": ["once"]}), thread()) == {"log": ["once", "a"]}


def test_parallel_tasks_of_a_subgraph_agree_on_their_parent_s_id(monkeypatch):
    # The id is made on first use, and a thread gives way while it reads random bytes.
    monkeypatch.setattr(os, "urandom", lambda size, read=os.urandom: time.sleep(0.02) or read(size))

    def place(state):
        return {"log": [get_config()["configurable"]["checkpoint_ns"].partition("|")[0]]}

    first, second = chain(inner=fan(a=place, b=place).compile()).compile().invoke({})["log"]
    assert first == second


def test_a_task_that_fails_after_taking_its_answer_streams_an_empty_update():
    def ask_and_fail(state):
        raise ValueError(interrupt("?"))

    graph = saved(chain(a=(ask_and_fail, {"error_handler": say("handled")})))
    graph.invoke({}, thread())
    chunks = list(graph.stream(Command(resume="yes"), thread()))
    assert chunks == [{"a": None}, {"__error_handler__a": {"log": ["handled"]}}]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_stream_that_is_closed_at_a_handler_s_update_leaves_its_step_open(is_async):
    graph = saved(chain(a=(fail, {"error_handler": say("handled")})))

    async def take_one(chunks):
        await anext(chunks)
        await chunks.aclose()

    if is_async:
        asyncio.run(take_one(graph.astream({}, thread())))
    else:
        next(graph.stream({}, thread()))
    assert graph.get_state(thread()).metadata["step"] == 0
    assert graph.invoke(None, thread()) == {"log": ["handled"]}


def test_a_command_that_writes_withdraws_an_answer_that_nothing_took():
    is_down = False

    def check_and_ask(state):
        return fail(state) if is_down else ask(state)

    graph = saved(chain(a=check_and_ask))
    graph.invoke({}, thread())
    is_down = True
    with pytest.raises(ConnectionError):
        graph.invoke(Command(resume="stale"), thread())
    is_down = False
    result = graph.invoke(Command(update={"log": ["edit"]}), thread())
    assert result["log"] == ["edit"] and [pause.value for pause in result["__interrupt__"]] == ["?"]


def test_a_retry_drops_the_routes_of_the_failed_attempt():
    choices, has_failed = iter("bc"), []

    def fail_once(state):
        has_failed.append(True)
        return END if len(has_failed) > 1 else fail(state)

    builder = chain(a=(say("a"), {"retry_policy": RetryPolicy(0, jitter=False)}))
    builder.add_node("b", say("b")).add_node("c", say("c"))
    builder.add_conditional_edges("a", lambda state: next(choices)).add_conditional_edges("a", fail_once)
    assert builder.compile().invoke({}) == {"log": ["a", "c"]}


def test_under_exit_a_drained_subgraph_keeps_its_progress():
    control, ran = RunControl(), []

    def drain(state):
        ran.append("drain")
        control.request_drain("enough")

    graph = saved(chain(inner=chain(drain=drain, last=say("last")).compile()))
    with pytest.raises(GraphDrained):
        graph.invoke({}, thread(), durability="exit", control=control)
    assert graph.invoke(None, thread()) == {"log": ["last"]}
    assert ran == ["drain"]


def test_a_lone_task_that_fails_in_a_replay_of_an_old_update_streams_its_result():
    graph, chunks = saved(chain(a=say("a"), b=fail)), []
    old = graph.update_state(thread(), {"log": ["first"]}, "a")
    graph.update_state(thread(), {"log": ["second"]}, "a")
    with pytest.raises(ConnectionError):
        chunks.extend(graph.stream(None, old, stream_mode="tasks"))
    start, result = chunks
    assert start["input"] == {"log": ["first"]} and isinstance(result["error"], ConnectionError)
    assert start["id"] == result["id"] == graph.get_state(old).tasks[0].id


def test_a_bulk_update_keeps_the_delta_write_that_it_makes_as_a_finished_task():
    class Deltas(TypedDict):
        log: Annotated[list, DeltaChannel(extend)]

    graph = saved(fan(state=Deltas, done=lambda state: None, ask=ask))
    graph.invoke({}, thread())
    steps = [[StateUpdate({"log": ["first"]}, "done")], [StateUpdate({"log": ["second"]}, "ask")]]
    graph.bulk_update_state(thread(), steps)
    assert graph.get_state(thread()).values == {"log": ["first", "second"]}


def test_a_router_that_fails_after_a_subgraph_has_commanded_its_parent_is_not_retried():
    ran = []

    def leave(state):
        ran.append("leave")
        return Command(graph=Command.PARENT, update={"log": ["inner"]})

    builder = chain(inner=(chain(leave=leave).compile(), {"retry_policy": RetryPolicy(0, jitter=False)}))
    with pytest.raises(ConnectionError):
        builder.add_conditional_edges("inner", fail).compile().invoke({})
    assert ran == ["leave"]


# The replay and the bulk update as the tester meets them. It needs the mends in oracle.py to let them pass.
FAULTS_OF_BOTH_RELEASES = {
    "replay": """\
class State(TypedDict): last: str
def b(state): raise KeyError('b')
builder = StateGraph(State).add_sequence([('a', lambda state: None), b]).add_edge(START, 'a')
graph = builder.compile(saver := InMemorySaver())
>>> graph.update_state(<thread 0>, {'last': 'first'}, 'a')
>>> graph.update_state(<thread 0>, {'last': 'second'}, 'a')
>>> graph.stream(None, <past 1>, stream_mode='tasks')
>>> graph.astream(None, <past 1>, stream_mode='tasks')
""",
    "bulk update": """\
class State(TypedDict): delta: Annotated[list, DeltaChannel(extend)]
builder = StateGraph(State).add_node('a', lambda state: None).add_node('b', lambda state: interrupt('?'))
graph = builder.add_edge(START, 'a').add_edge(START, 'b').compile(saver := InMemorySaver())
>>> graph.invoke({}, <thread 0>)
>>> graph.bulk_update_state(<thread 0>, [[StateUpdate({'delta': [1]}, 'a')], [StateUpdate({'delta': [2]}, 'b')]])
""",
}


@pytest.mark.parametrize("name", FAULTS_OF_BOTH_RELEASES)
def test_the_tester_does_not_blame_graphgen_where_both_releases_are_wrong(engines, name):
    engines.counts.clear()
    case = parse(FAULTS_OF_BOTH_RELEASES[name])
    assert engines.difference(case) is None
    assert engines.counts["calls"] > len(case.calls) and not engines.counts["calls compared in part"]


def test_a_pause_shows_what_lasts_one_step_though_a_sibling_wrote_a_hidden_key():
    class Shown(TypedDict):
        news: Annotated[list, Topic(str)]

    class State(Shown):
        last: str

    builder = StateGraph(State, output_schema=Shown).add_node(ask).add_node("quiet", lambda state: {"last": "x"})
    graph = saved(builder.add_edge(START, "ask").add_edge(START, "quiet"))
    assert graph.invoke({"news": "in"}, thread())["news"] == ["in"]


def test_a_resumed_step_shows_the_update_of_a_node_whose_router_failed():
    builder = chain(a=(say("a"), {"error_handler": fail})).add_conditional_edges("a", fail)
    graph = saved(builder)
    with pytest.raises(ConnectionError):
        graph.invoke({}, thread())
    chunks = graph.stream(None, thread())
    assert next(chunks) == {"a": {"log": ["a"]}, "__metadata__": {"cached": True}}
    chunks.close()


def test_a_replay_refuses_one_answer_for_two_questions_whose_tasks_had_gone_to_a_handler():
    is_down = False

    def asker(state):
        return fail(state) if is_down else ask(state)

    builder = chain(a=(asker, {"error_handler": say("handled")})).add_conditional_edges(START, lambda _: Send("a", {}))
    graph = saved(builder)
    graph.invoke({}, thread())
    paused, is_down = graph.get_state(thread()).config, True
    assert graph.invoke(None, thread())["log"] == ["handled", "handled"]
    with pytest.raises(RuntimeError, match="multiple pending interrupts"):
        graph.invoke(Command(resume="yes"), paused)


def test_a_call_that_fails_after_its_answer_streams_an_empty_update():
    @task
    def confirm():
        return fail(interrupt("sure?"))

    graph = entrypoint(checkpointer=InMemorySaver())(lambda _: confirm().result())
    graph.invoke({}, thread())
    chunks = []
    with pytest.raises(ConnectionError):
        chunks.extend(graph.stream(Command(resume="yes"), thread()))
    assert chunks == [{"confirm": None}]


def test_an_answer_that_a_retried_task_takes_does_not_answer_its_caller_too():
    failures = []

    @task
    def approve():
        if failures:
            raise failures.pop()
        return interrupt("the task's")

    @task(retry_policy=RetryPolicy(initial_interval=0, jitter=False, retry_on=KeyError))
    def retrying():
        return approve().result()

    @entrypoint(checkpointer=InMemorySaver())
    def workflow(_):
        return retrying().result(), interrupt("the caller's")

    workflow.invoke(0, thread())
    failures.append(KeyError())
    (question,) = workflow.invoke(Command(resume="first"), thread())["__interrupt__"]
    assert question.value == "the caller's"
    assert workflow.invoke(Command(resume={question.id: "second"}), thread()) == ("first", "second")
