"""The checks on two writes to one key."""

from tests.checks.harness import Mistake, each_edit

FORK = 'b.add_edge(START, "left").add_edge(START, "right")'
BOTH = 'return {"text": "x"}'
WRITE_CONFLICT = Mistake(
    "write-conflict",
    f"""
    def write(state):
        {BOTH}
    b = StateGraph(State).add_node("first", say("first")).add_node("left", write)
    b.add_node("right", write)  # <-
    {FORK}
    graph = b.compile()
    """,
    'error() == "InvalidUpdateError"',
    warns={
        "on both branches": (BOTH, 'if state["n"]:\n        return {"text": "y", "n": 1}\n    ' + BOTH),
        "in a Command": (BOTH, 'return Command(update={"text": "x"})'),
        "built up": (BOTH, 'update = {}\n    update["text"] = "x"\n    return update'),
        "async": ("def write", "async def write"),
        "two steps on": (
            FORK,
            'b.add_node("other", say("o")).add_edge(START, "first").add_edge(START, "other")\n'
            'b.add_edge("first", "left").add_edge("other", "right")',
        ),
        "a router's list": (FORK, 'b.add_conditional_edges(START, lambda state: ["left", "right"])'),
        "a goto's list": (
            'say("first")',
            'lambda state: Command(goto=["left", "right"])',
            FORK,
            'b.add_edge(START, "first")',
        ),
        "two joins": (FORK, 'b.add_edge(START, "first").add_edge(["first"], "left").add_edge(["first"], "right")'),
        "both deferred": (
            ", write)",
            ", write, defer=True)",
            FORK,
            'b.add_edge(START, "left").add_edge(START, "first").add_edge("first", "right")',
        ),
        "the state, set earlier": (
            BOTH,
            "return state",
            'say("first")',
            'lambda state: {"text": "x"}',
            FORK,
            'b.add_edge(START, "first").add_edge("first", "left").add_edge("first", "right")',
        ),
        "the state, read here": (BOTH, 'return {**state, "log": [state["n"]]}'),
        "a model": (
            BOTH,
            "return state",
            "def write",
            "@dataclasses.dataclass\nclass State:\n    n: int = 0\ndef write",
        ),
        "subgraphs": (
            "b = State",
            'write = StateGraph(State).add_node("in", say("in")).add_edge(START, "in").compile()\nb = State',
            'say("first")',
            'lambda state: {"text": "x"}',
            FORK,
            'b.add_edge(START, "first").add_edge("first", "left").add_edge("first", "right")',
        ),
        "subgraphs that read the input": (
            BOTH,
            'return {"log": [state["n"]]}',
            "b = State",
            'write = StateGraph(State).add_node(write).add_edge(START, "write").compile()\nb = State',
        ),
        "a plain dict": ("StateGraph(State)", "StateGraph(dict)"),
    },
    harmless={
        "a reducer": ('"text": "x"', '"log": ["x"]'),
        "alternatives": (FORK, 'b.add_conditional_edges(START, lambda state: "left" if state["n"] else "right")'),
        "a list that grows": (
            FORK,
            'def route(state):\n    names = ["left"]\n    if state["n"] > 5:\n        names.append("right")\n'
            "    return names\nb.add_conditional_edges(START, route)",
        ),
        "different steps": (FORK, 'b.add_edge(START, "left").add_edge(START, "first").add_edge("first", "right")'),
        "one deferred": ('"right", write', '"right", write, defer=True'),
        "sometimes": (BOTH, 'if state["n"] > 5:\n        ' + BOTH),
        "an early return": (
            BOTH,
            'update = {}\n    if state["n"]:\n        return update\n    update["text"] = "x"\n    return update',
        ),
        "removed again": (BOTH, 'update = {"text": "x"}\n    alias = update\n    del alias["text"]\n    return update'),
        "a failure first": (
            BOTH,
            'u = {}\n    try:\n        u["text"] = str(1 / 0)\n    except ArithmeticError:\n        pass\n    return u',
        ),
        "an unreachable fork": (FORK, 'b.add_edge(START, "left").add_edge("first", "left").add_edge("first", "right")'),
        "an output schema": (
            "b = State",
            'Out = TypedDict("Out", {"log": list})\n'
            'write = StateGraph(State, output_schema=Out).add_node(write).add_edge(START, "write").compile()\n'
            "b = State",
        ),
    },
    unsure={"the key may be unset": (BOTH, "return state"), "spread": (BOTH, 'return {**os.environ, "text": "x"}')},
)

SENDS = 'return [Send("work", {"n": n}) for n in range(3)]'
SEND_CONFLICT = Mistake(
    "send-conflict",
    f"""
    def work(state):
        return {{"text": "x"}}
    def spread(state):
        {SENDS}  # <-
    graph = StateGraph(State).add_node("work", work).add_conditional_edges(START, spread, ["work"]).compile()
    """,
    'error() == "InvalidUpdateError"',
    warns={
        "appended": (
            SENDS + "  # <-",
            'sends = []\n    for n in range(3):\n        sends.append(Send("work", n))  # <-\n    return sends',
        ),
        "written twice": (SENDS, 'return [Send("work", 1), Send(node="work", arg=2)]'),
        "a generator": (SENDS, 'return list(Send("work", n) for n in range(3) if n)'),
        "a goto": (
            SENDS,
            'return Command(goto=[Send("work", n) for n in range(3)])',
            'add_conditional_edges(START, spread, ["work"])',
            'add_node(spread).add_edge(START, "spread")',
        ),
        "a subgraph hands back its input": (
            "def spread",
            'work = StateGraph(State).add_node("in", say("in")).add_edge(START, "in").compile()\ndef spread',
        ),
    },
    harmless={
        "a reducer": ('"text": "x"', '"log": ["x"]'),
        "one Send": (SENDS, 'return [Send("work", 1)]'),
        "one round": ("range(3)", "[1, 2, 3][:1]"),
        "a search": ("range(3)", 'range(3) if n == state["n"]'),
        "the first only": (SENDS, 'for n in range(3):\n        return [Send("work", n)]'),
        "a break": (
            SENDS,
            's = []\n    for n in range(3):\n        s.append(Send("work", n))\n        break\n    return s',
        ),
        "a new list each round": (SENDS, 'for n in range(3):\n        sends = [Send("work", n)]\n    return sends'),
        "cut short": ("range(3)]", "range(3)][:1]"),
        "one of them writes": ('return {"text": "x"}', 'return {"text": "x"} if state["n"] == 2 else {}'),
    },
)


@each_edit(WRITE_CONFLICT, SEND_CONFLICT)
def test_check(mistake, kind, edit, tmp_path):
    mistake.confirm(kind, edit, tmp_path)
