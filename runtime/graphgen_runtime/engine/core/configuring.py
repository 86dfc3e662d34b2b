"""What a run takes from its config. A run that nobody gave one loads this only if a node asks for its own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.configs import Config, complete_config, ensure_config, without_task_ids
from graphgen_runtime.engine.core.start import inherit
from graphgen_runtime.engine.lazy import layer
from graphgen_runtime.engine.names import (
    CONF,
    CONFIG_KEY_CACHE,
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_EXECUTORS,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_TASK,
)

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run


def configure(run: Run, given: Any) -> Any:
    """Set the run up from the graph's config, the surrounding one and the call's. Returns the saver to use."""
    config = ensure_config(run.graph.config, given)
    configurable = config[CONF]
    parent = configurable.get(CONFIG_KEY_TASK)
    # A host may supply these three itself, as LangGraph's server does.
    if parent is None and run.graph.checkpointer is True and configurable.get(CONFIG_KEY_CHECKPOINTER):
        run.graph = run.graph.copy({"checkpointer": None})
    saver = inherit(run, parent)
    if CONFIG_KEY_CHECKPOINTER in configurable:
        run.saver = configurable[CONFIG_KEY_CHECKPOINTER] or None
        saver = None if run.graph.checkpointer is False else run.saver
    if CONFIG_KEY_CACHE in configurable and run.program.has_cached_nodes:
        run.cache = configurable[CONFIG_KEY_CACHE]
    if (runtime := configurable.get(CONFIG_KEY_RUNTIME)) is not None:
        run.context, run.store = runtime.context, runtime.store
        if parent is None and getattr(runtime, "control", None):
            run.controls.append(runtime.control)
    if config["recursion_limit"] < 1:
        raise ValueError("recursion_limit must be at least 1")
    run.stop = run.recursion_limit = config["recursion_limit"]
    run.max_concurrency = config.get("max_concurrency") or None
    _adopt(run, config)
    if CONFIG_KEY_EXECUTORS in configurable:
        layer("engine.executors.dispatch").attach(run, configurable[CONFIG_KEY_EXECUTORS])
    return saver


def inherit_config(run: Run) -> Config:
    config = complete_config(run.parent.config() if run.parent else None)
    _adopt(run, config)
    return config


def _adopt(run: Run, config: Config) -> None:
    """Take a complete config as the run's, and give it the namespace that the run saves under."""
    configurable = config[CONF]
    if run.parent:
        namespace = configurable.get("checkpoint_ns", "")
        if run.graph.checkpointer is True:
            namespace = without_task_ids(namespace)
        configurable["checkpoint_ns"] = f"{namespace}|{run.call_number}" if run.call_number else namespace
    elif configurable.get("checkpoint_ns"):
        # This is a subgraph's config, given to the root: `checkpoint_map` says where each level starts.
        configurable.update(checkpoint_ns="", checkpoint_id=None)
    run.known_config = config
