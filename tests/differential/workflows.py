"""Random programs of the functional API, and calls on them: entrypoints, and graphs whose nodes call tasks."""

from tests.differential.calls import MODES
from tests.differential.programs import LANGCHAIN, SQLITE

HEADER = [
    "from kit import Flaky, together",
    "from langgraph.cache.memory import InMemoryCache",
    "from langgraph.func import entrypoint, task",
    "from langgraph.store.memory import InMemoryStore",
    "from langgraph.types import CachePolicy",
    "flaky = Flaky()",
    "class State(TypedDict):",
    "    log: Annotated[list, operator.add]",
]
RETRY = "retry_policy=RetryPolicy(initial_interval=0, jitter=False, max_attempts=2, retry_on=KeyError)"
FEATURES = ("ask", "fail", "retry", "cache", "child", "fan", "report", "catch")


class Workflow:
    def __init__(self, dice):
        self.dice, self.lines, self.tasks, self.children = dice, [*HEADER], {}, []
        self.is_saved, self.is_async, self.is_traced = dice.chance(75), dice.chance(40), dice.chance(10)
        self.is_in_sqlite = self.is_saved and not self.is_async and dice.chance(20)
        self.often = {name: 35 * dice.chance(40) for name in FEATURES}
        self.often["ask"] = 35 * dice.chance(65 if self.is_saved else 10)
        self.lines += LANGCHAIN if self.is_traced else ()
        self.lines += (SQLITE if self.is_in_sqlite else ["saver = InMemorySaver()"]) if self.is_saved else ()
        for number in range(1 + dice.below(3)):
            if self.has("child"):
                self.add_graph(name := f"graph{number}", [], is_root=False)
                self.children.append(name)
            self.add_task(f"t{number}")
        options = ["checkpointer=saver"] * self.is_saved + ["store=InMemoryStore()"] * dice.chance(15)
        self.add_graph("graph", options + ["cache=InMemoryCache()"] * self.is_cached(), is_root=True)
        self.source = "\n".join(self.lines) + "\n"

    def has(self, feature):
        return self.dice.chance(self.often[feature])

    def is_cached(self):
        # LangGraph fills its cache in the background, and keeps pauses and errors in it. It is not a thread's, either.
        return bool(self.often["cache"]) and not (
            self.is_saved or any(map(self.often.get, ("ask", "fail", "retry", "fan")))
        )

    def add_task(self, name):
        options = [RETRY] * self.has("retry") + [f"name='{name}_named'"] * self.dice.chance(10)
        options += ["cache_policy=CachePolicy()"] * (self.is_cached() and not self.tasks and not self.children)
        awaits = self.is_async and self.dice.chance(60)
        options += ["timeout=60"] * (awaits and self.dice.chance(10))
        self.lines.append(f"@task({', '.join(options)})" if options else "@task")
        self.add_function(name, "given, extra=0", awaits, steps=self.dice.below(3))
        self.lines.append(f"    return {self.dice.pick('seen', 'seen', 'seen', 'None', '{1: seen}')}")
        self.tasks[name] = awaits

    def add_graph(self, name, options, is_root):
        dice = self.dice
        if dice.chance(30):
            self.lines.append(f"{name} = StateGraph(State)")
            nodes = [f"{name}_n{number}" for number in range(1 + dice.below(2))]
            for before, node in zip(["__start__", *nodes], nodes, strict=False):
                self.add_function(node, "given", self.is_async and dice.chance(70), 1 + dice.below(2), is_root)
                self.lines.append("    return {'log': [seen]}")
                self.lines.append(f"{name}.add_node({', '.join([node, *[RETRY] * self.has('retry')])})")
                self.lines.append(f"{name}.add_edge({before!r}, {node!r})")
            self.lines.append(f"{name} = {name}.compile({', '.join(options)})")
            return
        self.lines.append(f"@entrypoint({', '.join(options + [RETRY] * self.has('retry'))})")
        asked = dice.pick("", "previous=None", "previous=None", "store=None", "writer=None")
        self.add_function(name, f"given, {asked}", self.is_async and dice.chance(70), 1 + dice.below(3), is_root)
        self.lines += ["    seen.append(previous)"] * ("previous" in asked)
        self.lines += ["    seen.append(store is None)"] * ("store" in asked)
        self.lines += ["    writer('written')"] * ("writer" in asked)
        result = dice.pick("seen", "{'seen': seen}", "entrypoint.final(value=seen, save=len(seen))", "None")
        self.lines.append(f"    return {result}")

    def add_function(self, name, parameters, awaits, steps, may_fan=False):
        self.lines.append(f"{'async ' * awaits}def {name}({parameters}):")
        body = [f"seen = [visit({name!r}, given)]"]
        for _ in range(steps):
            body += self.step(name, awaits, may_fan)
        self.lines += [f"    {line}" for line in body]

    def step(self, name, awaits, may_fan):
        dice, word = self.dice, f"{name}.{len(self.lines)}"

        def call():
            return f"{dice.pick(*self.tasks)}(seen[-1]{dice.pick('', '', ', 1', ', extra=2')})"

        def result(future):
            return f"await {future}" if awaits else f"{future}.result()"

        if self.has("ask"):
            return [f"seen.append(hear(interrupt({word!r})))"]
        if self.has("fail") and dice.chance(50):
            return [f"if during({dice.below(2)}): raise ValueError({name!r})"]
        if self.has("retry") and not self.often["fan"]:
            return [f"flaky.fail_once({word!r})"]
        if self.has("report"):
            return dice.pick(
                [f"get_stream_writer()({word!r})"],
                ["seen.append(repr(place(get_config())))"],
                ["seen.append(get_runtime().previous)"],
            )
        if self.children and dice.chance(40):
            child, given = dice.pick(*self.children), f"{{'log': [{word!r}]}}"
            if awaits or not self.is_async:
                return [f"seen.append({f'await {child}.ainvoke' if awaits else f'{child}.invoke'}({given}))"]
        if not self.tasks:
            return []
        if may_fan and self.has("fan"):
            calls = ", ".join(call() for _ in range(2 + dice.below(2)))
            return [f"seen += [{result('each')} for each in together({calls})]"]
        if self.has("catch"):
            return [f"try: seen.append({result(call())})", "except ValueError: seen.append('caught')"]
        return [f"seen.append({result(call())})"]

    def calls(self):
        dice = self.dice
        if not self.is_saved:
            return [self.run(f"{{'log': [{dice.below(2)}]}}", "{}") for _ in range(1 + dice.below(2))]
        calls = [self.run("{'log': ['in']}", "<thread 0>")]
        for _ in range(dice.below(5)):
            if dice.chance(80):
                calls.append(self.run(f"<onward {dice.below(6)}>", "<thread 0>"))
            elif dice.chance(50):
                calls.append(self.run(dice.pick("None", "{'log': ['new']}"), f"<past {dice.below(4)}>"))
            else:
                edit = "update_state(<thread 0>, {'log': ['edit']})"
                calls.append(f"graph.{dice.pick(edit, 'get_state_history(<thread 0>)')}")
        return calls

    def run(self, given, config):
        dice, options = self.dice, []
        method = "a" * self.is_async + dice.pick("invoke", "stream")
        if "stream" in method:
            options += [f"stream_mode={dice.pick(dice.some(MODES, 3), dice.pick(*MODES))!r}"] * dice.chance(80)
            options += ["subgraphs=True"] * dice.chance(40 if self.children else 5)
        options += [f"durability={dice.pick('sync', 'exit')!r}"] * (self.is_saved and dice.chance(25))
        options += ["version='v2'"] * dice.chance(5)
        if self.is_traced:
            config = f"{{**{config}, 'callbacks': [BaseCallbackHandler()]}}"
        return f"graph.{method}({', '.join([given, config, *options])})"
