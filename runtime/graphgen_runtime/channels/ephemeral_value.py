from collections.abc import Sequence
from typing import Any

from graphgen_runtime.channels.any_value import AnyValue
from graphgen_runtime.errors import InvalidUpdateError


class EphemeralValue(AnyValue):
    """Holds a write for one step. With `guard`, two writes in a step are an error."""

    settings = ("guard",)

    def __init__(self, typ: Any, guard: bool = True) -> None:
        super().__init__(typ)
        self.guard = guard

    def update(self, values: Sequence[Any]) -> bool:
        check_guard(self, values)
        return super().update(values)


def check_guard(channel: Any, values: Sequence[Any]) -> None:
    if channel.guard and len(values) > 1:
        raise InvalidUpdateError(
            f"At key '{channel.key}': {type(channel).__name__}(guard=True) can receive only one value per step. "
            "Pass guard=False to keep the last."
        )
