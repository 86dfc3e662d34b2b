import json
import sys
import time
import uuid
from datetime import datetime

import pytest
from langchain_core.messages import AIMessage

from graphgen.review.verify.compare import Log, first_difference
from graphgen.review.verify.probe import plain
from graphgen.review.verify.values import Scrubber
from tests.review.versions import source
from tests.support.environment import second_oracle
from tests.support.workspace import contents

APP = source("""
    import os, sqlite3, time, uuid
    from pathlib import Path
    from langgraph.checkpoint.sqlite import SqliteSaver

    from dotenv import load_dotenv

    load_dotenv()
    KEY = os.environ["REVIEWED_KEY"]

    def stamp(state):
        return {"log": [f"{uuid.uuid4()} at {time.strftime('%H:%M:%S')}"]}

    child = build("START x, START y").compile()
    builder = build("START stamp sub ask, stamp b", stamp=stamp, sub=child)
    plain = build("START a, START b c").compile()
    database = sqlite3.connect(Path(__file__).with_name("threads.db"), check_same_thread=False)
    graph = builder.compile(checkpointer=SqliteSaver(database))
""")
SCRIPT = """
    import asyncio, pathlib, sys
    sys.path.insert(0, str(pathlib.Path(__file__).parents[1]))
    from langgraph.types import Command
    from app import graph, plain

    thread = {"configurable": {"thread_id": "1"}}
    list(graph.stream({"log": []}, thread))
    graph.get_state(thread)
    graph.invoke(Command(resume="yes"), thread)
    plain.batch([{"log": [number]} for number in range(4)])
    asyncio.run(plain.ainvoke({"log": []}))
    next(plain.stream({"log": []}, stream_mode="values"))
"""
SMALL = source('graph = build("START a b").compile()')
RUN = "from app import graph\ngraph.invoke({'log': []})"


def test_a_faithful_output_agrees_and_the_project_is_left_alone(graphgen, project):
    project.write({"app.py": APP, "scripts/try.py": SCRIPT, ".env": "REVIEWED_KEY=1"})
    project.compile()
    (project.source / "threads.db").unlink()
    before = contents(project.top)
    assert graphgen("verify", "app.py", "--script", "scripts/try.py", "--compiled", project.out) == (
        0,
        "No difference between LangGraph 1.2.9 and the compiled program: 9 runs, 21 node updates, 6 results.\n",
        "",
    )
    assert contents(project.top) == before


def test_a_fault_in_the_wiring_is_shown_where_it_first_tells(graphgen, project):
    # A plain builder takes its edges from the wiring. Any other would find that it no longer fits, and be wired late.
    app = source("""
        builder = StateGraph(State).add_node("a", say("a")).add_node("b", say("b"))
        graph = builder.add_edge(START, "a").add_edge("a", "b").compile()
    """)
    project.write({"app.py": app, "run.py": RUN})
    wiring = project.out / project.compile().wiring_file
    wiring.write_text(wiring.read_text().replace('task.next += ("b",)', "pass"))
    status, out, _ = graphgen("verify", "app.py", "--script", "run.py", "--compiled", project.out)
    assert status == 1
    assert out.startswith(
        'The first difference is in run 1, step 2:\n  LangGraph: runs "b"\n  compiled:  stops\n'
        "  input:     {'log': []}\n  after:     \"a\"\n"
    )


@pytest.mark.slow
def test_the_script_may_be_the_program_and_langgraph_may_be_elsewhere(graphgen, project):
    project.write({"app.py": SMALL + "if __name__ == '__main__':\n    graph.invoke({'log': []})\n"})
    status, out, _ = graphgen("verify", "app.py", "--script", "app.py", "--python", second_oracle())
    assert status == 0 and "LangGraph 1.3.6" in out


