"""A rewritten builder that code changes at run time, where compile could not see it, does what LangGraph's does."""

import pytest

from tests.support.workspace import Workspace, printed, program, python

APP = program("""
    import copy, os

    def step(state):
        return {"log": [sorted(state)]}

    async def astep(state):
        return {"log": ["async"]}

    builder = StateGraph(State)
    builder.add_node("a", say("a"))
    builder.add_node("b", astep if os.environ.get("CHANGE") == "pass" else step)
    builder.add_node("c", say("c"))
    builder.add_node("d", say("d"))
    builder.add_edge(START, "a")
    builder.add_conditional_edges("a", lambda state: True, {True: "b", False: END})
    builder.add_edge("b", "c")
    builder.add_edge(["a", "b"], "d")
    held = [builder]
    exec(os.environ.get("CHANGE", ""), {"held": held, "say": say, "copy": copy})
    graph = held[0].compile()
""")
RUN = "import asyncio, app; print(asyncio.run(app.graph.ainvoke({'log': []})), sorted(app.builder.edges))"


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("reopened"), {"app.py": APP})
    assert not space.compile().stayed
    return space


@pytest.mark.parametrize(
    "change",
    [
        "held[0].edges.discard(('b', 'c'))",
        "held[0].edges = {('__start__', 'c')}",
        "held[0].waiting_edges.clear()",
        "held[0].add_node('e', say('e')).add_edge('c', 'e')",
        "held[0].compile().builder.add_conditional_edges('c', lambda state: '__end__')",
        "held[0] = copy.deepcopy(held[0]).add_edge('a', 'c')",
    ],
)
def test_it_runs_as_on_langgraph(space, change):
    env = {"CHANGE": change}
    assert space.run(RUN, env=env) == printed(python(RUN, space.source, env))


def test_a_node_that_is_bound_in_another_form_is_an_error_that_names_it(space):
    failed = python(RUN, space.out, {"CHANGE": "pass"})
    assert "ShapeError" in failed.stderr and "node 'b' has kind='async'" in failed.stderr
