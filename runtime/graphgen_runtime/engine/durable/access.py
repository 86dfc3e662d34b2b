"""One way to call a saver, whether the run is sync or async."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from graphgen_runtime.engine.core.config import Config, patch_configurable
from graphgen_runtime.engine.names import CONF
from graphgen_runtime.engine.storage.allowlist import allowlist_for, strict_msgpack
from graphgen_runtime.engine.storage.records import Writes
from graphgen_runtime.engine.storage.stock import is_stock


class Access:
    def __init__(self, saver: Any, is_async: bool) -> None:
        self.saver = saver
        self.is_async = is_async

    def method(self, name: str) -> Any:
        return getattr(self.saver, f"a{name}" if self.is_async else name)

    async def call(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        result = self.method(name)(*arguments, **keywords)
        return await result if self.is_async else result

    async def history(self, config: Config, **query: Any) -> list[Any]:
        found = self.method("list")(config, **query)
        return [saved async for saved in found] if self.is_async else list(found)

    async def put_writes(self, config: Config, writes: Writes, task_id: str, path: str = "") -> None:
        result = self.to_put_writes(config, writes, task_id, path)()
        if self.is_async:
            await result

    def to_put_writes(self, config: Config, writes: Writes, task_id: str, path: str) -> Callable[[], Any]:
        name = "aput_writes" if self.is_async else "put_writes"
        method = getattr(self.saver, name)
        takes_path = is_stock(self.saver, name) or _takes_path(getattr(method, "__func__", method))
        return partial(method, config, writes, task_id, *[path] * takes_path)

    async def is_superseded(self, config: Config, saved: Any) -> bool:
        """Whether `config` names a checkpoint that is no longer its thread's latest."""
        if saved is None or not config[CONF].get("checkpoint_id"):
            return False
        latest = await self.call("get_tuple", patch_configurable(config, {"checkpoint_id": None}))
        return latest is not None and latest.checkpoint["id"] != saved.checkpoint["id"]


@lru_cache(maxsize=64)
def _takes_path(put_writes: Any) -> bool:
    """Savers that were written for early LangGraph releases have no such parameter."""
    from inspect import signature

    return "task_path" in signature(put_writes).parameters


def allowing_schemas(saver: Any, graph: Any) -> Any:
    """Under strict msgpack, the saver or cache with leave to load the types that the graph's schemas name."""
    program = graph.program
    if program.allowlist is None:
        program.allowlist = strict_msgpack() and allowlist_for([*program.schemas, graph.context_schema])
    if program.allowlist is False or not hasattr(saver, "with_allowlist"):
        return saver
    return saver.with_allowlist(program.allowlist)


def with_checkpoint_map(config: Config | None, metadata: Any) -> Any:
    """A subgraph's config also names the checkpoint that each graph above it was at."""
    if config is None or not (metadata and metadata.get("parents")):
        return config
    own = {config[CONF]["checkpoint_ns"]: config[CONF]["checkpoint_id"]}
    return patch_configurable(config, {"checkpoint_map": {**metadata["parents"], **own}})
