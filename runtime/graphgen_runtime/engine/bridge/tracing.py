"""Deciding, once a run, whether callback handlers watch it. This module loads without langchain-core."""

from __future__ import annotations

import sys
import warnings
from importlib.util import find_spec
from typing import TYPE_CHECKING

from graphgen_runtime.engine.core.context import LANGCHAIN_CONFIG
from graphgen_runtime.engine.lazy import layer
from graphgen_runtime.engine.optional import needs_langchain

if TYPE_CHECKING:
    from graphgen_runtime.engine.bridge.tracer import Tracer
    from graphgen_runtime.engine.core.run import Run


def attach(run: Run) -> Tracer | None:
    """Give the run's tasks their callbacks, and return a tracer if any handler listens."""
    # What is installed is imported now, since a node may import its model late.
    if LANGCHAIN_CONFIG not in sys.modules and not _load_langchain(run):
        return None
    return layer("engine.bridge.tracer").watch(run)


def _load_langchain(run: Run) -> bool:
    if run.config()["callbacks"] or sys.modules.get("langchain_core", True) and find_spec("langchain_core"):
        with needs_langchain("config['callbacks']"):
            layer("engine.bridge.tracer")
        return True
    if run.program.tracing_switched_on:
        warnings.warn(
            "LangSmith tracing is on, but nothing is traced without langchain-core. Install it.", stacklevel=6
        )
    return False  # no model and no message can exist, so there is nothing to stream
