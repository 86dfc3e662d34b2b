"""The checks on what one node writes."""

from tests.checks.harness import Mistake, each_edit

TYPO = 'return {"txet": "x"}'
NODE = 'add_node("write", write)'
UNKNOWN_KEY = Mistake(
    "unknown-key",
    f"""
    def write(state):
        {TYPO}  # <-
    b = StateGraph(State).{NODE}.add_edge(START, "write")
    graph = b.compile()
    """,
    '"x" not in str(list(graph.stream({"n": 1}))).replace("txet", "").replace("text", "")',
    warns={
        "a Command": (TYPO, 'return Command(update={"txet": "x"})'),
        "a list of Commands": (TYPO, 'return [Command(update={"n": 2}), Command(update={"txet": "x"})]'),
        "dict()": (TYPO, 'return dict(txet="x")'),
        "the schema's constructor": (TYPO, 'return State(txet="x")'),
        "a constant": ('"txet"', "KEY", "def write", 'KEY = "txet"\ndef write'),
        "a closure": (
            '"txet"',
            "key",
            "def write(state):",
            "def make(key):\n  def write(state):",
            "b = ",
            '  return write\nwrite = make("txet")\nb = ',
        ),
        "beside the state": (TYPO, 'return {**state, "txet": "x"}'),
        "a union": (TYPO, 'return {"n": 2} | {"txet": "x"}'),
        "a method": ("def write(state):", "class Agent:\n  def write(self, state):", ", write)", ", Agent().write)"),
        "a callable object": (
            "def write(state):",
            "class Agent:\n  def __call__(self, state):",
            ", write)",
            ", Agent())",
        ),
        "a partial": ("(state):", "(model, state):", ", write)", ", functools.partial(write, None))"),
        "through a lambda": ("(state):", "(state, model):", ", write)", ", lambda state: write(state, None))"),
        "a RunnableLambda": (
            ", write)",
            ", RunnableLambda(write))",
            "b = ",
            "from langchain_core.runnables import RunnableLambda\nb = ",
        ),
        "one of two lambdas": (
            "  # <-",
            "",
            "b = ",
            'pair = (lambda s: {"n": 2}, lambda s: {"txet": "x"})  # <-\nb = ',
            NODE,
            'add_node("write", pair[1]).add_node("other", pair[0])',
        ),
    },
    harmless={
        "spelt right": ("txet", "text"),
        "the other of two lambdas": (
            "b = ",
            'pair = (lambda s: {"text": "x"}, lambda s: {"txet": "x"})\nb = ',
            ", write)",
            ", pair[0])",
        ),
        "the inner of two lambdas": (", write)", ', (lambda s: {"txet": 1, "f": lambda s: {"text": "x"}})(0)["f"])'),
        "a node's own schema": ("def write(state)", "class Own(TypedDict):\n    txet: str\ndef write(state: Own)"),
        "a router's own schema": (
            "graph = ",
            "class Own(TypedDict):\n    txet: str\ndef route(state: Own):\n    return END\n"
            'b.add_conditional_edges("write", route)\ngraph = ',
        ),
        "its router reads it": (
            "graph = ",
            'b.add_node("x", say("x")).add_conditional_edges("write", lambda state: state["txet"])\ngraph = ',
        ),
        "a plain dict": ("StateGraph(State)", "StateGraph(dict)"),
        "a nested dict": (TYPO, 'return {"log": [{"txet": "x"}]}'),
        "renamed": (TYPO, 'u = {"txet": "x"}\n    u["text"] = u.pop("txet")\n    return u'),
        "replaced": (TYPO, 'u = {"txet": "x"}\n    u = {"text": "x"}\n    return u'),
        "a nested function's": (
            TYPO,
            'def inner():\n        return {"txet": "x"}\n    return {"text": inner()["txet"]}',
        ),
        "a decorator renames it": (
            "def write",
            "def rename(f):\n    @functools.wraps(f)\n    def wrapper(state):\n"
            '        return {"text": f(state)["txet"]}\n    return wrapper\n@rename\ndef write',
        ),
        "turned off": (
            TYPO,
            'if DEBUG:\n        return {"txet": 1}\n    return {"text": "x"}',
            "def ",
            "DEBUG = False\ndef ",
        ),
    },
    unsure={
        "for the parent": (TYPO, 'return Command(update={"txet": "x"}, graph=Command.PARENT)'),
        "a computed key": ('"txet"', '"tx" + "et"'),
        "from the environment": ('"txet"', "KEY", "def write", 'KEY = os.getenv("NO_SUCH", "txet")\ndef write'),
        "spread": (TYPO, 'return {**os.environ, "txet": "x"}'),
    },
)

