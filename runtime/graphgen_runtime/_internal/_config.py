"""`langgraph._internal._config`."""

from collections.abc import Mapping
from typing import Any

from graphgen_runtime.engine.core.config import (
    DEFAULT_RECURSION_LIMIT,
    ensure_config,
    merge_configs,
    patch_configurable,
)

__all__ = ["DEFAULT_RECURSION_LIMIT", "ensure_config", "merge_configs", "patch_config", "patch_configurable"]


def patch_config(
    config: Mapping[str, Any] | None,
    *,
    callbacks: Any = None,
    recursion_limit: int | None = None,
    max_concurrency: int | None = None,
    run_name: str | None = None,
    configurable: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    patched = dict(config or {}) if configurable is None else patch_configurable(config, configurable)
    if callbacks is not None:  # they belong to another run
        patched = {key: value for key, value in patched.items() if key not in ("run_name", "run_id")}
    given = dict(
        callbacks=callbacks, recursion_limit=recursion_limit, max_concurrency=max_concurrency, run_name=run_name
    )
    return patched | {key: value for key, value in given.items() if value is not None}
