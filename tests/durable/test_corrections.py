"""Lost updates, reused answers and threads that were seeded by hand."""

import operator
from typing import Annotated, TypedDict

import pytest

from tests.support.chat import ORACLE, OURS

THREAD = {"configurable": {"thread_id": "1"}}


class State(TypedDict):
    log: Annotated[list, operator.add]


def chain(side, *nodes):
    builder = side.StateGraph(State).add_sequence([(f"n{at}", node) for at, node in enumerate(nodes)])
    return builder.add_edge(side.START, "n0")


def test_every_command_for_the_parent_counts():
    def hand_over(state):
        return [OURS.Command(graph=OURS.Command.PARENT, update={"log": [name]}, goto=name) for name in "ab"]

    builder = chain(OURS, chain(OURS, hand_over).compile())
    for name in "ab":
        builder.add_node(name, lambda state, name=name: {"log": [name.upper()]})
    assert builder.compile().invoke({"log": []}) == {"log": ["a", "b", "A", "B"]}


@pytest.mark.parametrize("questions_of_a_node", [1, 3])
def test_an_answer_that_langgraph_left_with_the_root_is_not_used_again(questions_of_a_node, tmp_path):
    def graph(side, saver):
        def ask(state):
            return {"log": [side.interrupt("sure?") for _ in range(questions_of_a_node)]}

        return chain(side, chain(side, *[ask] * (3 // questions_of_a_node)).compile()).compile(saver)

    with ORACLE.SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        for given in ({"log": []}, ORACLE.Command(resume="first")):
            graph(ORACLE, saver).invoke(given, THREAD)
    with OURS.SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        ours = graph(OURS, saver)
        (second,) = ours.invoke(None, THREAD)["__interrupt__"]
        assert "__interrupt__" in ours.invoke(OURS.Command(resume={second.id: "second"}), THREAD)
        assert ours.invoke(OURS.Command(resume="third"), THREAD) == {"log": ["first", "second", "third"]}


@pytest.mark.parametrize("answer", [{}, {"0" * 32: "yes"}])
def test_an_answer_that_is_taken_for_a_map_and_matches_nothing_warns(answer):
    graph = chain(OURS, lambda state: {"log": [OURS.interrupt("sure?")]}).compile(OURS.InMemorySaver())
    (question,) = graph.invoke({"log": []}, THREAD)["__interrupt__"]
    with pytest.warns(UserWarning, match="map from interrupt ids"):
        assert graph.invoke(OURS.Command(resume=answer), THREAD)["__interrupt__"] == [question]
    assert graph.invoke(OURS.Command(resume={question.id: answer}), THREAD) == {"log": [answer]}


def test_an_edit_finds_the_last_node_on_a_thread_with_numbers_and_text_as_versions():
    saver = OURS.InMemorySaver()
    graph = chain(OURS, *[lambda state: {"log": ["ran"]}] * 3).compile(saver, interrupt_before=["n2"])
    graph.invoke({"log": []}, THREAD)
    saved = saver.get_tuple(THREAD)
    saved.checkpoint["versions_seen"]["n0"] = {"branch:to:n0": 2}
    saver.put(saved.parent_config, saved.checkpoint, saved.metadata, {})
    assert graph.get_state(graph.update_state(THREAD, {"log": ["edit"]})).next == ("n2",)
