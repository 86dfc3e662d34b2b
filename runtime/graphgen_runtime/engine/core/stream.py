"""Streams. An `Emitter` makes the chunks of one run, and an `Outbox` holds those that one `stream` call will yield."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.hooks import is_hidden
from graphgen_runtime.engine.core.task import Task, as_result, sends_first, state_writes
from graphgen_runtime.engine.names import INTERRUPT, NS_SEP, START
from graphgen_runtime.errors import GraphBubbleUp, GraphInterrupt
from graphgen_runtime.values.fields import is_model_class

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import Program
    from graphgen_runtime.engine.core.run import Run

Item = tuple[tuple[str, ...], str, Any]  # namespace, mode, payload
Outlets = dict[str, tuple[Callable[[Item], None], ...]]

_MODES = frozenset({"values", "updates", "custom", "tasks", "debug", "checkpoints", "messages", "tools"})
_PLACE_KEYS = ("thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map")
_OWN_KEYS = ("langgraph_step", "langgraph_node", "langgraph_triggers", "langgraph_path", "langgraph_checkpoint_ns")


class Emitter:
    def __init__(self, run: Run, outlets: Outlets) -> None:
        settings = run.settings
        self.outlets = outlets
        self.namespace = tuple(run.namespace().split(NS_SEP)) if settings.parent else ()
        self.is_hidden = is_hidden(run)
        self.output_keys = settings.output_keys
        # An update that holds no other keys is its own chunk.
        self.plain_keys = frozenset() if isinstance(settings.output_keys, str) else settings.output_set
        self.updates = () if self.is_hidden else outlets.get("updates", ())
        self.shows_values = "values" in outlets
        self.shows_tasks = "tasks" in outlets or "debug" in outlets
        self.shows_checkpoints = "checkpoints" in outlets or "debug" in outlets

    def emit(self, mode: str, payload: Any) -> None:
        for put in self.outlets.get(mode, ()):
            put((self.namespace, mode, payload))

    def emit_with_debug(self, mode: str, kind: str, step: int, payload: dict[str, Any]) -> None:
        self.emit(mode, payload)
        if "debug" in self.outlets:
            from graphgen_runtime.engine.names import timestamp

            self.emit("debug", {"step": step, "timestamp": timestamp(), "type": kind, "payload": payload})

    def _shows(self, task: Task) -> bool:
        return task.node.key != START and not self.is_hidden

    def show_starts(self, run: Run, has_restored: bool) -> None:
        """A step has passed its gates. The updates of tasks that an earlier run finished are shown again."""
        if not (self.shows_tasks or has_restored):
            return
        tasks = sends_first(run.tasks)
        handlers = [task.handler for task in run.tasks if task.handler]
        for task in (*tasks, *handlers) if self.shows_tasks else ():
            self.show_start(task)
        for task in tasks:
            for each in (task, task.handler):
                if each and each.done and (not each.error or each.has_writes()):
                    self.show_update(each, is_cached=True)

    def show_start(self, task: Task) -> None:
        if self._shows(task):
            self.emit_with_debug("tasks", "task", task.step, _start_payload(task))

    def show_result(self, task: Task, result: dict[str, Any]) -> None:
        if self._shows(task):
            self.emit_with_debug("tasks", "task_result", task.step, _result_payload(task, result))

    def show_update(self, task: Task, is_cached: bool = False) -> None:
        name, update = task.node.name, task.update
        if name is START:
            return
        if task.is_simple and self.plain_keys.issuperset(update):
            chunk = {name: update.copy() or None}
        else:
            chunk = {name: _update_payload(task, self.output_keys)}
        if is_cached:
            chunk["__metadata__"] = {"cached": True}
        for put in self.updates:
            put((self.namespace, "updates", chunk))

    def show_end(self, task: Task) -> None:
        error = task.error
        if isinstance(error, GraphInterrupt) and error.args[0]:
            self._show_pause(task, tuple(error.args[0]))
        elif isinstance(error, GraphBubbleUp):
            return
        # If a router failed, the node's own writes stand. LangGraph also counts an answer that was taken as a write.
        elif error is None or task.has_writes() or (task.asked and task.answers):
            self.show_update(task)
        if self.shows_tasks:
            self.show_result(task, as_result(state_writes(task, task.run.program.stream_set)))

    def _show_pause(self, task: Task, interrupts: tuple[Any, ...]) -> None:
        if self._shows(task):
            self.emit("updates", {INTERRUPT: interrupts})
            values = task.run.values(self.output_keys)
            self.emit("values", {**(values if isinstance(values, dict) else {}), INTERRUPT: interrupts})

    def show_breakpoint(self) -> None:
        self.emit("updates", {INTERRUPT: ()})


def _update_payload(task: Task, keys: str | Sequence[str]) -> Any:
    """One dict of the task's writes, or a list if it wrote a key twice, or None if it wrote none."""
    writes = state_writes(task, task.run.settings.output_set)
    if isinstance(keys, str):
        parts = [value for _, value in writes]
    elif len(dict(writes)) < len(writes):
        parts = [{key: value} for key, value in writes]
    else:
        parts = [dict(writes)] if writes else []
    return parts if len(parts) > 1 else parts[0] if parts else None


