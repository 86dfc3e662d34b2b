"""`langgraph._internal._typing`."""

from typing import Any, TypedDict

from graphgen_runtime.engine.names import MISSING

__all__ = ["EMPTY_SEQ", "MISSING", "DeprecatedKwargs", "StateLike"]

EMPTY_SEQ: tuple[str, ...] = ()
StateLike = Any


class DeprecatedKwargs(TypedDict):
    """The annotation of a `**kwargs` that takes only old spellings."""
