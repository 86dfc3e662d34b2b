"""The differences from both releases of LangGraph that the tester lets pass. docs/testing.md lists them too.

Each rule takes something out of what a call was seen to do, on every engine alike.
"""

import copy
import re

from tests.differential.calls import LEAVE_AFTER
from tests.differential.observe import CALLER, unordered

CONTROL = ("__error__", "__interrupt__", "__resume__")


def comparable(step, notes):
    seen = copy.deepcopy(step["seen"])
    if "nested race" in notes or ("parallel" in notes and ("drained below" in notes or LEAVE_AFTER in step["call"])):
        return {}
    if "race" in notes:
        return committed_steps(seen)
    for rule in RULES:
        rule(seen, step["call"], notes)
    for name, record in list(seen["stored"].items()):
        record["writes"] = {task: writes for task, writes in record["writes"].items() if writes}
        if record == {"writes": {}}:
            del seen["stored"][name]
    return in_any_order(seen) if "parallel" in notes else seen


def committed_steps(seen):
    """Which siblings of a failed task finish, and which of several errors is raised, is left to chance."""
    states = {name: record.get("channel_values") for name, record in seen["stored"].items() if name.startswith("@step")}
    return {"raised": seen["error"] is not None, "states": states}


def in_any_order(seen):
    """Parallel tasks run, stream and pause in any order. Their step's place among the root's states is fixed."""

    def sort_interrupts(value, key=None):
        if isinstance(value, dict):
            return {name: sort_interrupts(item, name) for name, item in value.items()}
        if isinstance(value, (list, tuple)):
            items = [sort_interrupts(item, key) for item in value]
            return type(value)(unordered(items) if key in ("__interrupt__", "interrupts") else items)
        return value

    seen = sort_interrupts(seen)
    return {**seen, "visits": sorted(seen["visits"]), "chunks": unordered(seen["chunks"])}


def saved_writes(seen):
    return [(task, writes) for record in seen["stored"].values() for task, writes in record["writes"].items()]


def failed_task_saves_only_its_error(seen, call, notes):
    for _, writes in saved_writes(seen):
        has_error = writes.pop("failed before", False) or "__error__" in writes
        if has_error and "failed" in notes and "__error_source_node__" not in writes:
            for channel in writes.keys() - CONTROL:
                del writes[channel]


def answer_is_used_once(seen, call, notes):
    """The engines differ in whether they still store a bare answer that a question has taken."""
    heard = [None, *(visit.removeprefix("answer ") for visit in seen["visits"] if visit.startswith("answer"))]
    for task, writes in saved_writes(seen):
        if task == "caller" and writes.get("__resume__", [0])[0] in heard:
            del writes["__resume__"]


def without_used_answers(tables, loads):
    """A thread's tables without the bare answers that were taken, which LangGraph would give to another question."""
    for writes in tables[1].values():
        answers = {place: loads(write[2]) for place, write in writes.items() if write[1] == "__resume__"}
        taken = [None, *(given[-1] for place, given in answers.items() if place[0] != CALLER)]
        for place, answer in answers.items():
            if place[0] == CALLER and answer in taken:
                del writes[place]
    return tables


def edits_store_only_what_they_apply(seen, call, notes):
    """LangGraph stores an update's untracked keys, mixes two updates' writes, and stores those of one that fails."""
    for _, writes in saved_writes(seen) if "update_state" in call else ():
        writes.pop("untracked", None)
        writes.update({channel: each[:1] for channel, each in writes.items() if channel.startswith("branch:")})
        if seen["error"]:
            writes.clear()


def conflict_applies_nothing(seen, call, notes):
    """Under durability="exit", LangGraph stores a step that failed halfway through applying its writes."""
    if "conflict" in notes and "'exit'" in call:
        seen["stored"].clear()


def last_chunks_of_a_conflict(seen, call, notes):
    """Whether the results of a step's tasks are streamed before its writes turn out to conflict is left open."""
    if "conflict" in notes:
        seen["chunks"].clear()


def bookkeeping(seen, call, notes):
    """Parts of a checkpoint that change no later run."""
    for record in seen["stored"].values():
        if record.get("metadata", {}).get("source") == "fork":
            del record["updated_channels"]
        record.get("versions_seen", {}).pop("__input__", None)  # always empty
        values = record.get("channel_values", {})
        for channel in (channel for channel in values if channel.startswith("branch:")):
            values[channel] = re.sub("'__start__'", "None", repr(values[channel]))


def delta_layout(seen, call, notes):
    """When a delta channel takes a snapshot, and which tasks hold its writes. The value that it rebuilds is compared."""
    for record in seen["stored"].values():
        record.get("metadata", {}).pop("counters_since_delta_snapshot", None)
    for _, writes in saved_writes(seen):
        writes.pop("delta", None)


RULES = (
    failed_task_saves_only_its_error,
    answer_is_used_once,
    edits_store_only_what_they_apply,
    conflict_applies_nothing,
    last_chunks_of_a_conflict,
    bookkeeping,
    delta_layout,
)
