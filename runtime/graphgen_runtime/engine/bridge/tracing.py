"""Deciding, once a run, whether callback handlers watch it. This module loads without langchain-core."""

from __future__ import annotations

import sys
import warnings
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from graphgen_runtime.engine.core.config import LANGCHAIN_CONFIG
from graphgen_runtime.engine.core.program import CompiledGraph
from graphgen_runtime.engine.optional import needs_langchain

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run


@cache
def adopt() -> None:
    """Make graphs pass for Runnables, and a `Command` for what a tool may return. Neither can inherit that up front."""
    from langchain_core.runnables import Runnable

    from graphgen_runtime.values.control import mark_as_tool_output

    Runnable.register(CompiledGraph)
    mark_as_tool_output()


def attach(run: Run, name: str, is_switched_on: bool) -> None:
    """Give the run's tasks their callbacks, and the run a tracer if any handler listens."""
    # What is installed is imported now, since a node may import its model late.
    if LANGCHAIN_CONFIG in sys.modules or _load_langchain(run, is_switched_on):
        import graphgen_runtime.engine.bridge.tracer as tracer

        adopt()
        tracer.watch(run, name)


def _load_langchain(run: Run, is_switched_on: bool) -> bool:
    if _is_only_idle_langsmith(run):
        return False
    if run.config()["callbacks"] or _has_langchain():
        with needs_langchain("config['callbacks']"):
            import langchain_core.runnables.config  # noqa: F401
        return True
    if is_switched_on:
        warnings.warn(
            "LangSmith tracing is on, but nothing is traced without langchain-core. Install it.", stacklevel=7
        )
    return False  # no model and no message can exist, so there is nothing to stream


def _is_only_idle_langsmith(run: Run) -> bool:
    """A program that marks functions `@traceable` need not load langchain-core while tracing is off."""
    if "langsmith.run_trees" not in sys.modules or "langchain_core" in sys.modules:
        return False
    streams_tokens = run.hooks.outbox and not run.hooks.outbox.modes.isdisjoint(("messages", "tools"))
    return not (streams_tokens or run.config()["callbacks"] or sys.modules["langsmith"].utils.tracing_is_enabled())


@cache
def _has_langchain() -> bool:
    return bool(sys.modules.get("langchain_core", True) and find_spec("langchain_core"))
