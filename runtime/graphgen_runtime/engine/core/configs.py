"""Merging configs, by LangGraph's rules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphgen_runtime.engine.core.context import ambient_config
from graphgen_runtime.engine.names import CONF, DEFAULT_RECURSION_LIMIT, NS_END, NS_SEP

Config = dict[str, Any]

_TOP_LEVEL = {"tags", "metadata", "callbacks", "run_name", "max_concurrency", "recursion_limit", CONF, "run_id"}
_COORDINATES = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")
_ALSO_METADATA = ("thread_id", "checkpoint_id", "checkpoint_ns", "task_id", "run_id", "assistant_id", "graph_id")


def _is_set(value: Any) -> bool:
    return bool(value) if isinstance(value, (list, tuple, dict)) else value is not None


def _merge_entry(into: Config, key: str, value: Any) -> None:
    base = into.get(key)
    if key == CONF:
        value = {**(base or {}), **value}
    elif key == "tags":
        value = [*(base or ()), *value]
    elif key == "metadata":
        versions = [part["lc_versions"] for part in (base or {}, value) if isinstance(part.get("lc_versions"), Mapping)]
        value = {**(base or {}), **value}
        if len(versions) == 2:
            value["lc_versions"] = {**versions[0], **versions[1]}
    elif key == "callbacks":
        if isinstance(value, list) and (base is None or isinstance(base, list)):
            value = [*(base or ()), *value]
        else:
            from graphgen_runtime.engine.bridge.configs import merge_callbacks

            value = merge_callbacks(base, value)
    into[key] = value


def merge_configs(*configs: Mapping[str, Any] | None) -> Config:
    """Later configs win. Empty entries and the default recursion limit count as not given."""
    merged: Config = {}
    for config in configs:
        for key, value in (config or {}).items():
            if value and not (key == "recursion_limit" and value == DEFAULT_RECURSION_LIMIT):
                _merge_entry(merged, key, value)
    merged.setdefault(CONF, {})
    return merged


def ensure_config(*configs: Mapping[str, Any] | None) -> Config:
    """A complete config of its own: the surrounding run's, then each of `configs`."""
    return complete_config(ambient_config(), *configs)


def complete_config(ambient: Mapping[str, Any] | None, *configs: Mapping[str, Any] | None) -> Config:
    result: Config = {
        "tags": [],
        "metadata": {},
        "callbacks": None,
        "recursion_limit": DEFAULT_RECURSION_LIMIT,
        CONF: {},
    }
    if ambient:
        for key, value in ambient.items():
            if _is_set(value):
                _merge_entry(result, key, value)
        # A call that names its own thread or checkpoint is no child of the surrounding task.
        if any(_is_set((config.get(CONF) or {}).get(key)) for config in configs if config for key in _COORDINATES):
            result[CONF] = {}
    for config in configs:
        others = {}
        for key, value in config.items() if config else ():
            if _is_set(value):
                if key in _TOP_LEVEL:
                    _merge_entry(result, key, value)
                else:
                    others[key] = value
        if others:
            result[CONF].update(others)
    if configurable := result[CONF]:
        for key in filter(configurable.get, _ALSO_METADATA):
            result["metadata"].setdefault(key, configurable[key])
    return result


def patch_configurable(config: Mapping[str, Any] | None, patch: Mapping[str, Any]) -> Config:
    config = config or {}
    return {**config, CONF: {**config.get(CONF, {}), **patch}}


def without_task_ids(namespace: str) -> str:
    """`a:ID|1|b:ID` as `a|b`: the path of node names to a subgraph."""
    return NS_SEP.join(part.partition(NS_END)[0] for part in namespace.split(NS_SEP) if not part.isdigit())
