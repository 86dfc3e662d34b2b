"""Random programs, as source text with one statement a line, so that any line can be cut when a case is shrunk."""

from dataclasses import dataclass, field

HEADER = """\
import asyncio
import operator
import sqlite3
from dataclasses import dataclass, field
from typing import Annotated, TypedDict
from kit import again, during, extend, hear, is_editing, join, larger, place, read, turn, visit
from langgraph.channels import AnyValue, DeltaChannel, EphemeralValue, Topic, UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config, get_stream_writer
from langgraph.graph import END, START, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.runtime import RunControl, get_runtime
from langgraph.types import Command, Overwrite, RetryPolicy, Send, StateUpdate, interrupt
"""
LANGCHAIN = [
    "from langchain_core.callbacks import BaseCallbackHandler",
    "from langchain_core.runnables import RunnableLambda",
]
# A saver that overrides `put` is written to in the background.
OWN_SAVER = ["class Saver(InMemorySaver):", "    def put(self, *given): return super().put(*given)", "saver = Saver()"]

IN_SQLITE = "SqliteSaver(sqlite3.connect(':memory:', check_same_thread=False))"
SQLITE = ["from langgraph.checkpoint.sqlite import SqliteSaver", f"saver = {IN_SQLITE}"]

# key: annotation, default, and what a node writes, given a word
KEYS = {
    "n": ("Annotated[int, larger]", "0", None),
    "log": ("Annotated[list, operator.add]", "field(default_factory=list)", "[{}]"),
    "last": ("str", "''", "{}"),
    "other": ("str", "''", "{}"),
    "joined": ("Annotated[str | None, join]", "None", "{}"),
    "brief": ("Annotated[str, EphemeralValue(str, guard=False)]", "''", "{}"),
    "topic": ("Annotated[list, Topic(str)]", "field(default_factory=list)", "{}"),
    "heap": ("Annotated[list, Topic(str, accumulate=True)]", "field(default_factory=list)", "[{}]"),
    "delta": ("Annotated[list, DeltaChannel(extend, snapshot_frequency=3)]", "field(default_factory=list)", "[{}]"),
    "any": ("Annotated[str, AnyValue]", "''", "{}"),
    "untracked": ("Annotated[str, UntrackedValue(str, guard=False)]", "''", "{}"),
    "left": ("RemainingSteps", "0", None),
}
PLAIN_KEYS = ("last", "other", "joined")

# feature: the percentage of programs that have it, and of the places in such a program that do
SHARES = {
    "fork": (55, 40),
    "router": (55, 30),
    "goto": (35, 30),
    "send": (35, 40),
    "defer": (25, 30),
    "child": (40, 35),
    "ask": (60, 35),
    "fail": (35, 30),
    "retry": (15, 30),
    "breakpoint": (25, 50),
    "oddity": (40, 15),
    "drain": (6, 30),
}
SHARES_WITHOUT_A_SAVER = {"ask": (10, 35), "breakpoint": (5, 50)}
# A way to choose the next tasks, with something that delays or repeats a task.
MEETINGS = [
    (*routing, timing)
    for routing in (("fork",), ("router", "goto"), ("fork", "router", "send"), ("fork", "goto", "send"))
    for timing in ("defer", "retry", "ask", "fail")
]


class Dice:
    """Every choice comes from `below(n)`, for which 0 gives the plainest program."""

    def __init__(self, below):
        self.below = below

    def chance(self, percent):
        return self.below(100) >= 100 - percent

    def pick(self, *options):
        return options[self.below(len(options))]

    def some(self, options, most):
        return list(dict.fromkeys(self.pick(*options) for _ in range(1 + self.below(most))))


@dataclass
class Graph:
    name: str
    nodes: list[str]
    keys: list[str]
    children: dict[str, "Graph"] = field(default_factory=dict)
    remembers: bool = False  # it or a graph inside has checkpointer=True, so two copies must not run at once

    def update(self, dice, word):
        keys = dice.some([key for key in self.keys if KEYS[key][2]], 2)
        return "{" + ", ".join(f"{key!r}: {KEYS[key][2].format(repr(word))}" for key in keys) + "}"


