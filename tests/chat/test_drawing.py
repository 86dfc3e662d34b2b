"""`get_graph()` has LangGraph's nodes, edges and Mermaid text."""

import enum
import random
from typing import Literal, TypedDict

import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.graph import CurveStyle, NodeStyles

from tests.support.chat import OURS, on_both

START, END = "__start__", "__end__"


class State(TypedDict):
    value: int


def noop(state):
    return None


def router(name):
    def route(state):
        return END

    route.__name__ = name
    return route


def random_graph(side, rng, depth=0):
    names = [f"{name}{depth}" for name in rng.sample(["a", "b", "c", "d e", "é", "_f"], rng.randint(1, 6))]
    builder = side.StateGraph(State)
    for position, name in enumerate(names):
        nested = depth < 2 and position == 0 and rng.random() < 0.4
        builder.add_node(
            name,
            random_graph(side, rng, depth + 1) if nested else noop,
            defer=rng.random() < 0.15,
            metadata={"team": "a<b>", "sizes": [1, 2], "hidden": {}} if rng.random() < 0.1 else None,
            destinations={rng.choice([*names, END]): "jump"} if rng.random() < 0.15 else None,
        )
    builder.add_edge(START, names[0])
    for index in range(rng.randint(0, 8)):
        source, targets = rng.choice([*names, *names, START]), [*names, END]
        kind = rng.choice(["edge", "edge", "edge", "join", "list", "map", "open"])
        if kind == "edge":
            builder.add_edge(source, rng.choice(targets[: -1 if source == START else None]))
        elif kind == "join":
            builder.add_edge(rng.sample(names, min(2, len(names))), rng.choice(targets))
        else:
            labels = {key: rng.choice(targets) for key in rng.sample([True, 7, "yes", "many words " * 6], 2)}
            path_map = {"list": rng.sample(targets, 2), "map": labels, "open": None}[kind]
            builder.add_conditional_edges(source, router(f"route_{index}"), path_map)
    stops = [[name for name in names if rng.random() < 0.1] for _ in "ab"]
    return builder.compile(interrupt_before=stops[0], interrupt_after=stops[1])


def picture(drawn):
    nodes = [(node.id, node.name, node.metadata) for node in drawn.nodes.values()]
    return nodes, drawn.edges, drawn.draw_mermaid(), drawn.draw_mermaid(with_styles=False)


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 250), marks=pytest.mark.slow)])
def test_random_graphs(seeds):
    compared = 0
    for seed in seeds:
        xray = [False, True, 1][seed % 3]

        def scenario(side, seed=seed, xray=xray):
            return picture(random_graph(side, random.Random(seed)).get_graph(xray=xray))

        try:
            on_both(scenario)
            compared += 1
        except (TypeError, AttributeError):
            scenario(OURS)  # LangGraph cannot draw some graphs at all
    assert compared > 0.8 * len(seeds)


def test_hints_enums_and_handlers():
    class Step(str, enum.Enum):  # noqa: UP042
        DRAFT = "draft"

    def scenario(side):
        def jump(state) -> side.Command[Literal["last", "__end__"]]: ...

        def choose(state) -> Literal["jump", "last"]: ...

        builder = side.StateGraph(State).add_node(Step.DRAFT, noop, error_handler=noop).add_node(jump)
        builder.add_node("last", noop).add_edge(START, Step.DRAFT).add_conditional_edges(Step.DRAFT, choose)
        return picture(builder.compile().get_graph())

    assert "jump -.-> last;" in on_both(scenario)[2]


def line(side, length=2):
    steps = [(f"n{index}", noop) for index in range(length)]
    return side.StateGraph(State).add_sequence(steps).add_edge(START, "n0").compile()


def test_options_and_langchain_views():
    def scenario(side):
        drawn = line(side).get_graph()
        styled = drawn.draw_mermaid(curve_style=CurveStyle.BASIS, node_colors=NodeStyles(first="fill:red"))
        titled = drawn.draw_mermaid(frontmatter_config={"title": "a: b", "config": {"theme": "dark"}})
        chain = RunnableLambda(noop) | line(side) | RunnableLambda(noop)
        as_json = drawn.to_json()
        nodes = [(node["id"], node.get("type"), node.get("data", {}).get("name")) for node in as_json["nodes"]]
        return styled, titled, nodes, as_json["edges"], chain.get_graph().draw_mermaid()

    assert "curve: basis" in on_both(scenario)[0]


def test_a_long_chain_is_drawn_to_its_end():
    assert len(line(OURS, 300).get_graph().edges) == 301


def test_png_is_left_to_langchain(monkeypatch):
    monkeypatch.setattr("langchain_core.runnables.graph_mermaid.draw_mermaid_png", lambda **given: given)

    def scenario(side):
        return line(side).get_graph().draw_mermaid_png(output_file_path="graph.png", padding=3, max_retries=2)

    given = on_both(scenario)
    assert "graph TD" in given["mermaid_syntax"] and given["padding"] == 3
