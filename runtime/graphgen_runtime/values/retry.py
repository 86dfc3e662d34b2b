"""`RetryPolicy`, and which errors it retries by default."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# These point at a bug or a lasting condition, so another attempt would fail too.
_LASTING = (
    ArithmeticError,
    ImportError,
    LookupError,
    NameError,
    OSError,
    ReferenceError,
    RuntimeError,
    StopAsyncIteration,
    StopIteration,
    SyntaxError,
    TypeError,
    ValueError,
)


def default_retry_on(exc: Exception) -> bool:
    if isinstance(exc, ConnectionError):
        return True
    error: Any = exc
    if isinstance(exc, getattr(sys.modules.get("httpx"), "HTTPStatusError", ())):
        return error.response.status_code // 100 == 5
    if isinstance(exc, getattr(sys.modules.get("requests"), "HTTPError", ())):
        # A requests response is falsy from status 400 up, so LangGraph retries those too.
        return not error.response or error.response.status_code // 100 == 5
    return not isinstance(exc, _LASTING)


class RetryPolicy(NamedTuple):
    initial_interval: float = 0.5
    backoff_factor: float = 2.0
    max_interval: float = 128.0
    max_attempts: int = 3
    jitter: bool = True
    retry_on: type[Exception] | Sequence[type[Exception]] | Callable[[Exception], bool] = default_retry_on