class Program:
    def __init__(self, dice):
        self.dice, self.lines = dice, []
        chance = dice.chance
        self.is_saved, self.is_async, self.uses_langchain = chance(60), chance(30), chance(15)
        self.is_endless = chance(6)  # it has a cycle of plain edges, which only the recursion limit ends
        # Each program has a few features often, and the rest not at all. Faults hide where features meet, so
        # some programs have two or three of them nearly everywhere.
        shares = {**SHARES, **({} if self.is_saved else SHARES_WITHOUT_A_SAVER)}
        self.often = {name: percent if chance(share) else 0 for name, (share, percent) in shares.items()}
        self.often |= dict.fromkeys(dice.pick(*MEETINGS), 60) if chance(35) else {}
        extra = [key for key in KEYS if key not in ("n", "log")] if chance(40) else PLAIN_KEYS
        self.keys = ["n", "log", *(key for key in extra if chance(30))]
        self.keys.sort(key=lambda _: dice.below(3))
        self.lines += LANGCHAIN if self.uses_langchain else ()
        self.is_in_sqlite = self.is_saved and not self.is_async and chance(25)
        if self.is_saved:
            self.lines += SQLITE if self.is_in_sqlite else OWN_SAVER if chance(20) else ["saver = InMemorySaver()"]
        self.root = self.add_graph("graph", None, depth=0)
        self.source = "\n".join(self.lines) + "\n"

    def has(self, feature):
        return bool(self.often[feature]) and self.dice.chance(self.often[feature])

    def add_schema(self, name, keys, base="TypedDict"):
        self.lines += {"object": ["@dataclass"], "BaseModel": ["from pydantic import BaseModel"]}.get(base, [])
        self.lines.append(f"class {name}({base}):")
        self.lines += [f"    {key}: {KEYS[key][0]}" + f" = {KEYS[key][1]}" * (base != "TypedDict") for key in keys]

    def add_graph(self, name, exits, depth):
        """`exits` are the parent's nodes that a `Command.PARENT` may go to."""
        dice = self.dice
        count = 1 + dice.below(3 if depth else 5)
        prefix = name.removesuffix("_graph") if depth else ""
        nodes = sorted((prefix + letter for letter in "abcde"[:count]), key=lambda _: dice.below(3))
        graph = Graph(name, nodes, [key for key in self.keys if key in ("n", "log") or not depth or dice.chance(60)])
        for at, node in enumerate(nodes):
            if depth < 2 and self.has("child"):
                graph.children[node] = self.add_graph(f"{node}_graph", nodes[at + 1 :], depth + 1)
        schemas = [f"{name}_State"]
        self.add_schema(schemas[0], graph.keys, dice.pick("object", "BaseModel") if dice.chance(16) else "TypedDict")
        for role in ("input", "output", "narrow"):
            if self.has("oddity"):
                keys = [key for key in graph.keys if key == "n" or (key != "left" and dice.chance(50))]
                self.add_schema(f"{name}_{role}", keys)
                schemas.append(f"{role}_schema={name}_{role}")
        narrow = f"{name}_narrow" if schemas[-1].startswith("narrow") and schemas.pop() else None
        wiring = Wiring(self, graph, exits, narrow)
        options = [f"{side}={dice.pick(dice.some(nodes, 2), '*')!r}" for side in SIDES if self.has("breakpoint")]
        saver = dice.pick(None, None, True, False) if depth else "saver" if self.is_saved else None
        graph.remembers = saver is True or any(child.remembers for child in graph.children.values())
        self.lines += [
            f"{wiring.builder} = StateGraph({', '.join(schemas)})",
            *wiring.additions,
            *wiring.edges,
            f"{name} = {wiring.builder}.compile({', '.join([f'checkpointer={saver}', *options])})",
        ]
        if self.has("oddity") and dice.chance(30):
            self.lines.append(f"{name}.step_timeout = 60")
        return graph


ATTEMPT = "get_runtime().execution_info.node_attempt"
SIDES = ("interrupt_before", "interrupt_after")


