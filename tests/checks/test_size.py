"""A graph in which every node has a route to every later one."""

from graphgen.analysis.program import Program
from graphgen.checks.run import analyse
from tests.checks.harness import PRELUDE, traced_in_process

DENSE = """
names = [f"n{number}" for number in range(60)]
builder = StateGraph(State).add_node("left", say("l")).add_node("right", say("r")).add_node("both", say("b"))
for at, name in enumerate(names):
    later = names[at + 1 :] or ["left", "right"]
    builder.add_node(name, say(name)).add_conditional_edges(name, lambda state: str(state["text"]), later)
builder.add_edge(START, "n0").add_edge(["left", "right"], "both")
"""


def test_the_facts_of_a_path_grow_with_the_nodes_and_not_with_the_routes(tmp_path):
    with traced_in_process(PRELUDE + DENSE, tmp_path) as live:
        assert [each["name"] for each in analyse(live)["findings"]] == ["dead-join"]
        graph = Program(live).graph(live.graphs[0])
        alternatives, *_ = graph.schedule._choices
        assert len(alternatives) <= len(graph.nodes) < len(graph.links) / 20
