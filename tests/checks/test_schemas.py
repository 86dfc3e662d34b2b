"""The checks on annotations."""

from tests.checks.harness import Mistake, each_edit

HINT = 'Annotated[list, operator.add, "the steps"]'
IGNORED_REDUCER = Mistake(
    "ignored-reducer",
    f"""
    class Own(TypedDict):
        log: {HINT}  # <-
    graph = StateGraph(Own).add_node("a", say("a")).add_edge(START, "a").compile()
    """,
    'run({"log": ["input"]})["log"] == ["a"]',
    warns={
        "in a union": (HINT, "Annotated[list, operator.add] | None"),
        "in Optional": (HINT, "Optional[Annotated[list, lambda a, b: a + b]]"),
        "before a pydantic Field": ("(TypedDict)", "(BaseModel)", '"the steps"', 'Field(description="steps")'),
        "in a base class": ("graph = StateGraph(Own", "class More(Own):\n    n: int\ngraph = StateGraph(More"),
    },
    harmless={
        "last": (HINT, 'Annotated[list, "the steps", operator.add]'),
        "in NotRequired": (HINT, "NotRequired[Annotated[list, operator.add]]"),
        "the union is inside": (HINT, "Annotated[list | None, operator.add]"),
        "another schema has it": ("StateGraph(Own)", "StateGraph(State, input_schema=Own)"),
    },
    unsure={
        "one argument": ("operator.add", "lambda value: value"),
        "the items' annotation": (HINT, "list[Annotated[str, operator.add]]"),
    },
)

CREDIT = "Annotated[int, operator.add] = 40"
AS_LIST = ('"credit": 2', '"credit": [2]')
IGNORED_DEFAULT = Mistake(
    "ignored-default",
    f"""
    class Own(BaseModel):
        credit: {CREDIT}  # <-
    graph = StateGraph(Own).add_node("a", lambda state: {{"credit": 2}}).add_edge(START, "a").compile()
    """,
    "run({}) != run(Own())",
    warns={
        "a dataclass": ("class Own(BaseModel)", "@dataclasses.dataclass\nclass Own"),
        "no empty value": ("[int,", "[int | None,"),
        "a factory": (CREDIT, "Annotated[list, operator.add] = Field(default_factory=lambda: [40])", *AS_LIST),
    },
    harmless={
        "zero": ("= 40", "= 0"),
        "None": ("[int,", "[int | None,", "= 40", "= None"),
        "an empty factory": (CREDIT, "Annotated[list, operator.add] = Field(default_factory=list)", *AS_LIST),
        "an empty lambda": (CREDIT, "Annotated[list, operator.add] = Field(default_factory=lambda: [])", *AS_LIST),
        "no reducer": (CREDIT, "int = 40"),
    },
    unsure={
        "no default": (" = 40", ""),
        "a factory is not run": ("= 40", "= Field(default_factory=lambda: sys.exit())"),
    },
)

EXTEND = "current.extend(update)"
MUTATING_REDUCER = Mistake(
    "mutating-reducer",
    f"""
    def merge(current, update):
        {EXTEND}  # <-
        return current
    class Own(TypedDict):
        log: Annotated[list, merge]
    b = StateGraph(Own).add_node("a", say("a")).add_node("b", lambda state: None).add_edge(START, "a")
    graph = b.add_edge("a", "b").add_conditional_edges("a", lambda state: "b").compile()
    """,
    'list(run({"log": []})["log"]) != ["a"]',
    warns={
        "+=": (EXTEND, "current += update"),
        "in a loop": (EXTEND, "for item in update:\n        current.append(item)"),
        "after a guard": (EXTEND, "if current is None:\n        current = []\n    " + EXTEND),
        "operator.iadd": ("  # <-", "", "list, merge]", "list, operator.iadd]  # <-"),
        "a lambda": ("  # <-", "", "list, merge]", "list, lambda a, b: a.extend(b) or a]  # <-"),
    },
    harmless={
        "no router": ('.add_conditional_edges("a", lambda state: "b")', ""),
        "the router is elsewhere": ('("a", lambda state: "b")', '("b", lambda state: END)'),
        "it copies first": (EXTEND, "current = list(current)\n    " + EXTEND),
        "it copies, or starts anew": (EXTEND, "current = current[:] if current else []\n    " + EXTEND),
        "it skips repeats": (
            EXTEND,
            "for item in update:\n        if item not in current:\n            current.append(item)",
        ),
        "it filters the update": (EXTEND, "current.extend([item for item in update if item not in current])"),
        "a set": (EXTEND, "current.update(update)", "[list,", "[set,"),
        "+= on a tuple": (EXTEND, "current += tuple(update)", "[list,", "[tuple,"),
    },
)

