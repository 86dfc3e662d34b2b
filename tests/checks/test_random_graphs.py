"""Whatever is reported about a random graph's structure must be seen when LangGraph runs it."""

import random
import re
from collections import Counter

import pytest

from tests.checks.harness import PRELUDE, check_in_process, on_langgraph

RUNS = "[trace(n) for n in range(4)]"
CODE = """
ran = []
def node(name):
    return lambda state, config: ran.append((name, config["metadata"]["langgraph_step"]))
def trace(n):
    ran.clear()
    with contextlib.suppress(RecursionError):
        graph.invoke({"n": n}, {"recursion_limit": 30})
        return list(ran), "ended"
    return list(ran), "endless"
b = StateGraph(State)
"""


def random_program(seed):
    """Any two nodes conflict, as the checks see it. `node` has the same structure, but survives to tell its steps."""
    pick = random.Random(seed)
    names = list("abcdefg"[: pick.randint(3, 7)])
    lines = [f'b.add_node("{name}", node("{name}"), defer={pick.random() < 0.15})' for name in names]
    lines.append('b.add_edge(START, "a")')
    for bit, source in enumerate(pick.sample(names[:-2], pick.randint(0, min(2, len(names) - 2)))):
        first, second = pick.sample(names[names.index(source) + 1 :], 2)
        lines.append(f'b.add_conditional_edges("{source}", lambda s: "{first}" if s["n"] >> {bit} & 1 else "{second}")')
    for _ in range(pick.randint(1, len(names) + 1)):
        source, target = sorted(pick.sample(names, 2), reverse=pick.random() < 0.06)
        lines.append(f'b.add_edge("{source}", "{target}")')
    if pick.random() < 0.6:
        *sources, target = sorted(pick.sample(names, 3))
        lines.append(f'b.add_edge({sources}, "{target}")')
    return PRELUDE + CODE + "\n".join(lines) + "\ngraph = b.compile()\n"


def is_confirmed(check, names, runs, source):
    counts = [Counter(name for name, _ in ran) for ran, _ in runs]
    if check == "unreachable":
        return not any(count[names[0]] for count in counts)
    if check == "dead-join":
        sources = re.findall(r"'(\w)'", source)
        return not any(all(count[name] for name in sources) for count in counts)
    # The others happen if the run gets there, which another mistake or the routers' inputs may prevent.
    if not all(any(count[name] for count in counts) for name in names):
        return None
    if check == "no-exit":
        return all(end == "endless" for (_, end), count in zip(runs, counts, strict=True) if count[names[0]])
    if check == "runs-twice":
        return any(count[names[0]] > 1 for count in counts)
    return any({(name, step) for name in names} <= set(ran) for ran, _ in runs for _, step in ran)


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 600), marks=pytest.mark.slow)], ids=str)
def test_findings_are_confirmed_by_runs(seeds, tmp_path):
    confirmed = Counter()
    for seed in seeds:
        source = random_program(seed)
        runs = on_langgraph(source, RUNS, tmp_path)
        writing = re.sub(r"lambda state, config: .*", 'lambda state: {"text": name}', source)
        for finding in check_in_process(writing, tmp_path):
            assert finding["name"], finding
            if finding["name"] != "goto-and-edge":
                names = re.findall(r'"(\w)"', finding["message"])
                verdict = is_confirmed(finding["name"], names, runs, source)
                assert verdict is not False, (seed, finding["message"], source[len(PRELUDE + CODE) :], runs)
                confirmed[finding["name"]] += bool(verdict)
    assert set(+confirmed) == {"unreachable", "dead-join", "no-exit", "runs-twice", "write-conflict"}
