import operator
from enum import Enum
from typing import Annotated, Literal, TypedDict

import pytest
from graphgen.channels import Topic
from pydantic import BaseModel, ValidationError

from graphgen import END, START, RemainingSteps, StateGraph, plan
from graphgen.builder import generate_wiring
from graphgen.lower import lower
from graphgen.render import render_wiring
from tests.support.graphs import Log, chain, fan, say


def lowered(builder, **more):
    return lower(builder.shape(), names=builder.callable_names(), **more)


def test_an_edge_is_a_trigger_of_its_source_and_one_to_end_triggers_nothing():
    a, b = (lowered(chain(a=say("a"), b=say("b")).add_edge("b", END)).node(name) for name in "ab")
    assert (a.triggers, a.ends, b.triggers, b.ends) == (("b",), False, (), True)


def test_each_source_of_a_join_arrives_at_it_unless_it_leads_to_end():
    result = lowered(fan(a=say("a"), b=say("b"), c=say("c")).add_edge(["b", "a"], "c").add_edge(["a", "c"], END))
    join = plan.Join(sources=("b", "a"), triggers="c")
    assert set(result.joins) == {join, plan.Join(sources=("a", "c"), triggers=None)}
    assert [result.node(name).arrivals for name in "abc"] == [(join,), (join,), ()]


def test_a_nodes_own_handler_beats_the_default_and_handlers_have_none():
    builder = chain(a=(say("a"), {"error_handler": say("own")}), b=say("b"))
    builder.set_node_defaults(error_handler=say("default"))
    handlers = {node.name: node.on_error for node in lowered(builder).nodes if node.on_error}
    assert handlers == {"a": "__error_handler__a", "b": "__default_error_handler__"}


def test_routers_and_reducers_keep_their_names_and_each_use_gets_its_own():
    class State(TypedDict):
        log: Annotated[list, operator.add]
        best: Annotated[int, operator.or_]
        worst: Annotated[int, operator.or_]

    def again(state):
        return END

    def b(state):
        return END

    builder = chain(state=State, a=say("a"), b=say("b")).add_conditional_edges(START, b)
    builder.add_conditional_edges("a", again).add_conditional_edges("a", lambda state: END)
    result = lowered(builder)
    assert [key.reducer for key in result.keys] == ["add", "or__for_best", "or__for_worst"]
    routers = [router.call.name for node in result.nodes for router in node.routers]
    assert routers == ["b_after_start", "again", "router_after_a_2"]


class Step(str, Enum):  # noqa: UP042 - such a member prints otherwise than its text
    DRAFT = "draft"


def graph_with_everything(width):
    """With a `width` of 9, its keys, joins, deferred nodes and routes are too many to spell out."""

    class Job(BaseModel):
        size: int

    def annotated(job: Job, config) -> Literal["a", "__end__"]:
        return END

    async def weigh(job: Job, writer):
        return None

    keys = {
        f"{kind}{number}": hint
        for number in range(width)
        for kind, hint in (("n", int), ("l", Log.__annotations__["log"]))
    }
    state = TypedDict("State", {**keys, "news": Annotated[list, Topic(str)], "left": RemainingSteps})
    builder = StateGraph(state, input_schema=Log, output_schema=TypedDict("Out", {"n0": int}))
    builder.add_node("a", say("a"), error_handler=say("sorry")).add_node("b", weigh).add_node(Step.DRAFT, say("d"))
    builder.add_edge(START, "a").add_edge("a", Step.DRAFT).add_edge("b", END).add_edge(["a", "b"], END)
    lasts = [f"last{number}" for number in range(width)]
    for name in lasts:
        builder.add_node(name, say(name), defer=True).add_edge(["b", Step.DRAFT], name)
    builder.add_conditional_edges("a", annotated).add_conditional_edges("a", len, lasts)
    builder.add_conditional_edges("b", len, dict(enumerate([*lasts, END])))
    builder.add_conditional_edges(START, len, {(number,): name for number, name in enumerate(lasts)})
    return builder.add_conditional_edges(Step.DRAFT, say("any"))


@pytest.mark.parametrize("width", [1, 9])
def test_the_shape_that_is_read_back_from_the_generated_code_is_the_builders(width):
    builder = graph_with_everything(width)
    wiring = generate_wiring(builder.shape(), builder.callable_names())
    assert wiring.shape() == builder.shape().as_wired()
    assert wiring.handlers == {"a": "__error_handler__a"}


def variants(value):
    """Each copy of a Plan, or of a part of one, in which one field is changed, with that field's name."""
    if isinstance(value, tuple):
        for at, item in enumerate(value):
            yield from ((field, (*value[:at], changed, *value[at + 1 :])) for field, changed in variants(item))
    elif isinstance(value, BaseModel):
        for name, part in value:
            other = not part if isinstance(part, bool) else part[1:] if isinstance(part, tuple) else None
            other = {"kind": "value", "label": "junk"}.get(name, "junk" if isinstance(part, str) else other)
            changes = [(f"{type(value).__name__}.{name}", other), *variants(part)]
            yield from ((field, value.model_copy(update={name: changed})) for field, changed in changes)


def test_nothing_in_a_plan_is_dead():
    def text(one):
        try:
            return render_wiring([one]).code
        except Exception:  # the change has made the plan contradict itself
            return None

    whole = lowered(graph_with_everything(1), gotos=[("a", ("b", None))], is_looked_up=True)
    printed = text(whole)
    alive = {field for field, changed in variants(whole) if text(changed) != printed}
    models = (plan.Plan, plan.Node, plan.Router, plan.Join, plan.Call, plan.Schema, plan.Key)
    needed = {f"{model.__name__}.{name}" for model in models for name in model.model_fields}
    assert printed and needed - alive == set()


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
    made = lowered(builder)
    loaded = plan.Plan.model_validate_json(made.model_dump_json())
    assert loaded == made
    assert repr(loaded.node("c").routers[0].routes) == repr(made.node("c").routers[0].routes)
    with pytest.raises(ValidationError):
        made.name = "other"
