"""A thread in a SQLite file passes between LangGraph and compiled code, and goes on as if LangGraph had kept it."""

import sys

import pytest

from tests.storage.players import PROGRAMS, SCENARIOS, TURNS, player
from tests.support.environment import second_oracle


@pytest.fixture(scope="module", params=["1.2.9", "1.3.6"])
def langgraph(request):
    with player(sys.executable if request.param == "1.2.9" else second_oracle(), PROGRAMS) as take_turn:
        yield take_turn


@pytest.mark.parametrize("durability", ["sync", "async", pytest.param("exit", marks=pytest.mark.slow)])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_thread_changes_hands_at_each_pause(langgraph, ours, scenario, durability, tmp_path):
    def play(name, *players):
        return [players[turn](tmp_path / name, scenario, turn, durability) for turn in TURNS]

    expected = play("alone.db", langgraph, langgraph, langgraph)
    assert [outcome["ended"] for outcome in expected] == [False, False, True]
    assert play("theirs.db", langgraph, ours, langgraph) == expected
    assert play("ours.db", ours, langgraph, ours) == expected


def test_a_task_that_finished_in_a_paused_subgraph_does_not_run_again(langgraph, ours, tmp_path):
    # Left to itself, LangGraph 1.2.9 runs it on every resume.
    turns = [take(tmp_path / "a.db", "beside_a_question", turn) for turn, take in enumerate([langgraph, ours, ours])]
    assert [outcome["ran"] for outcome in turns] == [["done"], [], ["ask"]]
    assert turns[-1]["state"] == str({"log": ["ask", "answer 1", "answer 2", "done"]})
