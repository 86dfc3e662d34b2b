"""The object that programs call. Each method builds a request, makes one call of the SDK, and converts the answer."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

from graphgen_runtime.engine.core.config import Config, merge_configs
from graphgen_runtime.engine.logs import WARNING, log
from graphgen_runtime.engine.names import CONF
from graphgen_runtime.engine.optional import needs_langchain
from graphgen_runtime.engine.remote.events import AsyncRemoteEvents, RemoteEvents
from graphgen_runtime.engine.remote.payloads import checkpoint_of, config_of, drawing_of, sendable_config, snapshot_of
from graphgen_runtime.engine.remote.runs import RemoteRun
from graphgen_runtime.values.control import GraphOutput

with needs_langchain("RemoteGraph"):
    from langchain_core.runnables import Runnable

if TYPE_CHECKING:
    from graphgen_runtime.values.snapshots import StateSnapshot

_HISTORY_LIMIT = 10


class RemoteGraph(Runnable[Any, Any]):
    """An assistant or graph on a server, with the methods of a compiled graph. It can be a node of a local one.

    Give it a `url`, or clients of `langgraph-sdk`. Keywords that a method does not name, such as `headers`, `params`,
    `context` and `interrupt_before`, go to the SDK.
    """

    def __init__(
        self,
        assistant_id: str,
        /,
        *,
        url: str | None = None,
        api_key: str | None = None,
        headers: dict[str, str] | None = None,
        client: Any = None,
        sync_client: Any = None,
        config: Any = None,
        name: str | None = None,
        distributed_tracing: bool = False,
    ) -> None:
        self.assistant_id, self.name = assistant_id, assistant_id if name is None else name
        self.config, self.distributed_tracing = config, distributed_tracing
        if url is not None:
            client = client or _sdk().get_client(url=url, api_key=api_key, headers=headers)
            sync_client = sync_client or _sdk().get_sync_client(url=url, api_key=api_key, headers=headers)
        self.client, self.sync_client = client, sync_client

    # Libraries and subclasses call these two by name.

    def _validate_client(self) -> Any:
        if self.client is None:
            raise ValueError("Async client is not initialized. Give the RemoteGraph a `url` or a `client`.")
        return self.client

    def _validate_sync_client(self) -> Any:
        if self.sync_client is None:
            raise ValueError("Sync client is not initialized. Give the RemoteGraph a `url` or a `sync_client`.")
        return self.sync_client

    def copy(self, update: dict[str, Any]) -> Self:
        arguments = {**vars(self), **update}
        return type(self)(arguments.pop("assistant_id"), **arguments)

    def with_config(self, config: Any = None, **entries: Any) -> Self:
        return self.copy({"config": merge_configs(self.config, config, entries)})

    # Running

    def invoke(self, input: Any, config: Any = None, *, version: str = "v1", **options: Any) -> Any:
        chunks = self.stream(input, config=config, stream_mode="values", version=version, **options)
        return _output(deque(chunks, maxlen=1), version)

    async def ainvoke(self, input: Any, config: Any = None, *, version: str = "v1", **options: Any) -> Any:
        last: deque[Any] = deque(maxlen=1)
        async for chunk in self.astream(input, config=config, stream_mode="values", version=version, **options):
            last.append(chunk)
        return _output(last, version)

    def stream(self, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        run, request = self._plan_run(input, config, **options)
        for event in self._validate_sync_client().runs.stream(**request):
            yield from run.take(event)

    async def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        run, request = self._plan_run(input, config, **options)
        async for event in self._validate_client().runs.stream(**request):
            for chunk in run.take(event):
                yield chunk

    def _plan_run(
        self,
        input: Any,
        config: Any,
        *,
        stream_mode: str | Sequence[str] | None = None,
        subgraphs: bool = False,
        version: str = "v1",
        headers: dict[str, str] | None = None,
        **for_sdk: Any,
    ) -> tuple[RemoteRun, dict[str, Any]]:
        run = RemoteRun(config, stream_mode, subgraphs, version)
        address, sent = self._address(config, headers)
        return run, dict(**address, config=sent, **run.request(input), **for_sdk)

    def _address(self, config: Any, headers: dict[str, str] | None) -> tuple[dict[str, Any], Config]:
        """The SDK's keywords that say where a run goes, and the run's config."""
        merged = merge_configs(self.config, config)
        address = {"thread_id": merged[CONF].get("thread_id"), "assistant_id": self.assistant_id}
        return {**address, "headers": _traced(headers) if self.distributed_tracing else headers}, sendable_config(
            merged
        )

    def stream_events(self, input: Any, config: Any = None, *, version: str = "v2", **options: Any) -> Any:
        if version != "v3":
            return super().stream_events(input, config, version=version, **options)  # type: ignore[call-overload]
        return self._events(RemoteEvents, self._validate_sync_client(), input, config, **options)

    async def astream_events(self, input: Any, config: Any = None, *, version: str = "v2", **options: Any) -> Any:  # type: ignore[override]
        if version != "v3":
            raise NotImplementedError(f"A RemoteGraph has no events of version={version!r}. Use 'v3', or astream().")
        return self._events(AsyncRemoteEvents, self._validate_client(), input, config, **options)

    def _events(
        self,
        kind: type,
        client: Any,
        input: Any,
        config: Any,
        *,
        headers: Any = None,
        metadata: Any = None,
        **rest: Any,
    ) -> Any:
        if given := sorted(name for name, value in rest.items() if value):
            raise NotImplementedError(f"A remote run under version='v3' does not support {given}. Use stream().")
        address, sent = self._address(config, headers)
        return kind(client, client.threads.stream(**address), input, config=sent, metadata=metadata)

    # A thread's state

    def _place(self, config: Any) -> dict[str, Any]:
        merged = merge_configs(self.config, config)
        return {"thread_id": merged[CONF]["thread_id"], "checkpoint": checkpoint_of(merged)}

    def get_state(self, config: Any, **options: Any) -> StateSnapshot:
        return snapshot_of(self._validate_sync_client().threads.get_state(**self._place(config), **options))

    async def aget_state(self, config: Any, **options: Any) -> StateSnapshot:
        return snapshot_of(await self._validate_client().threads.get_state(**self._place(config), **options))

    def _query(
        self, config: Any, *, filter: Any = None, before: Any = None, limit: int | None = None, **for_sdk: Any
    ) -> dict[str, Any]:
        query = {"metadata": filter, "before": checkpoint_of(before), "limit": limit or _HISTORY_LIMIT}
        return dict(**self._place(config), **query, **for_sdk)

    def get_state_history(self, config: Any, **options: Any) -> Iterator[StateSnapshot]:
        yield from map(snapshot_of, self._validate_sync_client().threads.get_history(**self._query(config, **options)))

    async def aget_state_history(self, config: Any, **options: Any) -> AsyncIterator[StateSnapshot]:
        for state in await self._validate_client().threads.get_history(**self._query(config, **options)):
            yield snapshot_of(state)

    def update_state(self, config: Any, values: Any, as_node: str | None = None, **options: Any) -> Config:
        update = self._validate_sync_client().threads.update_state
        return config_of(update(**self._place(config), values=values, as_node=as_node, **options)["checkpoint"])

    async def aupdate_state(self, config: Any, values: Any, as_node: str | None = None, **options: Any) -> Config:
        update = self._validate_client().threads.update_state
        return config_of((await update(**self._place(config), values=values, as_node=as_node, **options))["checkpoint"])

    def bulk_update_state(self, config: Any, updates: Any) -> NoReturn:
        raise NotImplementedError("The server takes one update at a time. Call update_state() for each.")

    async def abulk_update_state(self, config: Any, updates: Any) -> NoReturn:
        self.bulk_update_state(config, updates)

    def get_graph(self, config: Any = None, **options: Any) -> Any:
        return drawing_of(self._validate_sync_client().assistants.get_graph(assistant_id=self.assistant_id, **options))

    async def aget_graph(self, config: Any = None, **options: Any) -> Any:
        return drawing_of(await self._validate_client().assistants.get_graph(assistant_id=self.assistant_id, **options))


def _sdk() -> Any:
    try:
        import langgraph_sdk
    except ModuleNotFoundError as error:
        if error.name != "langgraph_sdk":
            raise
        message = "RemoteGraph needs langgraph-sdk. Install it with: pip install langgraph-sdk"
        raise ModuleNotFoundError(message, name=error.name) from None
    return langgraph_sdk


def _output(last: Sequence[Any], version: str) -> Any:
    if not last:
        return log("langgraph.pregel.remote", WARNING, "The remote graph sent no values, so its result is None")
    return GraphOutput(last[0]["data"], last[0]["interrupts"]) if version == "v2" else last[0]


def _traced(headers: dict[str, str] | None) -> dict[str, str] | None:
    """With the headers that put the server's run under the caller's, in LangSmith."""
    from langsmith import get_current_run_tree

    if (tree := get_current_run_tree()) is None:
        return headers
    given, added = headers or {}, tree.to_headers()
    baggage = ",".join(each["baggage"] for each in (given, added) if "baggage" in each)
    return {**given, **added, "baggage": baggage}
