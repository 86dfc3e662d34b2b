from collections.abc import Callable, Sequence
from typing import Any, Self

from graphgen_runtime.channels.base import ValueChannel
from graphgen_runtime.engine.core.schemas import Field, initial_factory, same_reducer
from graphgen_runtime.engine.core.shape import REDUCER
from graphgen_runtime.engine.core.updates import guard_reducer, up_to_overwrite
from graphgen_runtime.engine.names import MISSING


class BinaryOperatorAggregate(ValueChannel):
    """Folds each write in with `operator`. A key with a reducer behaves like this."""

    is_compiled_in = True
    before_change: Callable[[], None] | None = None  # raises, if this only shows a compiled graph's reducer

    def __init__(self, typ: Any, operator: Callable[[Any, Any], Any]) -> None:
        super().__init__(typ)
        self.operator = operator
        self.make_initial = initial_factory(typ) or (lambda: MISSING)
        self.value = self.make_initial()

    @property
    def operator(self) -> Callable[[Any, Any], Any]:
        return self._operator

    @operator.setter
    def operator(self, operator: Callable[[Any, Any], Any]) -> None:
        if self.before_change:
            self.before_change()
        self._operator = operator

    def update(self, values: Sequence[Any]) -> bool:
        reduce = guard_reducer(self.operator)
        for value in up_to_overwrite(list(values)):
            self.value = reduce(self.value, value)
        return bool(values)

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return super().from_checkpoint(self.make_initial() if checkpoint is MISSING else checkpoint)

    def as_field(self, key: str, annotation: Any) -> Field:
        if type(self) is BinaryOperatorAggregate:
            return Field(REDUCER, self.typ, self.operator)
        return super().as_field(key, annotation)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BinaryOperatorAggregate) and same_reducer(self.operator, other.operator)
