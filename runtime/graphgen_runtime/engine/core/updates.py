"""The rules for several writes to one key in one step."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.names import MISSING, OVERWRITE, OverwriteBase
from graphgen_runtime.errors import InvalidUpdateError

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import Program

Update = dict[str, Any]

_NEVER_OVERWRITE = frozenset((list, int, str, float, tuple, set))


def overwrite_value(write: Any) -> Any:
    """The value of an `Overwrite` or of one of its two JSON forms. MISSING for any other write."""
    if isinstance(write, OverwriteBase):
        return write.value
    if isinstance(write, dict):
        if len(write) == 1 and OVERWRITE in write:
            return write[OVERWRITE]
        if write.get("type") == OVERWRITE:
            return write.get("value", MISSING)
    return MISSING


class Several(list[Any]):
    """The writes that one step made to one key, for its reducer to take in turn."""


def guard_reducer(reducer: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """The reducer as generated code calls it: an `Overwrite` and the first write to an unset key go around it."""

    def reduce(current: Any, write: Any) -> Any:
        if type(write) in _NEVER_OVERWRITE and current is not MISSING:
            return reducer(current, write)
        for each in write if type(write) is Several else (write,):
            if (value := overwrite_value(each)) is not MISSING:
                current = value
            else:
                current = each if current is MISSING else reducer(current, each)
        return current

    def add(current: Any, write: Any) -> Any:
        """The commonest reducer, without a call of its own."""
        return current + write if type(write) in _NEVER_OVERWRITE and current is not MISSING else reduce(current, write)

    return add if reducer is operator.add else reduce


def up_to_overwrite(writes: list[Any]) -> list[Any]:
    """An `Overwrite` beats every write of its step, so those after it are dropped."""
    found = [at for at, write in enumerate(writes) if overwrite_value(write) is not MISSING]
    if len(found) > 1:
        raise InvalidUpdateError("Can receive only one Overwrite value per super-step. Let one task write it.")
    return writes[: found[0] + 1] if found else writes


def conflict(key: str) -> InvalidUpdateError:
    return InvalidUpdateError(
        f"At key '{key}': Can receive only one value per step. Give the key a reducer, with Annotated, to take several."
        "\nError code: INVALID_CONCURRENT_GRAPH_UPDATE"
    )


def writes_by_key(updates: Iterable[Update]) -> dict[str, list[Any]]:
    found: defaultdict[str, list[Any]] = defaultdict(list)
    for update in updates:
        for key in update:
            found[key].append(update[key])
    found.default_factory = None
    return found


def reconcile(program: Program, state: dict[str, Any], updates: Iterable[Update]) -> Update:
    """Make one update of a step's, or raise if they conflict."""
    merged: Update = {}
    for key, writes in writes_by_key(updates).items():
        if len(writes) == 1:
            merged[key] = writes[0]
        elif key in program.value_keys:
            raise conflict(key)
        elif key in program.adding_keys and {type(state.get(key)), *map(type, writes)} == {list}:
            # The same list as adding them one by one gives, without the quadratic copying.
            merged[key] = [*chain.from_iterable(writes)]
        else:
            merged[key] = Several(up_to_overwrite(writes) if key in program.reducers else writes)
    return merged
