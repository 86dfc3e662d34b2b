"""Checks on what nodes write."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator

from graphgen.analysis.graph import Graph, Node
from graphgen.analysis.reading.values import Assignment
from graphgen.checks.rules.finding import Finding, listed, quoted, suggestion
from graphgen_runtime.engine.core.schemas import concrete_type
from graphgen_runtime.engine.core.shape import REDUCER, VALUE
from graphgen_runtime.values.fields import is_model_class

_ADD_REDUCER = "Give the key a reducer, as in Annotated[list, operator.add]"


def write_conflict(graph: Graph) -> Iterator[Finding]:
    steps = (step for timeline in graph.schedule.timelines for step in timeline if len(step) > 1)
    written: dict[str, list[str]] = {}
    for step in steps:
        writers: dict[str, list[str]] = defaultdict(list)
        for name in step:
            if name not in written:
                node = graph.nodes[name]
                written[name] = _without_reducer(graph, graph.writes.always(node, graph.writes.set_before(node)))
            for key in written[name]:
                writers[key].append(name)
        clashes: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for key, names in writers.items():
            if len(names) > 1:
                clashes[tuple(names)].append(key)
        for clashing, keys in clashes.items():
            nodes = [graph.nodes[name] for name in clashing]
            message = f"{listed(clashing)} run in the same step, and each writes {listed(keys)}, with no reducer"
            remedy = _conflict_remedy(nodes, keys[0], "or let only one of them write it")
            site = max(node.site for node in nodes)
            yield Finding(site, f"{message}: the step raises InvalidUpdateError", remedy, keys[0])


def send_conflict(graph: Graph) -> Iterator[Finding]:
    for chooser in graph.choosers:
        for target in chooser.outcome.targets if graph.may_run(chooser.name) else ():
            if target.repeats and target.is_sure and (name := graph.destination(chooser, target)):
                node = graph.nodes[name]
                if keys := _without_reducer(graph, graph.writes.always(node, target.sent_keys)):
                    message = f"every Send to {quoted(name)} writes {listed(keys)}, with no reducer"
                    remedy = _conflict_remedy([node], keys[0], "and return a list of one item")
                    yield Finding(target.site, f"{message}: a second Send raises InvalidUpdateError", remedy, name)


def _without_reducer(graph: Graph, keys: frozenset[str]) -> list[str]:
    return sorted(key for key in keys if graph.kinds.get(key) == VALUE)


def _conflict_remedy(nodes: list[Node], key: str, ending: str) -> str:
    if any(node.outcome.returns_state for node in nodes):
        return "Returning the state writes every key that is set. Return only the keys that the node changes."
    if any(node.subgraph for node in nodes):
        return f"A subgraph writes back all its keys. {_ADD_REDUCER}, or an output_schema without {quoted(key)}."
    return f"{_ADD_REDUCER}, {ending}."


def unknown_key(graph: Graph) -> Iterator[Finding]:
    for node in graph.nodes.values() if not graph.is_bare else ():
        # A router with no schema of its own also sees the other keys that its node returned.
        routers = [each.code for each in node.routers if not each.spec.input_schema]
        for update in node.outcome.updates:
            for key, entry in update.record.entries.items():
                is_unknown = update.is_sure and entry.is_sure and key not in graph.kinds
                if is_unknown and not any(router.may_read(key) for router in routers):
                    message = f"{quoted(node.name)} writes {quoted(key)}, which is in no schema: the value is dropped"
                    remedy = suggestion(key, graph.kinds) or "Add the key to the state schema, or do not return it."
                    yield Finding(entry.site, message, remedy, key)


def lost_assignment(graph: Graph) -> Iterator[Finding]:
    for chooser in graph.choosers if not graph.is_bare else ():
        reading, node = chooser.code.reading, chooser if isinstance(chooser, Node) else None
        if not reading or not reading.assignments or reading.shows_state:
            continue
        schema = graph.input_schema(chooser)
        keys = graph.builder.schemas[schema]
        if is_model_class(schema) and not reading.keys_read <= keys.keys():  # a property may read any field
            continue
        for assignment in reading.assignments.values():
            key = assignment.key
            if assignment.is_read or not assignment.is_sure or assignment.is_attribute != is_model_class(schema):
                continue
            if assignment.is_attribute and key not in keys:
                continue
            if assignment.is_augmented and not (
                key in keys and concrete_type(keys[key].annotation) in (int, float, str)
            ):
                continue
            if node and not _may_outlive(graph, node, assignment):
                message = f"{quoted(node.name)} sets {quoted(key)} on its own copy of the state: the change is dropped"
                yield Finding(assignment.site, message, f"Return it instead: return {{{quoted(key)}: ...}}.", key)
            elif not node:
                message = f"a router sets {quoted(key)} on its own copy of the state: the change is dropped"
                yield Finding(assignment.site, message, "A router cannot write. Return the key from a node.", key)


def _may_outlive(graph: Graph, node: Node, assignment: Assignment) -> bool:
    """Whether the node may return the key, or other code sees the same input: a retry, a handler, a Send's maker."""
    key, outcome, handler = assignment.key, node.outcome, graph.handler_of(node)
    if outcome.has_unread_update or outcome.for_parent:
        return True
    if _returns_state(node) or any(key in each.record.entries for each in outcome.updates):
        return True
    is_retried = node.spec.retry_policy or "retry_policy" in graph.builder.defaults
    if (is_retried and node.code.may_read(key)) or node.name in graph.sent_to:
        return True
    return bool(handler and (handler.code.may_read(key) or _returns_state(handler)))


