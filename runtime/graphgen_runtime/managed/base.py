"""State keys whose value the engine computes for each task."""

from typing import Any, Generic, TypeVar

V = TypeVar("V")


class ManagedValue(Generic[V]):
    is_managed_value = True

    @staticmethod
    def get(scratchpad: Any) -> V:
        """The value for a task. `scratchpad` has the task's `step` and the run's last allowed step, `stop`."""
        raise NotImplementedError


ManagedValueSpec = type[ManagedValue[Any]]
ManagedValueMapping = dict[str, ManagedValueSpec]


def is_managed_value(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, ManagedValue)
