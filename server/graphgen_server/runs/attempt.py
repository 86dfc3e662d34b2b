"""One attempt at a run: calling the graph, from the start or from where an earlier attempt left it."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from uuid import UUID

import msgspec
import orjson

from graphgen_runtime.values.runtime import RunControl
from graphgen_server import bodies
from graphgen_server.backend import Lease
from graphgen_server.bodies import Json
from graphgen_server.encoding import text
from graphgen_server.errors import Unavailable
from graphgen_server.project.auth import stored_user
from graphgen_server.project.graphs import RUNNING, fit_context
from graphgen_server.runs.chunks import Relay
from graphgen_server.runs.config import IDS, PLACE, as_command, unreserved, with_user
from graphgen_server.storage import threads
from graphgen_server.storage.database import Row
from graphgen_server.streams.writer import Writer

if TYPE_CHECKING:
    from graphgen_server.server import Server

log = logging.getLogger("graphgen.server")


def graph_columns(kwargs: Json) -> Row:
    """What a thread keeps of its last run, so that a read of its state builds the graph that wrote it."""
    keys = kwargs["config"]["configurable"]
    config = {"configurable": {key: value for key, value in unreserved(keys).items() if key not in PLACE}}
    return {"graph_id": keys["graph_id"], "config": text(config)}


class Attempt:
    def __init__(self, server: Server, lease: Lease, run: Row, kwargs: Json, earlier_graph: Row) -> None:
        self.earlier_graph = earlier_graph  # for a rollback to restore
        self.server, self.lease, self.run, self.kwargs = server, lease, run, kwargs
        self.control = RunControl()
        self.writer = Writer(server.hub, lease, bool(kwargs["resumable"]))
        self.relay = Relay(self.writer, kwargs["stream_mode"], kwargs["subgraphs"])
        self.is_over = asyncio.Event()  # the graph has returned, or is to be stopped
        self.stopped_for: str | None = None  # "cancel", "timeout", "shutdown" or "superseded"
        self.error: BaseException | None = None
        self.is_complete = False
        self.snapshot: Any = None  # of the thread, afterwards
        self.output_keys: Any = None

    def stop(self, reason: str) -> None:
        if not self.is_over.is_set() and not (reason == "cancel" and self.is_complete):
            self.stopped_for = reason
            self.is_over.set()

    async def call_graph(self, only_read: bool) -> None:
        """Never raises. `only_read` is for a run that is not to go on, but whose saved steps the thread is to show."""
        try:
            config, server = self._config(), self.server
            source, saver = (
                server.source(config["configurable"]["graph_id"]),
                server.backend.checkpoints.saver(self.lease),
            )
            purpose = "threads.read" if only_read else RUNNING
            async with source.open(purpose, config, saver, server.backend.store, self.kwargs["context"]) as graph:
                try:
                    if not only_read:
                        if source.graph is None:
                            await threads.update_held(server.database, self.lease, graph_columns(self.kwargs))
                        await self._stream(graph, config)
                        self.is_complete = True
                finally:
                    await self._read_state(graph)
        except BaseException as error:  # a node's SystemExit too
            self.error = error
        self.is_over.set()

    def _config(self) -> Json:
        config = with_user(self.kwargs["config"], stored_user(self.run["caller"]))
        ids = {name: config["configurable"][name] for name in IDS}
        given = unreserved({**config.get("metadata", {}), **orjson.loads(self.run["metadata"])})
        config["metadata"] = {**given, **ids, "run_attempt": self.run["attempt"]}
        return {"run_name": ids["graph_id"], **config, "run_id": UUID(ids["run_id"])}

    async def _stream(self, graph: Any, config: Json) -> None:
        kwargs = self.kwargs
        given = as_command(msgspec.convert(kwargs["command"], bodies.Command)) if kwargs["command"] else kwargs["input"]
        if self.run["attempt"] > 1 and await self._has_saved(graph):
            given = None
            config["configurable"] = {key: value for key, value in config["configurable"].items() if key not in PLACE}
            if await self._has_paused(graph):
                return
        elif self.run["attempt"] > 1 and kwargs["command"]:
            # The last attempt may have saved the command: its update would apply twice, or its answer to two questions.
            async with self.server.database.transaction() as tx:
                await threads.hold(tx, self.lease)
                await self.server.backend.checkpoints.delete_run(tx, self.lease.thread_id, self.run["run_id"])
        options = {name: kwargs[name] for name in ("interrupt_before", "interrupt_after", "durability")}
        context = fit_context(graph.context_schema, kwargs["context"])
        await self.relay.run(graph, given, config, context=context, control=self.control, **options)

    @property
    def _thread(self) -> Json:
        return {"configurable": {"thread_id": self.lease.thread_id}}

    async def _has_saved(self, graph: Any) -> bool:
        """Whether the newest checkpoint, of the graph or of a subgraph, is this run's."""
        newest = [saved async for saved in graph.checkpointer.alist(self._thread, limit=1)]
        return any(saved.metadata.get("run_id") == self.lease.run_id for saved in newest)

    async def _has_paused(self, graph: Any) -> bool:
        """Whether the last attempt had come to a breakpoint. Going on from there would take it for approved."""
        before = self.kwargs["interrupt_before"] or graph.interrupt_before_nodes
        after = self.kwargs["interrupt_after"] or graph.interrupt_after_nodes
        if not (before or after):
            return False
        state = await graph.aget_state(self._thread)
        if (state.metadata.get("run_id"), state.metadata.get("source")) != (self.lease.run_id, "loop"):
            return False
        parent = after and state.parent_config and await graph.aget_state(state.parent_config)
        return _any_among(state.next, before) or _any_among(parent.next if parent else (), after)

    async def _read_state(self, graph: Any) -> None:
        self.output_keys = graph.output_channels
        try:
            self.snapshot = await graph.aget_state(self._thread)
        except Unavailable:
            raise
        except Exception as error:  # a reducer may fail on a saved write here, as it has in the run
            log.warning("Cannot read the state of thread %s: %r", self.lease.thread_id, error)

    def result(self) -> Any:
        """What `wait` answers."""
        values = self.relay.values
        if values is None and self.snapshot:
            values = self.snapshot.values
            if isinstance(values, dict) and isinstance(self.output_keys, list):
                values = {key: values[key] for key in self.output_keys if key in values}
        if self.snapshot and self.snapshot.interrupts and isinstance(values, dict | None):
            return {**(values or {}), "__interrupt__": self.snapshot.interrupts}
        return {} if values is None else values


def _any_among(nodes: Sequence[str], breakpoints: Any) -> bool:
    return any(node != "__start__" and (breakpoints == "*" or node in breakpoints) for node in nodes)
