"""`langgraph.config`: what code inside a node can ask about the run around it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphgen_runtime.engine.core.config import current_config
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_RUNTIME


def get_config() -> dict[str, Any]:
    return current_config()


def get_store() -> Any:
    return get_config()[CONF][CONFIG_KEY_RUNTIME].store


def get_stream_writer() -> Callable[[Any], None]:
    return get_config()[CONF][CONFIG_KEY_RUNTIME].stream_writer
