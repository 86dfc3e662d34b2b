"""The metadata of `langgraph` while the runtime answers to that name. Instrumentors read it before they attach."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import graphgen_runtime
from graphgen_runtime.version import __version__

_METADATA = f"Metadata-Version: 2.1\nName: langgraph\nVersion: {__version__}\nSummary: Served by graphgen\n"


class _StandIn(metadata.Distribution):
    """It lists no file and no requirement."""

    def read_text(self, filename: str) -> str | None:
        return {"METADATA": _METADATA, "top_level.txt": "langgraph\n"}.get(filename)

    def locate_file(self, path: Any) -> Any:
        return Path(graphgen_runtime.__path__[0]).parent / path


def stand_in_distributions(context: Any) -> Iterator[metadata.Distribution]:
    """An installed LangGraph keeps its own metadata, and a search of other folders finds only what is in them."""
    if (context.name or "langgraph").lower() == "langgraph" and context.path == sys.path:
        installed = metadata.MetadataPathFinder.find_distributions(
            metadata.DistributionFinder.Context(name="langgraph")
        )
        if next(iter(installed), None) is None:
            yield _StandIn()
