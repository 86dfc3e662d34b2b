"""Conditions on rows. An auth handler's filter becomes SQL here, and nowhere else."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import orjson

from graphgen_server.encoding import searchable
from graphgen_server.errors import Refusal
from graphgen_server.storage.database import Condition, Dialect, Queries, Row

Filter = dict[str, Any] | None  # as a handler returns it


class Page(NamedTuple):
    limit: int
    offset: int
    sort_by: str  # a column's name, which validation has checked
    sort_order: str


class Where:
    def __init__(self, queries: Queries) -> None:
        self.queries = queries
        self.parts: list[str] = []
        self.parameters: list[Any] = []

    def __str__(self) -> str:
        return " AND ".join(self.parts) or "1 = 1"

    def add(self, sql: str, parameters: Sequence[Any] = ()) -> Self:
        self.parts.append(f"({sql})")
        self.parameters += parameters
        return self

    def equal(self, **columns: Any) -> Self:
        """None asks for nothing."""
        for column, value in columns.items():
            if value is not None:
                self.add(f"{column} = ?", [value])
        return self

    def among(self, column: str, values: Sequence[Any] | None) -> Self:
        return self.add(f"{column} IN ({', '.join('?' * len(values))})", values) if values else self

    def contains(self, column: str, wanted: dict[str, Any] | None) -> Self:
        return self.add(*self.queries.dialect.contains(column, _as_stored(wanted))) if wanted else self

    def allowed(self, filter: Filter, column: str = "metadata") -> Self:
        return self.add(*_condition(self.queries.dialect, column, _as_stored(filter))) if filter else self

    async def first(self, table: str, columns: str = "*", lock: bool = False) -> Row | None:
        ending = self.queries.dialect.for_update if lock else ""
        return await self.queries.one(f"SELECT {columns} FROM {table} WHERE {self}{ending}", self.parameters)

    async def count(self, table: str) -> int:
        (row,) = await self.queries.all(f"SELECT count(*) AS n FROM {table} WHERE {self}", self.parameters)
        return row["n"]

    async def page(self, table: str, page: Page, columns: str = "*") -> list[Row]:
        """One row more than the limit, if there is a next page."""
        order = f"{page.sort_by} {page.sort_order}"
        if page.sort_by != "created_at":
            order += f" NULLS LAST, created_at {page.sort_order}"
        return await self.queries.all(
            f"SELECT {columns} FROM {table} WHERE {self} ORDER BY {order} LIMIT ? OFFSET ?",
            [*self.parameters, page.limit + 1, page.offset],
        )


def _as_stored(value: Any) -> Any:
    return orjson.loads(searchable(value))


def _condition(dialect: Dialect, column: str, filter: dict[str, Any]) -> Condition:
    parts: list[Condition] = []
    for key, wanted in filter.items():
        if key in ("$and", "$or") and wanted and isinstance(wanted, list) and all(type(x) is dict for x in wanted):
            parts.append(_joined(key[1:].upper(), [_condition(dialect, column, each) for each in wanted]))
        elif key.startswith("$"):
            raise _unknown(key)
        elif isinstance(wanted, dict) and any(name.startswith("$") for name in wanted):
            for operator, operand in wanted.items():
                if operator == "$eq":
                    parts.append(dialect.has_entry(column, key, operand))
                elif operator == "$contains":
                    parts.append(dialect.contains(column, {key: operand if isinstance(operand, list) else [operand]}))
                else:
                    raise _unknown(operator)
        else:
            parts.append(dialect.has_entry(column, key, wanted))
    return _joined("AND", parts)


def _joined(word: str, parts: list[Condition]) -> Condition:
    return f" {word} ".join(f"({sql})" for sql, _ in parts) or "1 = 1", [x for _, given in parts for x in given]


def _unknown(operator: str) -> Refusal:
    return Refusal(403, f"The project's auth handler misuses {operator!r} in a filter. Use a value, $eq or $contains.")


async def insert(queries: Queries, table: str, row: Row) -> bool:
    """False if a row has that key already."""
    sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) ON CONFLICT DO NOTHING"
    return await queries.execute(sql, list(row.values())) == 1


async def update(queries: Queries, table: str, key: str, value: str, changes: Row) -> None:
    assignments = ", ".join(f"{column} = ?" for column in changes)
    await queries.execute(f"UPDATE {table} SET {assignments} WHERE {key} = ?", [*changes.values(), value])
