"""All that needs langchain-core. A program that does not use it never imports this package."""

from collections.abc import Iterator
from contextlib import contextmanager

MESSAGE_EVENTS = "__pregel_stream_messages_v2"  # in `configurable`: stream protocol events, not tokens


@contextmanager
def needs_langchain(feature: str) -> Iterator[None]:
    """Around imports: if langchain-core or pydantic is missing, say which feature wanted it."""
    try:
        yield
    except ModuleNotFoundError as error:
        missing = (error.name or "").partition(".")[0]
        if missing not in ("langchain_core", "pydantic"):
            raise
        package = missing.replace("_", "-")
        message = f"{feature} needs {package}. Install it with: pip install {package}"
        raise ModuleNotFoundError(message, name=missing) from None