CONFIG_NOT_PASSED = Mistake(
    "config-not-passed",
    """
    from langchain_core.runnables import RunnableConfig
    def look(state, config: RunnableConfig | None = None):  # <-
        return {"text": "given" if config else "missing"}
    graph = StateGraph(State).add_node("look", look).add_edge(START, "look").compile()
    """,
    'run()["text"] == "missing"',
    header="from __future__ import annotations\n",
    warns={
        "async": ("def look", "async def look"),
        "a method": ("def look(", "class Agent:\n  def look(self, ", ", look)", ", Agent().look)"),
        "a callable object": ("def look(", "class Agent:\n  def __call__(self, ", ", look)", ", Agent())"),
        "a partial": ("(state,", "(model, state,", ", look)", ", functools.partial(look, None))"),
    },
    harmless={
        "untyped": (": RunnableConfig | None = ", "="),
        "RunnableConfig": (" | None", ""),
        "Optional": ("RunnableConfig | None", "Optional[RunnableConfig]"),
        "a partial gives it": (", look)", ', functools.partial(look, config={"tags": []}))'),
        "a RunnableLambda": (", look)", ", RunnableLambda(look))", "import Runn", "import RunnableLambda, Runn"),
    },
    unsure={"a config of another kind": ("RunnableConfig | None", "dict | None")},
)

PAIR = ("tuple[int, int]", "(1, 2)")
LOSSY_TYPE = Mistake(
    "lossy-type",
    """
    VALUE = (1, 2)
    class Own(TypedDict):
        kept: tuple[int, int]  # <-
        seen: str
    b = StateGraph(Own).add_node("look", lambda state: {"seen": repr(dict(state)["kept"])}).add_edge(START, "look")
    graph = b.compile(checkpointer=InMemorySaver())
    """,
    '[run({"kept": VALUE})["seen"], run({"seen": ""})["seen"]] != [repr(VALUE)] * 2',
    warns={
        "optional": (PAIR[0], "NotRequired[tuple | None]"),
        "a Counter": (PAIR[0], "Counter[str]", PAIR[1], 'Counter("a")'),
        "a defaultdict": (PAIR[0], "defaultdict", PAIR[1], "defaultdict(list)"),
        "a deque": (PAIR[0], "Annotated[deque, lambda a, b: b]", PAIR[1], "deque(maxlen=2)"),
    },
    harmless={
        "a list": (PAIR[0], "list[int]", PAIR[1], "[1, 2]"),
        "a named tuple": ("VALUE = (1, 2)", "class Pair(NamedTuple):\n    a: int\nVALUE = Pair(1)", PAIR[0], "Pair"),
        "a model": ("(TypedDict)", "(BaseModel)", "seen: str", 'seen: str = ""'),
    },
    unsure={
        "no checkpointer": ("checkpointer=InMemorySaver()", ""),
        "its own serializer": ("InMemorySaver()", "InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True))"),
        "a list will do too": (PAIR[0], "tuple | list"),
    },
)


@each_edit(IGNORED_REDUCER, IGNORED_DEFAULT, MUTATING_REDUCER, CONFIG_NOT_PASSED, LOSSY_TYPE)
def test_check(mistake, kind, edit, tmp_path):
    mistake.confirm(kind, edit, tmp_path)