def _returns_state(node: Node) -> bool:
    return any(update.record.holds_state for update in node.outcome.updates)


def doubled_items(graph: Graph) -> Iterator[Finding]:
    adding = [key for key in graph.kinds if _adds(graph, key) and key not in graph.writes.overwritten]
    for node in graph.nodes.values() if adding and not graph.is_bare else ():
        echoes = [each for each in node.outcome.updates if each.record.holds_state and each.is_sure]
        if not (echoes or node.subgraph) or not graph.schedule.is_started_by_name(node.name):
            continue
        schema = graph.builder.schemas[node.spec.input_schema]
        inherited = [key for key in adding if key in schema and graph.writes.is_filled_before(node, key)]
        if node.subgraph and (keys := [key for key in inherited if _hands_back(node.subgraph, key)]):
            message = f"the subgraph {quoted(node.name)} returns what it inherited in {listed(keys)}"
            remedy = "Give the subgraph an output_schema without the key, or use a reducer that drops repeats."
            yield Finding(node.site, f"{message}, and operator.add appends it again", remedy, keys[0])
        for echo in echoes:
            if keys := [key for key in inherited if key not in echo.record.entries or echo.record.entries[key].keeps]:
                message = f"{quoted(node.name)} returns the state with what is already in {listed(keys)}"
                remedy = "Return only the keys that the node changes, and only the new items."
                yield Finding(echo.site, f"{message}, and operator.add appends it again", remedy, keys[0])


def _adds(graph: Graph, key: str) -> bool:
    return graph.kinds.get(key) == REDUCER and graph.builder.fields[key].live is operator.add


def _hands_back(graph: Graph, key: str) -> bool:
    """Whether a graph's output still has the items that its input had under a key."""
    shape = graph.shape
    if key not in shape.input.keys or key not in shape.output.keys or graph.may_leave:
        return False
    if _adds(graph, key):
        return key not in graph.writes.overwritten
    outcomes = [node.outcome for node in graph.nodes.values()]
    entries = (update.record.entries.get(key) for outcome in outcomes for update in outcome.updates)
    is_replaced = any(each.has_unread_update for each in outcomes) or any(each and not each.keeps for each in entries)
    return graph.kinds[key] == VALUE and not is_replaced
