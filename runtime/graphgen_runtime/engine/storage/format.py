"""The codes and limits of the stored format, and its errors and warnings."""

from functools import lru_cache

# msgpack extension codes. The payload of the first six is [module, class name, data].
EXT_ONE_ARGUMENT = 0
EXT_ARGUMENTS = 1
EXT_KEYWORDS = 2
EXT_METHOD = 3
EXT_PYDANTIC_V1 = 4
EXT_PYDANTIC_V2 = 5
EXT_NUMPY_ARRAY = 6
EXT_DELTA_SNAPSHOT = 7
EXT_TRANSCRIPT = 8

# Limits of one stored value. Lists and dicts are held to msgpack's own limit of nesting.
MAX_BYTES = 256 * 2**20
MAX_TYPED_DEPTH = 100
# Typed values up to this depth are read and written by nested calls into msgpack. More could overflow the C stack.
SHALLOW = 3


class StoredDataError(ValueError):
    """A stored record is damaged, or the loading rules refuse it."""


class UnknownFormatError(StoredDataError, NotImplementedError):
    """A record is in a format that this serializer does not read. LangGraph raises `NotImplementedError`."""


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    import logging

    logging.getLogger("langgraph.checkpoint.serde.jsonplus").warning("%s", message)


def warn_of_loss(cls: type, what_happens: str) -> None:
    warn_once(f"A saved {cls.__module__}.{cls.__qualname__} will not come back whole: {what_happens}")


def naming(record: str, error: Exception) -> Exception:
    """An error that says which record failed to load. One from SQLite or the user's own serializer keeps its class."""
    if isinstance(error, StoredDataError) or type(error) is ValueError:
        kind = type(error) if isinstance(error, StoredDataError) else StoredDataError
        named = kind(f"Cannot load {record}: {error}")
        named.__cause__ = error
        return named
    if error.args == (str(error),):
        error.args = (f"Cannot load {record}: {error}",)
    else:
        error.add_note(f"While loading {record}")
    return error
