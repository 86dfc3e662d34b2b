"""The checks on the ways from node to node."""

from tests.checks.harness import Mistake, each_edit

BACK = 'add_edge("act", "plan")'
NO_EXIT = Mistake(
    "no-exit",
    f"""
    b = StateGraph(State).add_node("plan", say("plan")).add_node("act", say("act"))
    b.add_edge(START, "plan").add_edge("plan", "act")
    b.{BACK}  # <-
    graph = b.compile(checkpointer=InMemorySaver())
    """,
    'error() == "GraphRecursionError"',
    warns={
        "to itself": (BACK, 'add_edge("act", "act")'),
        "an edge to END too": (BACK, BACK + '.add_edge("act", END)'),
        "a goto to END too": ('say("act")', "lambda state: Command(goto=END)"),
    },
    harmless={
        "a router": (BACK, 'add_conditional_edges("act", lambda state: END if state["n"] else "plan")'),
        "an interrupt": ('say("act")', 'lambda state: {"text": interrupt("?")}'),
        "an interrupt out of sight": ('say("act")', 'lambda state: {"log": [*map(interrupt, "?")]}'),
        "an interrupt beside it": (BACK, BACK + '.add_node("ask", lambda s: interrupt("?")).add_edge("act", "ask")'),
        "an interrupt in a subgraph": (
            'say("act")',
            'StateGraph(State).add_node("ask", lambda s: interrupt("?")).add_edge(START, "ask").compile()',
        ),
        "a breakpoint": ("InMemorySaver()", 'InMemorySaver(), interrupt_after=["act"]'),
        "a handler": ('say("act")', "lambda state: 1 / 0, error_handler=lambda state: None"),
        "out of reach": ('START, "plan"', "START, END"),
    },
    unsure={
        "a caller's breakpoint": ("graph = ", 'def step():\n    graph.invoke({}, interrupt_before=["act"])\ngraph = '),
        "it leaves for the parent": ('say("act")', 'lambda state: Command(goto="x", graph=Command.PARENT)'),
    },
)

CHOICE = '"legal" if state["n"] else "finance"'
DEAD_JOIN = Mistake(
    "dead-join",
    f"""
    b = StateGraph(State)
    for name in ("pick", "legal", "finance", "sign", "extra"):
        b.add_node(name, say(name))
    b.add_edge(START, "pick")
    b.add_conditional_edges("pick", lambda state: {CHOICE})
    b.add_edge(["legal", "finance"], "sign")  # <-
    graph = b.compile()
    """,
    '"sign" not in run()["log"]',
    warns={
        "a source is unreachable": (CHOICE, '"legal"'),
        "further down": ('else "finance")', 'else "extra").add_edge("extra", "finance")'),
        "a path map": (CHOICE, 'state["n"] > 0, {True: "legal", False: "finance"}'),
        "after a loop": (
            'b.add_edge(START, "pick")',
            'b.add_edge(START, "extra").add_conditional_edges("extra", lambda s: "pick" if s["log"][1:] else "extra")',
        ),
    },
    harmless={
        "a list": (CHOICE, '["legal", "finance"] if state["n"] else "finance"'),
        "it may be a list": (CHOICE, '"legal finance".split(), ["legal", "finance"]'),
        "a cycle": (
            CHOICE + ")",
            '"finance" if "legal" in state["log"] else "legal").add_edge("legal", "pick")',
        ),
        "the router runs twice": (
            CHOICE + ")",
            '"finance" if "extra" in state["log"] else "legal").add_edge(START, "extra").add_edge("extra", "pick")',
        ),
        "one has an edge too": ('START, "pick")', 'START, "pick").add_edge(START, "finance")'),
        "one leads to the other": ('START, "pick")', 'START, "pick").add_edge("legal", "finance")'),
    },
)