class Wiring:
    """One graph's functions, which go straight into the program, and its builder calls."""

    def __init__(self, program, graph, exits, narrow):
        self.program, self.dice, self.has, self.graph = program, program.dice, program.has, graph
        self.exits, self.narrow = exits, narrow
        self.builder = f"{graph.name}_builder"
        self.additions, self.edges = [], []
        if program.often["fail"] and self.dice.chance(15):
            defaults = self.dice.pick(self.retry_option, lambda: self.handler_option(graph.name, []))()
            self.additions.append(f"{self.builder}.set_node_defaults({defaults})")
        self.add_ways_out("START", graph.nodes, [])
        for at, node in enumerate(graph.nodes):
            # Only a node that counts its turns may lead back.
            onward, back = graph.nodes[at + 1 :], [] if node in graph.children else graph.nodes[: at + 1]
            self.add_node(node, onward, back)
            if at > 1 and self.has("fork"):
                self.edges.append(f"{self.builder}.add_edge({self.dice.some(graph.nodes[:at], 3)}, {node!r})")
        if program.is_endless and exits is None:
            self.edges.append(f"{self.builder}.add_edge({graph.nodes[-1]!r}, {self.dice.pick(*graph.nodes)!r})")

    def define(self, name, parameters, body, is_async=None):
        if is_async is None:
            is_async = self.program.is_async and self.dice.chance(60)
        self.program.lines.append(f"{'async ' * is_async}def {name}({parameters}):")
        pause = ["await asyncio.sleep(0)"] if is_async and self.dice.chance(40) else []
        self.program.lines += [f"    {line}" for line in (*pause, *body)]

    def state_parameter(self):
        return f"state: {self.narrow}" if self.narrow and self.dice.chance(40) else "state"

    def target(self, source, onward, may_send=True):
        """The text of one destination."""
        node = self.dice.pick(*onward) if onward else None
        child = self.graph.children.get(node)
        if node and may_send and not (child and child.remembers) and self.has("send"):
            word = f"{source}{self.dice.below(10)}"
            return f"Send({node!r}, {{'n': turn(state), 'log': [f'{word}:{{seen}}']}})"
        return repr(node) if node else "END"

    def choice(self, source, onward, back, may_send=True):
        """The text of an expression that chooses where to go."""

        def targets():
            if self.has("fork") or self.has("send"):
                return f"[{', '.join(self.target(source, onward, may_send) for _ in range(self.dice.below(4)))}]"
            return self.target(source, onward, may_send)

        if back and self.dice.chance(50):
            return f"{self.dice.pick(*back)!r} if again(state) else {targets()}"
        return f"{targets()} if seen % 2 else {targets()}" if self.dice.chance(60) else targets()

    def add_ways_out(self, source, onward, back, is_retried=False):
        dice, text = self.dice, source if source == "START" else repr(source)
        is_routed = self.has("router")
        if not is_routed or self.has("fork"):
            self.edges.append(f"{self.builder}.add_edge({text}, {repr(onward[0]) if onward else 'END'})")
        if onward[1:] and self.has("fork"):
            self.edges += [f"{self.builder}.add_edge({text}, {node!r})" for node in dice.some(onward[1:], 2)]
        for number in range(is_routed + (is_routed and (self.has("oddity") or self.has("retry")))):
            name = f"{self.graph.name}_after_{source}{number}"
            body = [f"seen = visit({name!r}, state)", *(self.failure(name) if self.has("oddity") else ())]
            body += self.passing_failure(name) if is_retried and dice.chance(60) else []
            self.define(name, self.state_parameter(), [*body, f"return {self.choice(source, onward, back)}"])
            ends = [*map(repr, self.graph.nodes), "END"]
            paths = dice.pick("", f", [{', '.join(ends)}]", f", {{{', '.join(f'{end}: {end}' for end in ends)}}}")
            self.edges.append(f"{self.builder}.add_conditional_edges({text}, {name}{paths})")

    def failure(self, name):
        early = () if "_after_" in name else (f"{ATTEMPT} == 1", f"{ATTEMPT} < 3")
        when = self.dice.pick("during(0)", "during(1, 2)", "seen % 3 == 0", *early)
        return [f"if {when}: raise {self.dice.pick('ValueError', 'ValueError', 'KeyError')}({name!r})"]

    def passing_failure(self, name):
        """One that a retry gets past. A router that an edit runs has no attempts."""
        return [f"if not is_editing() and {ATTEMPT} == 1: raise ValueError({name!r})"]

    def add_node(self, node, onward, back):
        dice, options = self.dice, []
        child = self.graph.children.get(node)
        fails, is_retried = self.has("fail"), self.has("retry")
        if child is None or dice.chance(35):
            events = self.failure(node) if fails else []
            events += self.passing_failure(node) if is_retried and dice.chance(30) else []
            is_async = self.define_node(node, onward, back, child, events)
            is_wrapped = self.program.uses_langchain and dice.chance(30)
            options.append(f"RunnableLambda({node})" if is_wrapped else node)
            options += ["timeout=60"] if is_async and self.has("oddity") else []
        else:
            options.append(child.name)
        may_fail = fails or (child and self.program.often["fail"])
        options += [self.retry_option()] if is_retried or (may_fail and dice.chance(45)) else []
        options += [self.handler_option(node, onward)] if may_fail and dice.chance(45) else []
        if self.has("defer"):
            options.append("defer=True")
        self.additions.append(f"{self.builder}.add_node({node!r}, {', '.join(options)})")
        self.add_ways_out(node, onward, back, is_retried)

    def retry_option(self):
        attempts = self.dice.pick(2, 3)
        return f"retry_policy=RetryPolicy(0, max_attempts={attempts}, jitter=False, retry_on=ValueError)"

    def handler_option(self, node, onward):
        name, update = f"{node}_handler", self.graph.update(self.dice, f"{node}!")
        body = [f"seen = visit({name!r}, state)", *(self.failure(name) if self.has("oddity") else ())]
        body += [f"hear(interrupt({name!r}))"] if self.has("ask") and self.dice.chance(50) else []
        result = self.dice.pick(update, f"Command(update={update}, goto={self.target(node, onward)})")
        self.define(name, "state", [*body, f"return {result}"])
        return f"error_handler={name}"

    def define_node(self, node, onward, back, child, events):
        dice, parameters, word = self.dice, self.state_parameter(), f"f'{node}{{seen}}'"
        body = [f"seen = visit({node!r}, state)", "update = {'n': turn(state)}"]
        if self.has("oddity"):
            parameters += ", config"
            body.append(f"visit('place', place({dice.pick('config', 'get_config()')}))")
        for key in self.graph.keys:
            if KEYS[key][2] and dice.chance(80 if key == "log" else 35):
                value = KEYS[key][2].format(word)
                is_overwritten = key in ("log", "delta") and self.has("oddity")
                body.append(f"update[{key!r}] = {f'Overwrite({value})' if is_overwritten else value}")
        is_async = self.program.is_async and dice.chance(60)
        if self.has("ask"):
            events += [f"update['log'] = [hear(interrupt('{node}?{number}'))]" for number in range(dice.pick(1, 1, 2))]
        if child:
            call = f"await {child.name}.ainvoke" if is_async else f"{child.name}.invoke"
            line = f"out = {call}({{'n': turn(state), 'log': [{word}]}}); update['log'] = (read(out, 'log') or [])[-2:]"
            events += [line] * dice.pick(1, 1, 2)
        body += sorted(events, key=lambda _: dice.below(2))
        if self.has("drain"):
            body.append("if control := get_runtime().control: control.request_drain('enough')")
        if self.has("oddity"):
            body.append(dice.pick(*ODDITIES).format(word=word))
        body.append(f"return {self.result(node, onward, back)}")
        self.define(node, parameters, body, is_async)
        return is_async

    def result(self, node, onward, back):
        dice = self.dice
        if self.exits is not None and self.has("goto") and dice.chance(50):
            goto = dice.pick(*map(repr, self.exits), "()")
            return f"Command(graph=Command.PARENT, update=update, goto={goto}) if seen % 3 else update"
        if self.has("goto"):
            command = f"Command(update=update, goto={self.choice(node, onward, back)})"
            return f"[{command}, {self.graph.update(dice, node)}]" if self.has("oddity") else command
        if self.has("oddity"):
            return dice.pick("None if not again(state) else update", "Command(update=[*update.items()])", "update")
        return "update"


ODDITIES = (
    "get_stream_writer()({word})",
    "update['unknown'] = {word}",
    "visit('context', get_runtime().context)",
    "if isinstance(state, dict): state['last'] = 'scribbled'",
    "if seen % 5 == 0: return 7",
    "if not again(state): return {{}}",
)
