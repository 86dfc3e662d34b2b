"""All that needs langchain-core. A program that does not use it never imports this package."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_langchain(feature: str) -> Iterator[None]:
    """Around imports: if langchain-core is missing, say which feature wanted it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "langchain_core":
            raise
        message = f"{feature} needs langchain-core. Install it with: pip install langchain-core"
        raise ModuleNotFoundError(message, name="langchain_core") from None
