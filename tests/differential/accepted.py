"""The differences from both releases of LangGraph that the tester lets pass. docs/testing.md lists them too.

Each rule takes something out of what a call was seen to do, on every engine alike. oracle.py has the rest.
"""

import pickle

from tests.differential.calls import LEAVE_AFTER
from tests.differential.kit import TOGETHER
from tests.differential.observe import CALLER, unordered

CONTROL = {"__error__", "__interrupt__", "__resume__"}


def comparable(step, notes):
    """What is left to compare, given the notes that LangGraph's workers took during the call."""
    seen, call = pickle.loads(pickle.dumps(step["seen"])), step["call"]  # a deep copy, in a tenth of the time
    if TOGETHER in seen["visits"]:
        notes = notes | {"parallel"} | ({"race"} if "failed" in notes else set())
    is_a_race_in_parallel = {"drained", "nested"} <= notes or "two ask" in notes or LEAVE_AFTER in call
    if "nested race" in notes or ("parallel" in notes and is_a_race_in_parallel) or "known fault" in notes:
        return {}
    if "conflict" in notes and "'exit'" in call and notes & {"handled", "race"}:
        return {}  # LangGraph may go on from the step that it stored half applied
    if {"drained", "nested"} <= notes and "'exit'" in call:
        seen["stored"] = {name: record for name, record in seen["stored"].items() if name.startswith("@")}
    if "race" in notes:
        return committed_steps(seen, call)
    for rule in RULES:
        rule(seen, call, notes)
    for name, record in list(seen["stored"].items()):
        record["writes"] = {task: writes for task, writes in record["writes"].items() if writes}
        if record == {"writes": {}}:
            del seen["stored"][name]
    return in_any_order(seen) if "parallel" in notes else seen


def committed_steps(seen, call):
    """Which siblings of a failed task finish, and which of several errors is raised, is left to chance."""
    bookkeeping(seen, call, ())
    states = {name: record.get("channel_values") for name, record in seen["stored"].items() if name.startswith("@step")}
    return {"raised": seen["error"] is not None, "states": states}


def in_any_order(seen):
    """Parallel tasks run, stream and pause in any order."""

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
    """The engines, and the savers too, differ in whether they still store an answer that has had its effect."""
    heard = [None, *(visit.removeprefix("answer ") for visit in seen["visits"] if visit.startswith("answer"))]
    left = {record.get("parent") for record in seen["stored"].values()}
    ended = [record["writes"] for name, record in seen["stored"].items() if name.rpartition("@")[2] in left]
    for task, writes in saved_writes(seen):
        is_done = writes.keys() - CONTROL or "handled" in notes or any(task in step for step in ended)
        # Beside an update, a SQL saver keeps the answer that it had. LangGraph follows on a saver in memory.
        is_beside_update = "Command(" in call and ("update=" in call or "goto=" in call)
        if is_beside_update or writes.get("__resume__", [0])[0] in heard if task == "caller" else is_done:
            writes.pop("__resume__", None)


def without_used_answers(tables, loads):
    """A thread's tables without the bare answers that were taken, which LangGraph would give to another question."""
    for writes in tables[1].values():
        answers = {place: loads(write[2]) for place, write in writes.items() if write[1] == "__resume__"}
        taken = [None, *(given[-1] for place, given in answers.items() if place[0] != CALLER)]
        for place, answer in answers.items():
            if place[0] == CALLER and answer in taken:
                del writes[place]
    return tables


def untracked_keys_are_never_stored(seen, call, notes):
    for _, writes in saved_writes(seen) if "update_state" in call or "'exit'" in call else ():
        writes.pop("untracked", None)
    for part in dicts_in(seen["chunks"]) if "'exit'" in call else ():
        if isinstance(part.get("result"), dict) and part["result"].keys() == {"untracked"}:
            part.pop("id", None)  # only a saved write gives a task's id a name


def edits_store_what_they_apply(seen, call, notes):
    """LangGraph stores the writes of an update that fails, and mixes those of two updates in one step."""
    for _, writes in saved_writes(seen) if "update_state" in call else ():
        if "raised" in notes or "), StateUpdate(" in call:
            writes.clear()


def conflict_applies_nothing(seen, call, notes):
    """Under "exit", LangGraph stores a step that failed halfway through its writes. Its last chunks are left open."""
    if "conflict" in notes:
        seen["chunks"].clear()
        if "'exit'" in call:
            seen["stored"].clear()


def bookkeeping(seen, call, notes):
    """Parts of a checkpoint that change no later run."""
    for record in seen["stored"].values():
        if record.get("metadata", {}).get("source") == "fork":
            del record["updated_channels"]
        record.get("versions_seen", {}).pop("__input__", None)  # always empty
        values = record.get("channel_values", {})
        for channel in (channel for channel in values if channel.startswith("branch:")):
            values[channel] = repr(values[channel]).replace("'__start__'", "None")  # a trigger's value is never read


def delta_layout(seen, call, notes):
    """When a delta channel takes a snapshot, and which tasks hold its writes. The value that they give is compared."""
    for record in seen["stored"].values():
        record.get("metadata", {}).pop("counters_since_delta_snapshot", None)
        if "update_state" in call:  # a snapshot needs a version of its own, even where nothing was written
            record.get("channel_versions", {}).pop("delta", None)
    for _, writes in saved_writes(seen):
        writes.pop("delta", None)
    for part in dicts_in(seen["chunks"]):
        part.pop("counters_since_delta_snapshot", None)


def input_is_shown_as_it_is_read(seen, call, notes):
    """A subgraph does not wait for its reader, so a `tasks` chunk may show an input that its node has since changed."""
    for part in dicts_in(seen["chunks"]) if "subgraphs=True" in call else ():
        if "triggers" in part and isinstance(part.get("input"), dict):
            part["input"].pop("last", None)


def sends_are_saved_as_they_are_encoded(seen, call, notes):
    """A save in the background may come after the Send's node has changed its argument."""
    for part in dicts_in([writes for _, writes in saved_writes(seen)]):
        if part.get("type") == "Send" and isinstance(part["arg"], dict):
            part["arg"].pop("last", None)


def plain_routers_leave_the_loop(seen, call, notes):
    """After a subgraph's Command.PARENT, LangGraph calls the node's plain routers on the event loop."""
    if "commanded" in notes and call.startswith("graph.a"):
        seen["places"] = [place for place in seen["places"] if "_after_" not in place]


def dicts_in(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else ():
        yield from dicts_in(item)


RULES = (
    failed_task_saves_only_its_error,
    answer_is_used_once,
    untracked_keys_are_never_stored,
    edits_store_what_they_apply,
    conflict_applies_nothing,
    bookkeeping,
    delta_layout,
    input_is_shown_as_it_is_read,
    sends_are_saved_as_they_are_encoded,
    plain_routers_leave_the_loop,
)