def _start_payload(task: Task) -> dict[str, Any]:
    config = task.run.config()
    payload = {"id": task.id(), "name": task.node.name, "input": task.input, "triggers": task.triggers()}
    metadata = {**config["metadata"], **(task.node.options.metadata or {})}
    metadata = {key: value for key, value in metadata.items() if key not in _PLACE_KEYS + _OWN_KEYS}
    if tags := [tag for tag in config["tags"] if not tag.startswith("seq:step")]:
        metadata["tags"] = tags
    return {**payload, "metadata": metadata} if metadata else payload


def _result_payload(task: Task, result: dict[str, Any]) -> dict[str, Any]:
    is_paused = isinstance(task.error, GraphInterrupt)
    return {
        "id": task.id(),
        "name": task.node.name,
        "error": None if is_paused else task.error,
        "result": {} if is_paused else result,
        "interrupts": list(map(interrupt_as_dict, task.error.args[0])) if task.error and is_paused else [],
    }


def interrupt_as_dict(pause: Any) -> dict[str, Any]:
    from dataclasses import asdict

    return asdict(pause)


class Outbox:
    wake: Callable[[], Any] | None = None  # set while the consumer waits on running tasks

    def __init__(
        self, program: Program, wanted: str | Sequence[str], printed: str | Sequence[str], subgraphs: bool, version: str
    ) -> None:
        self.items: deque[Item] = deque()
        self.wanted = {wanted} if isinstance(wanted, str) else set(wanted)
        self.printed = {printed} if isinstance(printed, str) else set(printed)
        self.modes = self.wanted | self.printed
        self.labelled, self.subgraphs, self.version = isinstance(wanted, list), subgraphs, version
        self.is_bare = not (self.labelled or subgraphs or self.printed or version == "v2")
        self.program = program
        # Chunks of these kinds come while a lone task is still running, so the caller must stay free to yield them.
        self.is_live = subgraphs or program.is_eager or not self.modes.isdisjoint(("custom", "messages", "tools"))
        if not _MODES.issuperset(self.modes):
            import warnings

            unknown, known = sorted(self.modes - _MODES), ", ".join(sorted(_MODES))
            warnings.warn(
                f"The stream modes {unknown} do not exist and give nothing. Choose from: {known}.", stacklevel=6
            )

    def outlets(self, inherited: Outlets) -> Outlets:
        """Where a run that streams into this puts its chunks: here, and into the streams above it."""
        put = self.put if self.is_live else self.items.append
        return inherited | {mode: (put, *inherited.get(mode, ())) for mode in self.modes}

    def put(self, item: Item) -> None:
        """Safe to call from any thread."""
        self.items.append(item)
        if wake := self.wake:
            wake()

    def take(self) -> Iterator[Any]:
        items = self.items
        while items:
            namespace, mode, payload = items.popleft()
            if self.is_bare:
                yield payload
                continue
            if mode in self.printed:
                where = f" \x1b[1;33m[graph={namespace}]\x1b[0m" if self.subgraphs and namespace else ""
                print(f"\x1b[1m[{mode}]\x1b[0m{where} {payload!r}")
            if mode not in self.wanted:
                continue
            if self.version == "v2":
                yield self._typed_part(namespace, mode, payload)
            elif self.subgraphs:
                yield (namespace, mode, payload) if self.labelled else (namespace, payload)
            else:
                yield (mode, payload) if self.labelled else payload

    def _typed_part(self, namespace: tuple[str, ...], mode: str, payload: Any) -> dict[str, Any]:
        part = {"type": mode, "ns": namespace, "data": payload}
        if mode == "values":
            part["interrupts"] = ()
            if isinstance(payload, dict):
                part["interrupts"] = payload.pop(INTERRUPT, ())
                if is_model_class(self.program.output_schema):
                    part["data"] = self.program.output_schema(**payload)
        elif mode in ("checkpoints", "debug") and is_model_class(self.program.state_schema):
            checkpoint = payload["payload"] if mode == "debug" else payload
            if isinstance(checkpoint.get("values"), dict) and START not in checkpoint["next"]:
                checkpoint["values"] = self.program.state_schema(**checkpoint["values"])
        return part
