"""Per-node policies for timeouts, caching and tracing."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, Literal, TypeVar

from graphgen_runtime.values.stored import stored_as_langgraph

KeyFuncT = TypeVar("KeyFuncT")
_FREEZE_DEPTH = 10


@stored_as_langgraph
@dataclass(kw_only=True, slots=True, frozen=True)
class TimeoutPolicy:
    run_timeout: float | timedelta | None = None
    idle_timeout: float | timedelta | None = None
    refresh_on: Literal["auto", "heartbeat"] = "auto"

    @classmethod
    def coerce(cls, value: Any) -> "TimeoutPolicy | None":
        """A policy in seconds from a policy, a number or a timedelta. None if it sets no limit."""
        policy = value if isinstance(value, TimeoutPolicy) else cls(run_timeout=value)
        if policy.refresh_on not in ("auto", "heartbeat"):
            raise ValueError("refresh_on must be 'auto' or 'heartbeat'")
        run, idle = _seconds("run_timeout", policy.run_timeout), _seconds("idle_timeout", policy.idle_timeout)
        if run is None and idle is None:
            return None
        return cls(run_timeout=run, idle_timeout=idle, refresh_on=policy.refresh_on)


def _seconds(field: str, value: float | timedelta | None) -> float | None:
    if value is None:
        return None
    seconds = value.total_seconds() if isinstance(value, timedelta) else float(value)
    if seconds <= 0:
        raise ValueError(f"{field} must be greater than 0")
    return seconds


def default_cache_key(*args: Any, **kwargs: Any) -> bytes:
    # The bytes are only hashed. Nothing unpickles them.
    import pickle

    return pickle.dumps((_in_key_order(args, _FREEZE_DEPTH), _in_key_order(kwargs, _FREEZE_DEPTH)), protocol=5)


def _in_key_order(value: Any, depth: int) -> Any:
    if depth == 0 or isinstance(value, Hashable):
        return value
    if isinstance(value, Mapping):
        return tuple(sorted((key, _in_key_order(item, depth - 1)) for key, item in value.items()))
    if isinstance(value, Sequence):
        return tuple(_in_key_order(item, depth - 1) for item in value)
    if hasattr(value, "tobytes"):
        return type(value).__name__, value.tobytes(), getattr(value, "shape", None)
    return value


@dataclass(kw_only=True, slots=True, frozen=True)
class CachePolicy(Generic[KeyFuncT]):
    key_func: Callable[..., str | bytes] = default_cache_key
    ttl: int | None = None


@dataclass(kw_only=True, slots=True, frozen=True)
class TracePolicy:
    """What tracers are shown of a node's input and output."""

    process_inputs: Callable[[Any], Any] | None = None
    process_outputs: Callable[[Any], Any] | None = None


def omit_payload(_value: Any) -> dict[str, Any]:
    return {}