EDGES = 'b.add_edge("quote", "invoice")\nb.add_edge("reserve", "invoice")'
INVOICE = 'say("invoice"))'
RUNS_TWICE = Mistake(
    "runs-twice",
    """
    b = StateGraph(State).add_node("invoice", say("invoice")).add_node("quote", say("quote"))
    b.add_node("stock", say("stock")).add_node("reserve", say("reserve")).add_node("mail", say("mail"))
    b.add_edge(START, "quote").add_edge(START, "stock").add_edge("stock", "reserve").add_edge("invoice", "mail")
    b.add_edge("quote", "invoice")
    b.add_edge("reserve", "invoice")  # <-
    graph = b.compile()
    """,
    'run()["log"].count("invoice") > 1',
    warns={
        "a shortcut": ('b.add_edge("quote", "invoice")', 'b.add_edge("stock", "invoice")'),
        "a deferred node feeds it": (
            INVOICE,
            'say("invoice"), defer=True)',
            'say("reserve"))',
            'say("reserve"), defer=True)',
        ),
    },
    harmless={
        "the same step": ('"reserve", "invoice"', '"stock", "invoice"'),
        "a join": (EDGES, 'b.add_edge(["quote", "reserve"], "invoice")'),
        "deferred": (INVOICE, 'say("invoice"), defer=True)'),
        "alternatives": (
            'add_edge(START, "quote").add_edge(START, "stock")',
            'add_conditional_edges(START, lambda state: "quote" if state["n"] else "stock")',
        ),
    },
    unsure={
        "a cycle": ("graph = ", 'b.add_conditional_edges("mail", lambda s: END if s["n"] else "invoice")\ngraph = ')
    },
)

GOTO = 'Command(goto="close")'
AS_ROUTER = (GOTO + "  # <-", "{}", "graph = ")
GOTO_AND_EDGE = Mistake(
    "goto-and-edge",
    f"""
    def triage(state):
        return {GOTO}  # <-
    b = StateGraph(State).add_node(triage).add_node("repair", say("repair")).add_node("close", say("close"))
    b.add_edge(START, "triage").add_edge("triage", "repair")
    graph = b.compile()
    """,
    'sorted(run()["log"]) == ["close", "repair"]',
    warns={
        "a router": (*AS_ROUTER, 'b.add_conditional_edges("triage", lambda state: "close")  # <-\ngraph = '),
        "a path map": (*AS_ROUTER, 'b.add_conditional_edges("triage", lambda s: s["n"], {1: "close"})  # <-\ngraph = '),
        "END": (GOTO, 'Command(goto=END, update={"log": ["close"]})'),
    },
    harmless={
        "an edge to END": ('"triage", "repair"', '"triage", END'),
        "the same node": (GOTO, 'Command(goto="repair")'),
    },
    unsure={
        "a Send or nothing": (GOTO, 'Command(goto=Send("close", state) if state["n"] else END)'),
        "a Send": (GOTO, 'Command(goto=[Send("close", state)])'),
        "a router's Sends": (
            *AS_ROUTER,
            'b.add_conditional_edges("triage", lambda s: [Send("close", s)], ["close"])\ngraph = ',
        ),
        "for the parent": (GOTO, 'Command(goto="close", graph=Command.PARENT)'),
        "computed": ('goto="close"', 'goto=state["text"]'),
    },
)

RECOVERY = 'return {"log": ["sorry"]}'
HANDLER_ENDS_RUN = Mistake(
    "handler-ends-run",
    f"""
    def recover(state):
        {RECOVERY}
    b = StateGraph(State).add_node("report", say("report"))
    b.add_node("fetch", lambda state: 1 / 0, error_handler=recover)  # <-
    graph = b.add_edge(START, "fetch").add_edge("fetch", "report").compile()
    """,
    'not error() and "report" not in run()["log"]',
    warns={"a Command with no goto": (RECOVERY, 'return Command(update={"n": 2})'), "nothing": (RECOVERY, "pass")},
    harmless={
        "a goto": (RECOVERY, 'return Command(goto="report")'),
        "an unread goto": (RECOVERY, 'return Command(**dict.fromkeys(["goto"], "report"))'),
        "it raises": (RECOVERY, "raise RuntimeError"),
    },
    unsure={
        "it stops on purpose": (RECOVERY, "return Command(goto=END)"),
        "an edge to END": ('"fetch", "report"', '"fetch", END'),
        "the default handler": (", error_handler=recover)", ").set_node_defaults(error_handler=recover)"),
    },
)


@each_edit(NO_EXIT, DEAD_JOIN, RUNS_TWICE, GOTO_AND_EDGE, HANDLER_ENDS_RUN)
def test_check(mistake, kind, edit, tmp_path):
    mistake.confirm(kind, edit, tmp_path)
