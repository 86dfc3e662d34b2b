"""Each verdict, confirmed: store a thread with the old graph, and continue it with the new one, on both engines."""

from dataclasses import dataclass

import pytest

from graphgen.review.database import open_threads
from graphgen.review.hazards import Hazard
from graphgen.review.stranded import take_census
from tests.review.versions import changes_of, paired, serving, thread

PAUSED = "<paused>"


@dataclass
class Edit:
    old: str
    new: str
    marked: set  # the hazards that diff reports
    result: object  # the thread's log once it is continued, or the name of the error
    stranded: str = ""  # part of the reason for which --threads lists it
    answers: tuple = ()  # given before the change
    resumes: tuple = ("yes",)  # given after it: None goes on from a breakpoint, and a dict starts another turn
    on_graphgen: object = None  # where its runtime names the cause in an error of its own, or recovers


def graph(*arguments, before="", after=""):
    return f"{before}\ngraph = build({', '.join(arguments)}){after}"


def state(fields, base="TypedDict"):
    return f"class S({base}):\n    log: Log\n" + "".join(f"    {field}\n" for field in fields)


def with_key(fields, base="TypedDict", value="1", before="", after="", path="START a ask z"):
    read = "getattr(s, k, None)" if base != "TypedDict" else "s.get(k)"
    z = f"z=lambda s: {{'log': [{read} for k in {[field.partition(':')[0] for field in fields]}]}}"
    return graph(repr(path), "S", f"a=say('a', n={value})", z, before=before + state(fields, base), after=after)


def nested(inner, name="sub", saver=None):
    child = f"build({inner!r}).compile(checkpointer={saver})"
    return graph(f"'START {name} z'", f"{name}={child}")


def sending(target):
    router = f"\ngraph.add_conditional_edges(START, lambda s: [Send({target!r}, s)])"
    return graph(f"'{target} z'", after=router)


def asking(*questions):
    lines = "".join(f"    {name} = interrupt({name!r})\n" for name in questions)
    return graph("'START ask'", before=f"def ask(state):\n{lines}    return {{'log': [f'{{name}} from {{city}}']}}")


def joined(sources, target="z", defer="()", paths="START a, START b ask"):
    return graph(repr(paths), f"joins=[({sources}, {target!r})]", f"defer={defer}")


def holding(name, after=""):
    classes = f"class {name}(BaseModel):\n    size: int\n{after}\n" + state([f"n: {name}"])
    z = "z=lambda s: {'log': [type(s['n']).__name__]}"
    return graph("'START a ask z'", "S", f"a=say('a', n={name}(size=1))", z, before=classes)


LINE = graph("'START a ask z'")
BREAKPOINT = ".compile(interrupt_before=['z'])"
TO_Z = ".add_conditional_edges('ask', lambda state: 'Z'.lower())"
FOLD = "def fold(items, batches):\n    return [*items, *(item for batch in batches for item in batch)]\n"
DELTA, PLAIN = (
    with_key([f"n: {hint}"], value="[1]", before=FOLD) for hint in ("Annotated[list, DeltaChannel(fold)]", "Log")
)
ENUM = "class Step(str, Enum):\n    ASK = 'ask'\n"
ENUM += "graph = StateGraph(State).add_node(Step.ASK, ask).add_edge(START, Step.ASK)"
GONE, SKIPPED, FORGOTTEN = {Hazard.NODE_GONE}, {Hazard.NODE_SKIPPED}, {Hazard.ARRIVALS_FORGOTTEN}

