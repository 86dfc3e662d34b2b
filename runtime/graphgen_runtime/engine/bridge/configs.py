"""The `callbacks` entry of a config, which is a list of handlers or one of langchain-core's managers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.callbacks import AsyncCallbackManager, CallbackManager

from graphgen_runtime.engine.bridge.releases import metadata_arguments
from graphgen_runtime.engine.names import CONF

_SECRET_WORDS = ("key", "token", "secret", "password", "auth")


def manager_for(config: Mapping[str, Any], is_async: bool, more_tags: Sequence[str] | None = None) -> Any:
    """A new manager, for starting a run under `config`."""
    kind = AsyncCallbackManager if is_async else CallbackManager
    callbacks, metadata = config.get("callbacks"), config.get("metadata")
    tags = [*(config.get("tags") or ()), *(more_tags or ())]
    if not isinstance(callbacks, kind):
        # This also finds the handlers that the config lacks: LangSmith's, `collect_runs`, `set_debug`.
        given = metadata_arguments(kind, metadata, _shown_in_traces(config.get(CONF) or {}))
        return kind.configure(callbacks, inheritable_tags=tags, **given)
    manager = callbacks.copy()
    manager.add_tags(tags)
    manager.add_metadata(metadata or {})
    return manager


def _shown_in_traces(configurable: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in configurable.items()
        if isinstance(value, (str, int, float))
        and not key.startswith("__")
        and not any(word in key.casefold() for word in _SECRET_WORDS)
    }
