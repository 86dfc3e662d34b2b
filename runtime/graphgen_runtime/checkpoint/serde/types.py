"""Names that the stored format gives a meaning."""

from typing import Any, NamedTuple

ERROR = "__error__"
SCHEDULED = "__scheduled__"
INTERRUPT = "__interrupt__"
RESUME = "__resume__"
TASKS = "__pregel_tasks"


class _DeltaSnapshot(NamedTuple):
    """A `DeltaChannel`'s whole value. Reading the channel replays only the writes that came after it."""

    value: Any