SET = 'state["text"] = "x"'
LOST_ASSIGNMENT = Mistake(
    "lost-assignment",
    f"""
    def write(state):
        {SET}  # <-
        return {{"n": 2}}
    b = StateGraph(State).add_node(write).add_edge(START, "write")
    graph = b.compile()
    """,
    "\"'x'\" not in str(run({'n': 1, 'log': []}))",
    warns={
        "no return": ('    return {"n": 2}\n', ""),
        "another key is deleted": ('return {"n": 2}', 'del state["n"]'),
        "read only before": (SET, 'state["text"] = state.get("text", "") + "x"'),
        "a counter": (SET, 'state["n"] += 1', '{"n": 2}', "{}"),
        "a model": (SET, 'state.text = "x"', "def ", 'class State(BaseModel):\n    n: int\n    text: str = ""\ndef '),
        "a router": (
            '{"n": 2}',
            "END",
            'add_node(write).add_edge(START, "write")',
            "add_conditional_edges(START, write)",
        ),
    },
    harmless={
        "returns the state": ('{"n": 2}', "state"),
        "returns a copy": ('{"n": 2}', '{**state, "n": 2}'),
        "returns the key": ('"n": 2', '"text": "x"'),
        "in a Command": ('{"n": 2}', "Command(update=state)"),
        "read again": ('"n": 2', '"log": [state["text"]]'),
        "read in the next round": (
            SET,
            'for _ in "12":\n        seen = state.get("text")\n        ' + SET,
            '"n": 2',
            '"log": [seen]',
        ),
        "read through an alias": (SET, "alias = state\n    " + SET, '"n": 2', '"log": [alias["text"]]'),
        "read by a closure": (SET, 'get = lambda: state["text"]\n    ' + SET, '"n": 2', '"log": [get()]'),
        "passed on": ('"n": 2', '"log": [operator.getitem(state, "text")]'),
        "printed": ('"n": 2', '"log": [f"{state}"[-4:-1]]'),
        "a list grows in place": (SET, 'state["log"] += ["x"]'),
        "put back": (SET, 'log = state["log"]\n    log.append("x")\n    state["log"] = log'),
        "another dict": (SET, "state = {}\n    " + SET, '"n": 2', '"log": ["x"]'),
        "a plain dict": ("StateGraph(State)", "StateGraph(dict)", '{"n": 2}', "None"),
        "its handler reads it": (
            'return {"n": 2}',
            "raise ValueError",
            "add_node(write)",
            'add_node(write, error_handler=lambda state: {"log": [state["text"]]})',
        ),
    },
    unsure={
        "given to a helper": ('return {"n": 2}', "show(state)", "def write", "def show(state):\n    pass\ndef write")
    },
)

INNER = 'inner = StateGraph(State).add_node("wash", say("wash")).add_edge(START, "wash").compile()'
DOUBLED_ITEMS = Mistake(
    "doubled-items",
    f"""
    {INNER}
    b = StateGraph(State).add_node("sort", say("sort"))
    b.add_node("inner", inner)  # <-
    graph = b.add_edge(START, "sort").add_edge("sort", "inner").compile()
    """,
    'run().get("log", []).count("sort") > 1',
    warns={
        "with a config": ('"inner", inner', '"inner", inner.with_config(tags=["a"])'),
        "return state": ('"inner", inner', '"inner", lambda state: state'),
        "a copy": ('"inner", inner', '"inner", lambda state: {**state, "n": 2}'),
        "added to by hand": ('"inner", inner', '"inner", lambda state: {**state, "log": state["log"] + ["x"]}'),
        "after a router": ('add_edge("sort", "inner")', 'add_conditional_edges("sort", lambda state: "inner")'),
    },
    harmless={
        "an output schema": (
            "inner = StateGraph(State",
            'inner = StateGraph(State, output_schema=TypedDict("O", {"n": int})',
        ),
        "an input schema": (
            "inner = StateGraph(State",
            'inner = StateGraph(State, input_schema=TypedDict("I", {"n": int})',
        ),
        "replaced inside": ("inner = StateGraph(State", 'inner = StateGraph(TypedDict("Inner", {"log": list})'),
        "overwritten inside": ('say("wash")', 'lambda state: {"log": Overwrite([])}'),
        "another reducer": (
            "inner = ",
            "class State(TypedDict):\n    log: Annotated[list, lambda a, b: list({*a, *b})]\ninner = ",
        ),
        "nothing comes before": ('add_edge("sort", "inner")', 'add_edge(START, "inner")'),
        "an empty write": ('say("sort")', 'lambda state: {"log": []}'),
        "the key is replaced": ('"inner", inner', '"inner", lambda state: {**state, "log": ["x"]}'),
        "sent its own input": (
            'add_edge("sort", "inner")',
            'add_conditional_edges("sort", lambda s: Send("inner", {}))',
        ),
    },
    unsure={
        "one of two ways writes": ('add_edge("sort", "inner")', 'add_edge("sort", "inner").add_edge(START, "inner")')
    },
)


@each_edit(UNKNOWN_KEY, LOST_ASSIGNMENT, DOUBLED_ITEMS)
def test_check(mistake, kind, edit, tmp_path):
    mistake.confirm(kind, edit, tmp_path)
