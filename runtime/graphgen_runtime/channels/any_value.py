from collections.abc import Sequence
from typing import Any

from graphgen_runtime.channels.base import ValueChannel
from graphgen_runtime.engine.names import MISSING


class AnyValue(ValueChannel):
    """Holds the last of a step's writes, for one step."""

    def update(self, values: Sequence[Any]) -> bool:
        changed = bool(values) or self.value is not MISSING
        self.value = values[-1] if values else MISSING
        return changed