BREAKING = {
    "rename the paused node": Edit(LINE, graph("'START a ask2 z'"), GONE, ["a"], '"ask", which is renamed to "ask2"'),
    "remove the paused node": Edit(LINE, graph("'START a z'"), GONE, ["a"], '"ask", which is removed'),
    "name the paused node by an enum": Edit(graph("'START ask'"), ENUM, GONE, [], "stored under another name"),
    "rename a pending Send's target": Edit(sending("ask"), sending("ask2"), GONE, [], 'waits at "ask"'),
    "rename what a finished sibling chose": Edit(
        graph("'START ask, START a b'"), graph("'START ask, START a c'"), GONE, ["a", "yes"], 'waits at "b"'
    ),
    "rename a paused subgraph's node": Edit(nested("START ask"), nested("START ask", "part"), GONE, [], '"sub"'),
    "rename the paused node in a subgraph": Edit(
        nested("START ask y"), nested("START ask2 y"), {Hazard.NODE_GONE_IN_SUBGRAPH}, ["z"], '> sub: it waits at "ask"'
    ),
    "replace a paused subgraph by a function": Edit(
        nested("START a ask"), graph("'START sub z'"), {Hazard.SUBGRAPH_RESTARTS}, ["sub", "z"], 'inside "sub" is lost'
    ),
    "give a paused subgraph a memory": Edit(
        nested("START ask ask2"),
        nested("START ask ask2", saver=True),
        {Hazard.SUBGRAPH_RESTARTS},
        [PAUSED],
        'inside "sub" is lost',
        answers=("first",),
    ),
    "remove a key at a breakpoint": Edit(
        with_key(["n: int"], path="START a z", after=BREAKPOINT),
        with_key([], path="START a z", after=BREAKPOINT),
        {Hazard.KEY_GONE},
        ["a", PAUSED],
        'every resume pauses before "z"',
        resumes=(None, None),
    ),
    "rename a node that has run, at a breakpoint": Edit(
        graph("'START a z'", after=BREAKPOINT),
        graph("'START b z'", after=BREAKPOINT),
        GONE,
        ["a", PAUSED],
        'every resume pauses before "z"',
        resumes=(None, None),
    ),
    "reorder a join": Edit(joined(["a", "ask"]), joined(["ask", "a"]), FORGOTTEN, ["a", "b", "yes"], 'from "a"'),
    "add a source to a join": Edit(
        joined(["a", "ask"]), joined(["a", "b", "ask"]), FORGOTTEN, ["a", "b", "yes"], "never fires"
    ),
    "rename a join's target": Edit(
        joined(["a", "ask"]), joined(["a", "ask"], "y"), GONE | FORGOTTEN, ["a", "b", "yes"], "never fires"
    ),
    "reorder a join whose source finished beside the pause": Edit(
        joined(["a", "ask"], paths="START a, START ask"),
        joined(["ask", "a"], paths="START a, START ask"),
        FORGOTTEN,
        ["a", "yes"],
        "never fires",
    ),
    "turn edges into a join": Edit(
        graph("'START a z, START b c ask z'"),
        joined(["a", "ask"], paths="START a, START b c ask"),
        FORGOTTEN,
        ["a", "b", "c", "z", "yes"],
        "never fires",
    ),
    "turn the paused node's join into edges": Edit(
        joined(["a", "b"], "ask", paths="START a, START b"),
        graph("'START a ask, START b ask'"),
        {Hazard.JOIN_GONE},
        ["a", "b"],
        "through the join",
    ),
    "defer a join's target": Edit(
        joined(["a", "ask"]), joined(["a", "ask"], defer="['z']"), {Hazard.DEFER_ON_JOIN}, "ValueError", "be loaded"
    ),
    "stop deferring a join's target, for a finished thread": Edit(
        joined(["a", "ask"], defer="['z']"),
        joined(["a", "ask"]),
        {Hazard.DEFER_ON_JOIN},
        "AttributeError",
        "be loaded",
        answers=("yes",),
        resumes=({"log": []},),
        on_graphgen="ValueError",
    ),
    "defer the paused node": Edit(
        LINE,
        graph("'START a ask z'", "defer=['ask']"),
        {Hazard.DEFER_ON},
        "TypeError",
        "is now deferred",
        on_graphgen="ValueError",
    ),
    "stop deferring a node that is held back": Edit(
        graph("'START ask, START d'", "defer=['d']"),
        graph("'START ask, START d'"),
        set(),
        ["yes"],
        'holds "d" back',
        on_graphgen=["yes", "d"],
    ),
    "insert a node before the pause": Edit(LINE, graph("'START a new ask z'"), SKIPPED, ["a", "yes", "z"], '"new"'),
    "insert a node far before the pause": Edit(LINE, graph("'START new a ask z'"), SKIPPED, ["a", "yes", "z"], '"new"'),
    "reorder interrupts": Edit(
        asking("name", "city"),
        asking("city", "name"),
        {Hazard.ANSWERS_MISPLACED},
        ["Oslo from Ann"],
        "interrupt() calls have moved",
        answers=("Ann",),
        resumes=("Oslo",),
    ),
    "rename a key": Edit(with_key(["n: int"]), with_key(["m: int"]), {Hazard.KEY_GONE}, ["a", "yes", None], "is lost"),
    "add a required field": Edit(
        with_key(["n: int = 0"], "BaseModel"),
        with_key(["n: int = 0", "who: str"], "BaseModel"),
        {Hazard.KEY_REQUIRED},
        "ValidationError",
        'required key "who"',
    ),
    "change a validated type": Edit(
        with_key(["n: list[int] = []"], "BaseModel", "[1]"),
        with_key(["n: list[str] = []"], "BaseModel", "[1]"),
        {Hazard.TYPE_REFUSED},
        "ValidationError",
        "does not fit list[str]",
    ),
    "change a reducer's type": Edit(
        with_key(["n: int"]),
        graph("'START a ask z'", "S", "z=say('z', n=[2])", before=state(["n: Log"])),
        {Hazard.TYPE_MIXED},
        "TypeError",
        "does not fit list",
    ),
    "turn a DeltaChannel into a reducer": Edit(
        DELTA, PLAIN, {Hazard.DELTA_UNREAD}, ["a", "yes", []], "reads as empty", on_graphgen=["a", "yes", [1]]
    ),
    "turn a value into another channel": Edit(
        with_key(["n: int"]),
        with_key(["n: Annotated[int, UntrackedValue]"]),
        {Hazard.CHANNEL_MISREAD},
        ["a", "yes", None],
        "another kind of channel",
    ),
    "rename a class": Edit(
        holding("Box"), holding("Crate"), {Hazard.CLASS_GONE, Hazard.TYPE_MIXED}, ["a", "yes", "dict"], "Box, which"
    ),
}
SAFE = {
    "change nothing": Edit(LINE, LINE, set(), ["a", "yes", "z"]),
    "add an optional key": Edit(with_key(["n: int"]), with_key(["n: int", "m: str"]), set(), ["a", "yes", 1, None]),
    "add a reducer": Edit(with_key(["n: list"], value="[1]"), PLAIN, set(), ["a", "yes", [1]]),
    "drop a reducer": Edit(PLAIN, with_key(["n: list"]), set(), ["a", "yes", [1]]),
    "turn a reducer into a DeltaChannel": Edit(PLAIN, DELTA, set(), ["a", "yes", [1]]),
    "stop deferring the paused node": Edit(graph("'START a ask z'", "defer=['ask']"), LINE, set(), ["a", "yes", "z"]),
    "add a node at the end": Edit(LINE, graph("'START a ask z new'"), set(), ["a", "yes", "z", "new"]),
    "add a worker that reports back to the paused node": Edit(
        graph("'START ask, z'", after=TO_Z), graph("'START ask, z, new ask'", after=TO_Z), set(), ["yes", "z"]
    ),
    "widen a validated type": Edit(
        with_key(["n: int = 0"], "BaseModel"), with_key(["n: float | None = 0"], "BaseModel"), set(), ["a", "yes", 1]
    ),
    "rename a class, and keep its old name": Edit(
        holding("Box"), holding("Crate", "Box = Crate"), {Hazard.TYPE_MIXED}, ["a", "yes", "Crate"]
    ),
    "rename a node in a subgraph that stores nothing": Edit(
        graph("'START sub ask'", "sub=build('START a').compile(checkpointer=False)"),
        graph("'START sub ask'", "sub=build('START b').compile(checkpointer=False)"),
        set(),
        ["a", "yes"],
    ),
    # These can break a thread, but not this one.
    "rename nodes around an interrupt": Edit(LINE, graph("'START b ask y'"), GONE, ["a", "yes", "y"]),
    "insert a node after the pause": Edit(LINE, graph("'START a ask new z'"), SKIPPED, ["a", "yes", "new", "z"]),
    "remove a key at an interrupt": Edit(with_key(["n: int"]), with_key([]), {Hazard.KEY_GONE}, ["a", "yes"]),
    "reorder a join that lies ahead": Edit(
        joined(["a", "b"], paths="START ask a, ask b"),
        joined(["b", "a"], paths="START ask a, ask b"),
        FORGOTTEN,
        ["yes", "a", "b", "z"],
    ),
    "turn edges into a join whose target is already due": Edit(
        graph("'START a ask z, a z'", "defer=['z']"),
        joined(["a", "ask"], defer="['z']", paths="START a ask"),
        FORGOTTEN,
        ["a", "yes", "z"],
    ),
    "change a type that the stored value converts to": Edit(
        with_key(["n: str = ''"], "BaseModel", "'1'"),
        with_key(["n: int = 0"], "BaseModel"),
        {Hazard.TYPE_REFUSED},
        ["a", "yes", 1],
    ),
    "rename a node in a subgraph that has finished": Edit(
        graph("'START sub ask'", "sub=build('START a').compile()"),
        graph("'START sub ask'", "sub=build('START b').compile()"),
        {Hazard.NODE_GONE_IN_SUBGRAPH},
        ["a", "yes"],
    ),
}
EDITS = BREAKING | SAFE


