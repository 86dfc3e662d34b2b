"""Reading, editing, replaying and forking a thread that is paused two subgraphs down, in every combination."""

import itertools

import pytest

from tests.differential.compare import Case

PROGRAM = """\
saver = InMemorySaver()
class State(TypedDict):
    log: Annotated[list, operator.add]
def say(name):
    return lambda state: {{'log': [f'{{name}}{{visit(name, state)}}']}}
def ask(state):
    visit('ask', state)
    return {{'log': [hear(interrupt('first')), hear(interrupt('second'))]}}
def level(name, middle, checkpointer):
    builder = StateGraph(State)
    builder.add_sequence([(f'{{name}}_in', say(name)), (name, middle), (f'{{name}}_out', say(name))])
    builder.add_node(f'{{name}}_beside', say('beside')).add_edge(f'{{name}}_in', f'{{name}}_beside')
    return builder.add_edge(START, f'{{name}}_in').compile(checkpointer=checkpointer)
graph = level('top', level('outer', level('inner', ask, {inner}), {outer}), saver)
"""
START, GO_ON = "invoke({'log': ['in']}, <thread 0>)", "invoke(<onward 0>, <thread 0>)"
EDIT = "{'log': ['edit']}"
SCRIPTS = {
    "read": [
        *(f"get_state(<{place} {n}>, subgraphs=True)" for place in ("past", "child", "child_past") for n in (0, 1)),
        *(f"get_state_history(<{place}>)" for place in ("thread 0", "child 0", "child 1")),
        "get_state_history(<child 1>, limit=2, before=<child_past 1>, filter={'source': 'loop'})",
    ],
    "answer by id": ["stream(<onward 2>, <past 0>, subgraphs=True, stream_mode=['debug', 'updates', 'values'])"],
    "update the root": [f"update_state(<thread 0>, {EDIT})"],
    "update a child": [f"update_state(<child 0>, {EDIT})", f"update_state(<child 1>, {EDIT})"],
    "update as the paused node": [f"update_state(<child 1>, {EDIT}, <node 1>)", "invoke(None, <thread 0>)"],
    "bulk update": [
        f"bulk_update_state(<child 1>, [[StateUpdate({EDIT}, <node 0>)], "
        f"[StateUpdate({EDIT}, <node 1>), StateUpdate({EDIT}, <node 3>)]])",
        "bulk_update_state(<child 0>, [[StateUpdate(None, '__copy__')], [StateUpdate(None, END)]])",
    ],
    "replay the root": [GO_ON, GO_ON, "invoke(None, <past 2>)"],
    "replay a child": [GO_ON, "invoke(None, <child_past 1>)", GO_ON, "invoke(None, <child_past 0>)"],
    "fork the root": [f"update_state(<past 1>, {EDIT})", "invoke(None, <past 0>)"],
    "fork a child": [f"update_state(<child_past 1>, {EDIT})", "invoke(None, <child_past 3>)"],
    "start again": [GO_ON, START],
}
MODES = list(itertools.product([None, True, False], repeat=2))


def variants():
    """The default set runs each script on two pairs of modes, which between them cover all nine."""
    for (at, script), (which, modes) in itertools.product(enumerate(SCRIPTS), enumerate(MODES)):
        for prefix, durability in (("", "async"), ("a", "async"), ("", "exit")):
            is_quick = durability == "async" and which == ((at + 1) % 9 if prefix else 0)
            yield pytest.param(script, *modes, prefix, durability, marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize("script, outer, inner, prefix, durability", list(variants()))
def test_a_thread_paused_in_nested_subgraphs(engines, script, outer, inner, prefix, durability):
    calls = (START, *SCRIPTS[script], GO_ON, GO_ON)
    calls = (
        f"{call[:-1]}, durability={durability!r})" if "state(" not in call and "history" not in call else call
        for call in calls
    )
    case = Case(PROGRAM.format(outer=outer, inner=inner), tuple(f"graph.{prefix}{call}" for call in calls))
    engines.counts.clear()
    assert engines.difference(case) is None
    assert engines.counts["calls"] > len(case.calls) and not engines.counts["calls compared in part"]
