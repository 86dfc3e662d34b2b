"""The floor of a workload: its own nodes and routers in a plain Python loop, with no engine at all.

Each function takes the compiled workload's module, and returns a `run` that gives the workload's result.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

Run = Callable[[], Any]


def _nodes(builder: Any) -> dict[str, Any]:
    return {name: spec.action.target for name, spec in builder.nodes.items()}


def _chain(module: ModuleType) -> Run:
    nodes = _nodes(module.builder).values()

    def run() -> Any:
        state = {"total": 1}
        for node in nodes:
            state.update(node(state))
        return state

    return run


chain_10 = chain_1000 = _chain


def async_chain(module: ModuleType) -> Run:
    nodes = _nodes(module.builder).values()

    async def run() -> Any:
        state = {"total": 1}
        for node in nodes:
            state.update(await node(state))
        return state

    return run


def loop(module: ModuleType) -> Run:
    nodes = _nodes(module.builder)

    def run() -> Any:
        state = {"n": 27, "moves": 0}
        name = module.route(state)
        while name != module.END:
            update = nodes[name](state)
            state["n"] = update["n"]
            state["moves"] += update["moves"]
            name = "halve" if name == "triple" else module.route(state)
        return state

    return run


def wide_state(module: ModuleType) -> Run:
    nodes, sums = _nodes(module.builder).values(), {key: 0 for key in module.fields if key.startswith("sum")}

    def run() -> Any:
        state = {"turn": 0, **sums}
        while state["turn"] < 10:
            for node in nodes:
                for key, value in node(state).items():
                    state[key] = state[key] + value if key in sums else value
        return state

    return run


def subgraph(module: ModuleType) -> Run:
    inner, count = _nodes(module.inner).values(), _nodes(module.builder)["count"]

    def run() -> Any:
        state = {"value": 3, "rounds": 0}
        while state["rounds"] < 20:
            scratch = {"value": state["value"]}
            for node in inner:
                scratch.update(node(scratch))
            state.update(count(state), value=scratch["value"])
        return state

    return run


def fan_out(module: ModuleType) -> Run:
    nodes = _nodes(module.builder)
    voters = [nodes[name] for name in module.voters]

    def run() -> Any:
        state: dict[str, Any] = {"rounds": 0, "votes": []}
        while state["rounds"] < 10:
            nodes["ask"](state)
            state["votes"] += [vote for voter in voters for vote in voter(state)["votes"]]
            state.update(nodes["tally"](state))
        return state

    return run


def map_reduce(module: ModuleType) -> Run:
    def run() -> Any:
        state: dict[str, Any] = {"items": list(range(200))}
        state["squares"] = [square for item in state["items"] for square in module.square({"item": item})["squares"]]
        return state | module.total(state)

    return run
