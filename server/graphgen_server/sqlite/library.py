"""LangGraph's SQLite stores, imported without NumPy."""

import sys

# sqlite-vec imports NumPy where it is installed, at a cost of 13 MB, for one function that no store calls.
_IS_LEAN = "numpy" not in sys.modules and "sqlite_vec" not in sys.modules
if _IS_LEAN:
    sys.modules["numpy.typing"] = None  # type: ignore[assignment]
try:
    from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore
finally:
    if _IS_LEAN:  # a project that imports either later gets all of it
        del sys.modules["numpy.typing"]
        sys.modules.pop("sqlite_vec", None)

__all__ = ["AsyncSqliteStore", "SqliteStore"]
