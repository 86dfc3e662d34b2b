from typing import Annotated, TypedDict

import pytest
from pydantic import ValidationError

from graphgen import END, START, RemainingSteps, StateGraph, plan
from graphgen.lower import Draft, attach_branch, attach_edge, attach_node, lower
from graphgen_runtime.engine.core.shape import NodeShape
from tests.support.graphs import Log, chain, fan, say


def drafted(builder):
    shape = builder.shape()
    draft = Draft(shape)
    for node in (NodeShape(START, START, shape.input), *shape.nodes):
        attach_node(draft, node)
    return draft


def test_attach_node_gives_each_node_its_trigger_and_its_update_writer():
    draft = drafted(chain(a=say("a")))
    assert draft.triggers == {START: [START], "a": ["branch:to:a"]}
    assert draft.writers == {START: [plan.WriteUpdate(form="input")], "a": [plan.WriteUpdate(form="keys")]}


def test_attach_node_writes_a_bare_state_whole():
    draft = drafted(chain(state=Annotated[list, lambda old, new: old + new], a=lambda items: ["a"]))
    assert draft.writers["a"] == [plan.WriteUpdate(form="root")]


def test_attach_edge_makes_the_source_write_the_targets_trigger():
    draft = drafted(fan(a=say("a"), b=say("b")))
    attach_edge(draft, ("a", "b"))
    attach_edge(draft, ("b", END))
    assert draft.writers["a"][1:] == [plan.WriteTrigger(channel="branch:to:b", target="b")]
    assert draft.writers["b"][1:] == []
    assert draft.triggers["b"] == ["branch:to:b"]


def test_attach_edge_makes_a_join_a_further_trigger_that_each_source_writes():
    draft = drafted(fan(a=say("a"), b=say("b"), c=say("c")).add_edge(["b", "a"], "c"))
    attach_edge(draft, draft.shape.joins[0])
    arrival = plan.WriteArrival(join=plan.Join(channel="join:b+a:c", sources=("b", "a"), target="c"))
    assert draft.triggers["c"] == ["branch:to:c", "join:b+a:c"]
    assert draft.writers["a"][1:] == draft.writers["b"][1:] == [arrival]
    assert draft.writers["c"][1:] == []


def test_attach_branch_adds_a_last_writer_with_the_route_table_and_no_trigger():
    builder = chain(a=say("a"), b=say("b")).add_conditional_edges("a", lambda state: "on", {"on": "b", "off": END})
    draft = drafted(builder)
    attach_edge(draft, ("a", "b"))
    attach_branch(draft, "a", 0, dict(draft.shape.routers)["a"][0])
    assert [writer.does for writer in draft.writers["a"]] == ["update", "trigger", "route"]
    assert dict(draft.writers["a"][-1].router.routes) == {"on": "b", "off": END}
    assert draft.triggers["b"] == ["branch:to:b"]


def test_a_nodes_own_handler_beats_the_default_and_handlers_have_none():
    builder = chain(a=(say("a"), {"error_handler": say("own")}), b=say("b"))
    builder.set_node_defaults(error_handler=say("default"))
    assert dict(lower(builder.shape()).error_handlers) == {"a": "__error_handler__a", "b": "__default_error_handler__"}


def test_output_and_stream_channels_leave_out_managed_values():
    class State(Log):
        draft: str
        left: RemainingSteps

    lowered = lower(StateGraph(State, output_schema=Log).add_node("a", say("a")).add_edge(START, "a").shape())
    assert (lowered.output_channels, lowered.stream_channels) == (("log",), ("log", "draft"))
    assert lower(chain(state=list, a=lambda items: items).shape()).output_channels == "__root__"


def test_the_order_of_the_builders_calls_does_not_change_the_plan():
    forward = StateGraph(Log).add_node("a", say("a")).add_node("b", say("b")).add_edge(START, "a").add_edge("a", "b")
    backward = StateGraph(Log).add_edge("a", "b").add_edge(START, "a").add_node("b", say("b")).add_node("a", say("a"))
    assert lower(forward.shape()) == lower(backward.shape())


def test_a_plan_is_frozen_and_round_trips_through_json():
    class Job(TypedDict):
        size: int

    async def weigh(job: Job, config):
        return None

    builder = fan(a=(say("a"), {"error_handler": say("sorry")}), b=weigh, c=(say("c"), {"defer": True}))
    builder.add_edge(["a", "b"], "c").add_conditional_edges("c", lambda state: 1, {1: "a", False: "b", "1": END})
    lowered = lower(builder.shape())
    loaded = plan.Plan.model_validate_json(lowered.model_dump_json())
    assert loaded == lowered
    assert repr(loaded.node("c").routers[0].routes) == repr(lowered.node("c").routers[0].routes)
    with pytest.raises(ValidationError):
        lowered.name = "other"