@pytest.mark.slow
def test_a_script_that_fails_only_when_compiled_is_a_difference(graphgen, project):
    project.write({"app.py": SMALL, "run.py": f"{RUN}\nimport app\napp.build('START other')"})
    program = project.out / "app.py"
    project.compile()
    program.write_text(program.read_text() + "del build\n")
    status, out, _ = graphgen("verify", "app.py", "--script", "run.py", "--compiled", project.out)
    assert status == 1 and "AttributeError" in out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        ("print('hello')", [], "ran no graph"),
        (f"{RUN}\nraise KeyError('oops')", [], "KeyError: 'oops'"),
        ("import time\ntime.sleep(60)", ["--script-timeout", "1"], "--script-timeout"),
        (RUN, ["--python", "./bare-python"], "needs LangGraph"),
    ],
)
def test_with_nothing_to_compare_it_does_not_agree(graphgen, project, script, options, message):
    project.write({"app.py": SMALL, "run.py": script, "bare-python": f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"'})
    (project.source / "bare-python").chmod(0o755)
    status, out, err = graphgen("verify", "app.py", "--script", "run.py", *options)
    assert (status, out) == (2, "") and message in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--script", "missing.py"], "missing.py does not exist"),
        (["--script", "run.py", "--python", "missing"], "there is no program missing"),
        (["--script", "run.py", "--compiled", "missing"], "this does not exist"),
        (["--script", "run.py", "--script-timeout", "nan"], "Give seconds"),
    ],
)
def test_what_is_missing_is_a_clear_error(graphgen, project, options, message):
    project.write({"app.py": SMALL, "run.py": RUN})
    status, _, err = graphgen("verify", "app.py", *options)
    assert status == 2 and message in err


def log(*runs, ignored=()):
    """Each run is a list of steps, and each step a dict of updates."""
    events = []
    for record, steps in enumerate(runs):
        events.append({"record": record, "path": [], "input": None})
        events += [{"record": record, "step": [[node, plain(u)] for node, u in step.items()]} for step in steps]
    return Log.read((json.dumps(event).encode() + b"\n" for event in events), Scrubber(["/project"], ignored))


def difference(one, other, **options):
    found = first_difference(log([{"a": one}], **options), log([{"a": other}], **options))
    return found and (found.where.partition(" at ")[2], found.expected, found.found)


def tool_call(id, order):
    return AIMessage("", id=id, tool_calls=[{"name": "refund", "args": {"id": order}, "id": id}])


@pytest.mark.parametrize(
    "make",
    [
        lambda n: uuid.uuid4(),
        lambda n: f"run-{uuid.uuid4()}/{uuid.uuid4().hex}",
        lambda n: [datetime.now().replace(second=n), f"done {datetime.now().replace(minute=n):%Y-%m-%d %H:%M:%S}"],
        lambda n: (time.time() + n, time.time_ns() + n, f"at 10:00:0{n}"),
        lambda n: {"elapsed_ms": n / 3},
        lambda n: tool_call(f"call_{n}", 7),
        lambda n: dict([("x", 1), ("y", 2)][:: 1 - 2 * n]),
    ],
)
def test_ids_times_and_the_order_of_keys_are_ignored(make):
    assert difference(make(0), make(1)) is None


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ({"id": 1}, {"id": 2}, ("['id']", "1", "2")),
        ({"n": 1}, {"n": True}, ("['n']", "1", "True")),
        ({"n": None}, {}, ("['n']", "None", "(nothing)")),
        ([1, 2], [2, 1], ("[0]", "1", "2")),
        ((1,), [1], ("", "tuple(1)", "[1]")),
        ("2001-01-01 10:00:00", "2001-01-01 10:00:01", ("", "'2001-01-01 10:00:00'", "'2001-01-01 10:00:01'")),
        (tool_call("x", 7), tool_call("x", 8), (".tool_calls[0]['args']['id']", "7", "8")),
        ("x" * 900 + "a", "x" * 900 + "b", ("", f"…{'x' * 40}a'", f"…{'x' * 40}b'")),
    ],
)
def test_other_differences_are_narrowed_to_where_they_are(one, other, expected):
    assert difference(one, other) == expected


def test_a_key_can_be_ignored():
    assert difference({"dice": 1, "n": 1}, {"dice": 6, "n": 1}, ignored=["dice"]) is None


def test_the_order_within_a_step_is_ignored_and_that_of_steps_is_not():
    assert first_difference(log([{"a": 1, "b": 2}]), log([{"b": 2, "a": 1}])) is None
    assert first_difference(log([{"a": 1}, {"b": 2}]), log([{"b": 2}, {"a": 1}])).where == "run 1, step 1"
    assert first_difference(log([{"a": 1, "b": 2}]), log([{"a": 1}, {"b": 2}])).found == 'runs "a"'


def test_overlapping_runs_may_swap_but_none_may_be_missing_or_extra():
    first, second = [{"a": 1}], [{"a": 2}]
    assert first_difference(log(first, second), log(second, first)) is None
    assert first_difference(log(first, first), log(first)).found == "it does not"
    assert first_difference(log(first), log(first, second)).found == "it does"
