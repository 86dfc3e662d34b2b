"""The reducers for messages give what LangGraph's give."""

import copy
from typing import Annotated

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage

from tests.support.chat import OURS, on_both

ids = st.sampled_from([None, "", "1", "2", "3"])
texts = st.sampled_from("abc")
whole = st.builds(lambda kind, text, id: kind(text, id=id), st.sampled_from([HumanMessage, AIMessage]), texts, ids)
message = st.one_of(
    whole,
    st.builds(lambda text, id: AIMessageChunk(text, id=id), texts, ids),
    st.sampled_from(["1", "2"]).map(lambda id: RemoveMessage(id=id)),
    texts,
    st.tuples(st.just("ai"), texts),
    st.fixed_dictionaries({"role": st.just("user"), "content": texts, "id": ids}),
)
messages = st.one_of(message, st.lists(message, max_size=5))
component = st.fixed_dictionaries(
    {
        "type": st.sampled_from(["ui", "ui", "remove-ui"]),
        "id": st.sampled_from("123"),
        "props": st.dictionaries(texts, texts, max_size=2),
        "metadata": st.fixed_dictionaries({"merge": st.booleans()}),
    }
)
quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def reduce(side, reducer, left, right):
    left, right = copy.deepcopy((left, right))
    try:
        merged = getattr(side, reducer)(left, right)
    except ValueError as error:
        return error
    assert merged is not left
    return [(item, getattr(item, "id", None)) for item in merged], left, right


@quick
@given(messages, messages)
def test_add_messages(left, right):
    on_both(reduce, "add_messages", left, right)


@quick
@given(st.lists(whole, max_size=3), st.lists(messages, max_size=3))
def test_the_delta_reducer(state, writes):
    on_both(reduce, "_messages_delta_reducer", state, writes)


@quick
@given(st.lists(component, max_size=3), st.one_of(component, st.lists(component, max_size=4)))
def test_the_ui_reducer(left, right):
    on_both(reduce, "ui_message_reducer", left, right)


@quick
@given(messages, messages, st.lists(whole.filter(lambda message: message.id), max_size=5), st.data())
def test_messages_after_a_removal_of_all_merge_as_into_an_empty_list(left, before, after, data):
    after += [RemoveMessage(id=each.id) for each in after if data.draw(st.booleans())]
    update = [*(before if isinstance(before, list) else [before]), RemoveMessage(id="__remove_all__"), *after]
    assert OURS.add_messages(left, update) == OURS.add_messages([], after)


def test_after_a_removal_of_all_only_a_message_that_never_existed_cannot_be_removed():
    old, clear = [AIMessage("old", id="1")], RemoveMessage(id="__remove_all__")
    assert OURS.add_messages(old, [clear, RemoveMessage(id="1")]) == []
    assert OURS.add_messages(old, [clear, RemoveMessage(id="1"), *old]) == old
    with pytest.raises(ValueError, match="'2'"):
        OURS.add_messages(old, [clear, RemoveMessage(id="2")])


def test_openai_format():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}
    (merged,) = on_both(lambda side: side.add_messages(format="langchain-openai")([], [HumanMessage([image])]))
    assert merged[1][0]["type"] == "image_url"


@pytest.mark.parametrize("arguments", [{"left": []}, {"right": "hi"}, {"left": [], "right": [], "format": "xml"}])
def test_bad_arguments(arguments):
    with pytest.raises(ValueError, match="add_messages"):
        OURS.add_messages(**arguments)


def test_pushing_from_a_node():
    def scenario(side):
        class State(side.MessagesState):
            ui: Annotated[list, side.ui_message_reducer]

        def node(state):
            said = side.push_message(AIMessage("early", id="m"))
            side.push_ui_message("card", {"a": 1}, id="u", message=said)
            side.push_ui_message("card", {"b": 2}, id="u", merge=True)
            side.delete_ui_message(side.push_ui_message("gone", {})["id"])

        graph = side.StateGraph(State).add_node(node).set_entry_point("node").compile()
        parts = graph.stream({"messages": "hi"}, stream_mode=["messages", "custom", "values"])
        return [(mode, data[0] if mode == "messages" else data) for mode, data in parts]

    *_, (_, final) = on_both(scenario)
    assert [card["props"] for card in final["ui"]] == [{"a": 1, "b": 2}]
    assert final["messages"][-1][1] == "early"


def test_message_graph():
    def scenario(side):
        with pytest.warns(DeprecationWarning, match="MessageGraph"):
            builder = side.MessageGraph()
        builder.add_node("reply", lambda history: [("ai", f"{len(history)} so far")]).set_entry_point("reply")
        return builder.compile().invoke([("user", "hi")])

    assert on_both(scenario)[-1][1] == "1 so far"
