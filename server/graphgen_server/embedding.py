"""What both stores need to know of `store.index`."""

from inspect import iscoroutinefunction
from typing import Any


def is_only_async(index: dict[str, Any] | None) -> bool:
    """Whether its model is an async function, which a sync call on the store has to run on an event loop."""
    embed = index and index.get("embed")
    return iscoroutinefunction(embed) or iscoroutinefunction(type(embed).__call__)
