"""The checks on names that lead nowhere, and on nodes that nothing leads to."""

from tests.checks.harness import Mistake, each_edit

ANSWER = 'return "pubish"'
ROUTER = 'add_conditional_edges("draft", route)'
AS_GOTO = (ROUTER, 'add_node(route).add_edge("draft", "route")')
UNKNOWN_TARGET = Mistake(
    "unknown-target",
    f"""
    def route(state):
        {ANSWER}  # <-
    b = StateGraph(State).add_node("draft", say("draft")).add_node("publish", say("publish"))
    graph = b.add_edge(START, "draft").{ROUTER}.compile()
    """,
    'error() or "publish" not in run()["log"]',
    warns={
        "the text END": ("pubish", "END"),
        "in a list": ('"pubish"', '["pubish"]'),
        "a variable": (
            ANSWER + "  # <-",
            'name = "publish"\n    if state["n"]:\n        name = "pubish"  # <-\n    return name',
        ),
        "a match": (ANSWER, 'match state["n"]:\n        case 1:\n            ' + ANSWER),
        "a class's constant": (
            '"pubish"',
            "Names.PUBLISH",
            "def route",
            'class Names:\n    PUBLISH = "pubish"\ndef route',
        ),
        "an enum that prints otherwise": (
            '"pubish"',
            "Step.PUBLISH",
            "def route",
            'class Step(str, enum.Enum):\n    PUBLISH = "publish"\ndef route',
        ),
        "END is not in the map": ('"pubish"', "END", "route)", 'route, ["publish"])'),
        "a node is not in the map": ('"pubish"', '"publish"', "route)", 'route, {"go": "publish"})'),
        "END is not in the hint": ('"pubish"', "END", "route(state)", 'route(state) -> Literal["publish"]'),
        "a Send": ('"pubish"', 'Send("pubish", state)'),
        "a goto": ('"pubish"', 'Command(goto="pubish")', *AS_GOTO),
        "a local import": (ANSWER, 'from langgraph.types import Command as C\n    return C(goto="pubish")', *AS_GOTO),
    },
    harmless={
        "spelt right": ("pubish", "publish"),
        "a key of the map": ("route)", 'route, {"pubish": "publish"})'),
        "a truth value": ('"pubish"', "True", "route)", 'route, {True: "publish", False: END})'),
        "a Send beside the map": ('"pubish"', 'Send("publish", state)', "route)", "route, [END])"),
        "a StrEnum": (
            '"pubish"',
            "Step.PUBLISH",
            "def route",
            "class Step(enum.StrEnum):\n    PUBLISH = enum.auto()\ndef route",
        ),
        "a placeholder": (
            ANSWER,
            'name = "?"\n    if state["n"]:\n        name = "publish"\n    return END if name == "?" else name',
        ),
        "translated": (ANSWER, 'name = "done"\n    if name == "done":\n        name = "publish"\n    return name'),
        "a node that is left out": (
            ANSWER,
            'if TOOLS and state["n"]:\n        return "tools"\n    return "publish"',
            "def route",
            "TOOLS = []\ndef route",
        ),
        "after a setting": (
            ANSWER,
            'if not TOOLS:\n        return "publish"\n    return "tools"',
            "def route",
            "TOOLS = []\ndef route",
        ),
        "a global that changes": (
            ANSWER,
            'global NEXT\n    NEXT = "publish"\n    return current()',
            "def route",
            'NEXT = "?"\ndef current():\n    return NEXT\ndef route',
        ),
    },
    unsure={
        "for the parent": ('"pubish"', 'Command(goto="pubish", graph=Command.PARENT)', *AS_GOTO),
        "computed": ('"pubish"', 'f"pub{state}"'),
    },
)

FIRST = 'say("first")'
EDGE = 'add_edge("first", END)'
UNREACHABLE = Mistake(
    "unreachable",
    f"""
    b = StateGraph(State).add_node("first", {FIRST})
    b.add_node("last", say("last"))  # <-
    graph = b.add_edge(START, "first").{EDGE}.add_edge("last", END).compile()
    """,
    '"last" not in run().get("log", [])',
    warns={
        "a router that leads elsewhere": (EDGE, 'add_conditional_edges("first", lambda state: END)'),
        "a path map bounds the router": (EDGE, 'add_conditional_edges("first", lambda state: state["n"], {1: END})'),
        "only its own goto": ('say("last")', 'lambda state: Command(goto="last")'),
        "nothing makes a Command": (FIRST, 'lambda state: eval("{}")'),
    },
    harmless={
        "an edge": ('"first", END', '"first", "last"'),
        "a join": ('"first", END', '["first"], "last"'),
        "a router": (EDGE, 'add_conditional_edges("first", lambda state: "last")'),
        "an unread router": (EDGE, 'add_conditional_edges("first", lambda state: "LAST".lower())'),
        "a Send past the map": (EDGE, 'add_conditional_edges("first", lambda s: [*map(Send, ["last"], [s])], [END])'),
        "a goto": (FIRST, 'lambda state: Command(goto="last")'),
        "an unread goto": (FIRST, 'lambda state: Command(goto="LAST".lower())'),
        "a helper's goto": (
            FIRST,
            'lambda state: go("last")',
            "b = ",
            "def go(name):\n    return Command(goto=name)\nb = ",
        ),
        "a stored Command": (FIRST, "lambda state: GO", "b = ", 'GO = Command(goto="last")\nb = '),
        "a handler's goto": (FIRST, 'lambda state: 1 / 0, error_handler=lambda state: Command(goto="last")'),
        "a subgraph's goto": (
            FIRST,
            'StateGraph(State).add_node(up).add_edge(START, "up").compile()',
            "b = ",
            'def up(state):\n    return Command(goto="last", graph=Command.PARENT)\nb = ',
        ),
        "a goto from a graph that it calls": (
            FIRST,
            'lambda state: {"n": inner.invoke(state)["n"]}',
            "b = ",
            'def up(state):\n    return Command(goto="last", graph=Command.PARENT)\n'
            'inner = StateGraph(State).add_node(up).add_edge(START, "up").compile()\nb = ',
        ),
    },
    unsure={
        "declared": (FIRST, FIRST + ', destinations=("last",)'),
        "the caller keeps a Command": ("graph = ", 'INPUTS = [Command(goto="last")]\ngraph = '),
        "the caller starts there": ("graph = ", 'def jump():\n    graph.invoke(Command(goto="last"))\ngraph = '),
    },
)


@each_edit(UNKNOWN_TARGET, UNREACHABLE)
def test_check(mistake, kind, edit, tmp_path):
    mistake.confirm(kind, edit, tmp_path)
