"""What the server needs of a database.

SQL is written once, with `?` for parameters. Ids and times are text, flags are integers, and JSON goes in and comes out
as text. Whoever changes a thread or its runs locks the thread's row first, so transactions cannot deadlock.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

Row = dict[str, Any]
Condition = tuple[str, Sequence[Any]]  # SQL and its parameters


class Dialect(ABC):
    json_type: str  # of a column that `contains` and `has_entry` can search
    blob_type: str
    for_update: str  # ends a SELECT, to lock its rows until the transaction ends
    for_share: str  # likewise, against changes only

    @abstractmethod
    def contains(self, column: str, wanted: dict[str, Any]) -> Condition:
        """The JSON in `column` contains `wanted`, as Postgres's `@>` means it."""

    @abstractmethod
    def has_entry(self, column: str, key: str, value: Any) -> Condition:
        """The JSON object in `column` has exactly `value` under `key`."""


class Queries(ABC):
    """Each method raises `Unavailable` for a failure that may pass."""

    dialect: Dialect

    @abstractmethod
    async def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    @abstractmethod
    async def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Returns the number of rows that changed."""

    async def one(self, sql: str, parameters: Sequence[Any] = ()) -> Row | None:
        rows = await self.all(sql, parameters)
        return rows[0] if rows else None


class Transaction(Queries):
    @abstractmethod
    def after_commit(self, callback: Callable[[], object]) -> None:
        """Call this once the transaction has committed, and never if it does not."""


class Database(Queries):
    """Outside a transaction, each statement commits by itself."""

    @abstractmethod
    def transaction(self) -> AbstractAsyncContextManager[Transaction]:
        """Commits when the block ends, or rolls back if it raises. The block awaits nothing but its own queries."""

    @abstractmethod
    async def lock_schema(self, tx: Transaction) -> None:
        """Keep other processes from migrating until `tx` ends."""