def continued(graph, command, resumes):
    try:
        for given in resumes:
            graph.invoke(given if given is None or isinstance(given, dict) else command(resume=given), thread())
        snapshot = graph.get_state(thread())
    except Exception as error:
        return type(error).__name__
    return snapshot.values["log"] + [PAUSED] * bool(snapshot.next or snapshot.interrupts)


@pytest.mark.parametrize("engine", ["langgraph", "graphgen"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_a_verdict_is_what_happens_to_a_stored_thread(edit, engine, tmp_path):
    database = tmp_path / "threads.db"
    with serving(tmp_path, edit.old, engine, database) as (old, command):
        for given in ({"log": []}, *(command(resume=answer) for answer in edit.answers)):
            old.invoke(given, thread())
    pairing = paired(tmp_path, edit.old, edit.new)
    with open_threads(database) as threads:
        census = take_census(pairing, threads)
    with serving(tmp_path, edit.new, engine, database) as (new, command):
        result = continued(new, command, edit.resumes)

    assert result == (edit.on_graphgen if engine == "graphgen" and edit.on_graphgen else edit.result)
    assert {change.hazard for change in changes_of(pairing)} - {None} == edit.marked
    assert (census.total, census.foreign, census.unreadable) == (1, 0, {})
    assert bool(census.stranded) == bool(edit.stranded), census.stranded
    assert edit.stranded in "; ".join(census.stranded.get("t", ()))


def test_every_hazard_of_an_edit_is_confirmed():
    assert {hazard for edit in BREAKING.values() for hazard in edit.marked} == set(Hazard) - {Hazard.GRAPH_GONE}
    assert all(edit.stranded for edit in BREAKING.values())
