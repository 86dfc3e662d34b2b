"""Importing a package that only some features need."""

from collections.abc import Iterator
from contextlib import contextmanager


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
