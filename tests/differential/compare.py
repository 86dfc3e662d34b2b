"""Runs one case on graphgen and on the two releases of LangGraph, and says where graphgen matches neither."""

import random
import sys
from collections import Counter
from dataclasses import dataclass

from tests.differential.accepted import comparable
from tests.differential.calls import random_calls
from tests.differential.programs import Dice, Program
from tests.differential.workflows import Workflow
from tests.support.process import ROOT, Process

SECOND_ORACLE = ROOT / ".venv-oracle2" / "bin" / "python"
PATIENCE = 120  # seconds for one program
WIRED_LATE = "# wired late\n"
ABSENT, UNLIKE = "(absent)", "(of another shape)"


@dataclass(frozen=True)
class Case:
    source: str
    calls: tuple[str, ...]

    @classmethod
    def random(cls, below, of_workflow=False):
        if of_workflow:
            workflow = Workflow(Dice(below))
            return cls(workflow.source, tuple(workflow.calls()))
        program = Program(Dice(below))
        return cls(program.source, tuple(random_calls(program)))

    @classmethod
    def seeded(cls, seed):
        """Every fourth is of the functional API, and every fifth runs with no generated code."""
        case = cls.random(random.Random(seed).randrange, of_workflow=seed % 4 == 3)
        is_late = seed % 5 == 4 and "langchain_core" not in case.source
        return cls(case.source + WIRED_LATE * is_late, case.calls)

    def __str__(self):
        return self.source + "".join(f">>> {call}\n" for call in self.calls)


def worker(python, engine):
    return Process(python, "-m", "tests.differential.worker", engine, patience=PATIENCE)


class Engines:
    def __init__(self, second_oracle=SECOND_ORACLE):
        # Importing LangChain turns on other paths of the runtime, for the rest of the process.
        self.plain, self.with_langchain = worker(sys.executable, "graphgen"), worker(sys.executable, "graphgen")
        self.late = worker(sys.executable, "late")
        self.oracles = [worker(sys.executable, "langgraph"), worker(second_oracle, "langgraph")]
        self.counts = Counter()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (self.plain, self.with_langchain, self.late, *self.oracles):
            process.stop()

    def difference(self, case, compiled=None, module=None, first_call=0):
        """A description of the first difference, or None."""
        uses_langchain = "langchain_core" in case.source
        leader = compiled or (
            self.late if WIRED_LATE in case.source else self.with_langchain if uses_langchain else self.plain
        )
        self.counts["programs wired late"] += leader is self.late
        steps = leader.ask("lead", case.source, case.calls, module)
        if not isinstance(steps, str):
            steps = [step for step in steps if step["number"] >= first_call]
        firsts = self.follow(0, case, [] if isinstance(steps, str) else steps)
        if isinstance(steps, str) or isinstance(firsts, str):
            self.counts["programs that neither builds"] += 1
            ends = [each if isinstance(each, str) else "ran" for each in (steps, firsts)]
            return None if steps == firsts else "program: graphgen {}, LangGraph {}".format(*ends)
        for step, first in zip(steps, firsts, strict=True):
            self.counts["calls"] += 1
            if step["seen"] == first["seen"]:
                continue
            ours = comparable(step, first["notes"])
            self.counts["calls compared in part"] += "visits" not in ours
            if ours == comparable(first, first["notes"]):
                continue
            (second,) = self.follow(1, case, [step])
            notes = first["notes"] | second["notes"]
            self.counts["calls that needed 1.3.6"] += 1
            if found := list(mismatches(*(comparable(each, notes) for each in (step, first, second)))):
                return "\n".join([*found[:2], f"in call {step['number']}: {step['call']}", f"notes: {sorted(notes)}"])
        return None

    def follow(self, release, case, steps):
        given = [(step["number"], step["call"], step["before"]) for step in steps]
        return self.oracles[release].ask("follow", case.source, given)


def mismatches(ours, first, second, path=""):
    """Each part of what graphgen did must be what one of the releases did."""
    if ours in (first, second):
        return
    # One release's fix may add a chunk, and the other's behaviour leave one out or change one.
    if path == "/chunks" and len(first) != len(second) and _is_a_blend(ours, first, second):
        return
    parts = [_parts(each, like=ours) for each in (ours, first, second)]
    if parts[0] is not None and parts[1:] != [None, None]:
        for key in {key: None for each in parts for key in each or ()}:
            yield from mismatches(
                *(UNLIKE if each is None else each.get(key, ABSENT) for each in parts), f"{path}/{key}"
            )
        return
    if all(isinstance(each, list) for each in (ours, first, second)):
        if path == "/chunks" and _is_a_blend(ours, first, second):
            return
        shared = [item for item in ours if item in first and item in second]
        ours, first, second = ([len(each), *(i for i in each if i not in shared)] for each in (ours, first, second))
    yield f"{path}\n  graphgen: {ours}\n  1.2.9:    {first}\n  1.3.6:    {'the same' if second == first else second}"


def _is_a_blend(ours, first, second):
    """Whether each item comes as often as on one of the releases. The same items in another order are no blend."""
    items = (*ours, *first, *second)
    own, *others = ([each.count(item) for item in items] for each in (ours, first, second))
    return own not in others and all(count in pair for count, *pair in zip(own, *others, strict=True))


def _parts(value, like):
    if isinstance(like, dict):
        return value if isinstance(value, dict) else {} if value is ABSENT else None
    if isinstance(like, (list, tuple)) and type(value) is type(like) and len(value) == len(like):
        return dict(enumerate(value))
    return None
