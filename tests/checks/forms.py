"""Ways to write a node that goes somewhere, or pauses. Each defines `act`, and may give `options` for `add_node`."""

import textwrap

from tests.checks.harness import PRELUDE

_DECORATOR = """
def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)
    return wrapper
"""
_INNER = """
inner = StateGraph(State).add_node("out", lambda state: Command(goto="TARGET", graph=Command.PARENT))
inner = inner.add_edge(START, "out").compile()
"""
_METHOD = "class Desk:\n    {}def {}(self, state):\n        return {}\nact = Desk(){}"

GOTOS = {
    "a literal": 'def act(state):\n    return Command(goto="TARGET")',
    "a lambda": 'act = lambda state: Command(goto=["TARGET"])',
    "a local name": 'def act(state):\n    to = "TARGET"\n    return Command(goto=to)',
    "a local Command": 'def act(state):\n    command = Command(goto="TARGET")\n    return command',
    "a list that grows": 'def act(state):\n    to = []\n    to.append("TARGET")\n    return Command(goto=to)',
    "a constant": 'NEXT = "TARGET"\ndef act(state):\n    return Command(goto=NEXT)',
    "a StrEnum": 'class To(enum.StrEnum):\n    IT = "TARGET"\nact = lambda state: Command(goto=To.IT)',
    "a closure": 'def going(to):\n    return lambda state: Command(goto=to)\nact = going("TARGET")',
    "a partial": 'def go(state, to):\n    return Command(goto=to)\nact = functools.partial(go, to="TARGET")',
    "a helper": 'def go(to):\n    return Command(goto=to)\ndef act(state):\n    return go("TARGET")',
    "an async helper": 'async def pick():\n    return "TARGET"\n'
    "async def act(state):\n    return Command(goto=await pick())",
    "a method": _METHOD.format("", "go", 'Command(goto="TARGET")', ".go"),
    "a callable object": _METHOD.format("", "__call__", 'Command(goto="TARGET")', ""),
    "a Send": 'act = lambda state: Command(goto=[Send("TARGET", state) for _ in range(2)])',
    "a list of Commands": 'act = lambda state: [Command(update={"n": 2}), Command(goto="TARGET")]',
    "another name for Command": 'Go = Command\nact = lambda state: Go(goto="TARGET")',
}
# The reader sees where these may lead, and cannot be sure of it.
POSSIBLE_GOTOS = {
    "a decorator": f'{_DECORATOR}@logged\n@logged\ndef act(state):\n    return Command(goto="TARGET")',
    "a decorated method": _DECORATOR + _METHOD.format("@logged\n    ", "go", 'Command(goto="TARGET")', ".go"),
    "a Command that is passed on": "seen = []\ndef act(state):\n    command = Command(goto='TARGET')\n"
    "    seen.append(command)\n    return command",
    "more keywords": 'act = lambda state: Command(goto="TARGET", **{"update": {}})',
    "destinations": 'act = lambda state: Command(goto=state["text"])\noptions = {"destinations": ["TARGET"]}',
    "an annotation": 'def act(state) -> Command[Literal["TARGET"]]:\n    return Command(goto=state["text"])',
    "a subgraph": f"{_INNER}act = inner",
    "a subgraph that is called": f"{_INNER}def act(state):\n    return inner.invoke(state)",
}
# The name is known only from what a variable held when the program was imported.
HELD_GOTOS = {
    "a setting": 'NEXT = os.environ.get("NO_SUCH_VARIABLE", "TARGET")\nact = lambda state: Command(goto=NEXT)',
    "a loop's variable": 'def make():\n    for to in ["TARGET"]:\n        return lambda s: Send(to, s)\nact = make()',
}
PAUSES = {
    "a call": 'def act(state):\n    return {"text": ASK("ok?")}',
    "a helper": 'def ask(what):\n    return ASK(what)\ndef act(state):\n    return {"text": ask("ok?")}',
    "a helper's helper": 'def inner():\n    return ASK("ok?")\ndef outer():\n    return inner()\n'
    'act = lambda state: {"text": outer()}',
    "an async helper": 'async def ask():\n    return ASK("ok?")\nasync def act(state):\n    await ask()',
    "a computed question": 'def ask(what):\n    return ASK(what)\ndef act(state):\n    ask(f"{state} ok?")',
    "a loop": 'def act(state):\n    while not ASK("ok?"):\n        pass',
    "a local name": 'def act(state):\n    wait = ASK\n    wait("ok?")',
    "a method": _METHOD.format("", "go", '{"text": ASK("ok?")}', ".go"),
    "a router": 'act = say("a")\ndef route(state):\n    ASK("ok?")\n    return END',
}
POSSIBLE_PAUSES = {"a decorator": f'{_DECORATOR}@logged\ndef act(state):\n    ASK("ok?")'}

_GRAPH = """
builder = StateGraph(State).add_node("a", act, **options).add_node("b", say("b")).add_node("c", say("c"))
if route:
    builder.add_conditional_edges("a", route)
graph = builder.add_edge(START, "a").compile()
"""


def program(form, target="b", ask="interrupt"):
    body = textwrap.dedent(form).replace("TARGET", target).replace("ASK", ask)
    return f"{PRELUDE}options, route = {{}}, None\n{body}\n{_GRAPH}"
