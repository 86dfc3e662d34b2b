"""A store in this process, with optional search by embedding."""

import operator
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from graphgen_runtime.store.base import BaseStore
from graphgen_runtime.values.store_ops import (
    GetOp,
    IndexConfig,
    Item,
    ListNamespacesOp,
    MatchCondition,
    NamespacePath,
    Op,
    PutOp,
    SearchItem,
    SearchOp,
)

Vector = list[float]
Place = tuple[NamespacePath, str]

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class InMemoryStore(BaseStore):
    """In one batch, every read sees the store as it was before the batch's writes."""

    __slots__ = ("_data", "_vectors", "index_config", "embeddings")

    def __init__(self, *, index: IndexConfig | None = None) -> None:
        self._data: defaultdict[NamespacePath, dict[str, Item]] = defaultdict(dict)
        self._vectors: dict[Place, dict[str, Vector]] = {}
        self.index_config = index.copy() if index else None
        self.embeddings: Any = None
        if index:
            from graphgen_runtime.store.base.embed import ensure_embeddings

            self.embeddings = ensure_embeddings(index.get("embed"))

    def batch(self, ops: Iterable[Op]) -> list[Any]:
        ops = list(ops)
        queries = {query: self.embeddings.embed_query(query) for query in self.__queries(ops)}
        results = [self.__read(op, queries) for op in ops]
        puts, texts = self.__plan_writes(ops)
        self.__write(puts, texts, self.embeddings.embed_documents(list(texts)) if texts else [])
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Any]:
        ops = list(ops)
        queries = {query: await self.embeddings.aembed_query(query) for query in self.__queries(ops)}
        results = [self.__read(op, queries) for op in ops]
        puts, texts = self.__plan_writes(ops)
        self.__write(puts, texts, await self.embeddings.aembed_documents(list(texts)) if texts else [])
        return results

    def __queries(self, ops: list[Op]) -> set[str]:
        return {op.query for op in ops if isinstance(op, SearchOp) and op.query} if self.embeddings else set()

    def __read(self, op: Op, queries: dict[str, Vector]) -> Any:
        if isinstance(op, GetOp):
            return self._data[op.namespace].get(op.key)  # as in LangGraph, this fixes its place in searches
        if isinstance(op, SearchOp):
            return [
                SearchItem(item.namespace, item.key, item.value, item.created_at, item.updated_at, score)
                for score, item in self.__search(op, queries.get(op.query or ""))
            ]
        if isinstance(op, ListNamespacesOp):
            conditions = op.match_conditions or ()
            in_use = (namespace for namespace, items in list(self._data.items()) if items)
            found = {ns[: op.max_depth] for ns in in_use if all(_meets(ns, each) for each in conditions)}
            return sorted(found)[op.offset : op.offset + op.limit]
        if not isinstance(op, PutOp):
            raise ValueError(f"A store has no operation of type {type(op).__name__}")
        return None

    def __search(self, op: SearchOp, query: Vector | None) -> list[tuple[float | None, Item]]:
        _check_operators(list((op.filter or {}).values()))
        prefix, page = op.namespace_prefix, slice(op.offset, op.offset + op.limit)
        matches = (
            item
            for namespace, items in list(self._data.items())
            if namespace[: len(prefix)] == prefix
            for item in list(items.values())
            if all(_matches(item.value.get(key), wanted) for key, wanted in (op.filter or {}).items())
        )
        if query is None:
            enough = page.stop if min(op.offset, op.limit) >= 0 and not op.filter else None
            return [(None, item) for item in list(islice(matches, enough))[page]]
        scored: list[tuple[Any, Item]] = []
        unscored: list[tuple[Any, Item]] = []
        length = _length(query)
        for item in matches:
            if vectors := self._vectors.get((item.namespace, item.key)):
                scored.append((max(_cosine(query, length, vector) for vector in vectors.values()), item))
            else:
                unscored.append((None, item))
        return (sorted(scored, key=operator.itemgetter(0), reverse=True)[page] + unscored)[: op.limit]

    def __plan_writes(self, ops: list[Op]) -> tuple[dict[Place, PutOp], dict[str, list[tuple[Place, str]]]]:
        """The last put to each place, and the fields that hold each text to be embedded."""
        puts = {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}
        texts = defaultdict(list)
        for place, op in puts.items():
            if op.ttl is not None and not self.supports_ttl:
                raise NotImplementedError("Items in InMemoryStore cannot expire. Leave out ttl=, or use another store.")
            if self.index_config and op.value is not None and op.index is not False:
                from graphgen_runtime.store.base.embed import get_text_at_path

                for path in (self.index_config.get("fields") or ["$"]) if op.index is None else op.index:
                    found = get_text_at_path(op.value, path)
                    for position, text in enumerate(found):
                        texts[text].append((place, f"{path}.{position}" if len(found) > 1 else path))
        return puts, texts

    def __write(self, puts: dict[Place, PutOp], texts: dict[str, list[tuple[Place, str]]], vectors: Any) -> None:
        if len(vectors) != len(texts):
            raise ValueError(f"The embedding function gave {len(vectors)} vectors for {len(texts)} texts")
        for fields, vector in zip(texts.values(), vectors, strict=True):
            for place, field in fields:
                self._vectors[place] = {**self._vectors.get(place, {}), field: vector}
        for (namespace, key), op in puts.items():
            if op.value is None:
                self._data[namespace].pop(key, None)
                self._vectors.pop((namespace, key), None)
            else:
                now = datetime.now(UTC)
                item = Item(value=dict(op.value), key=key, namespace=namespace, created_at=now, updated_at=now)
                self._data[namespace][key] = item


def _length(vector: Vector) -> float:
    return sum(map(operator.mul, vector, vector)) ** 0.5


def _cosine(query: Vector, query_length: float, vector: Vector) -> float:
    if len(query) != len(vector):
        raise ValueError(f"The query's embedding has {len(query)} dimensions, and a stored one has {len(vector)}")
    scale = query_length * _length(vector)
    return float(sum(map(operator.mul, query, vector)) / scale) if scale else 0.0


def _meets(namespace: NamespacePath, condition: MatchCondition) -> bool:
    kind, path = condition
    if kind not in ("prefix", "suffix"):
        raise ValueError(f'A namespace is matched by "prefix" or "suffix", not {kind!r}')
    labels = namespace if kind == "prefix" else namespace[len(namespace) - len(path) :]
    return len(namespace) >= len(path) and all(want in ("*", label) for want, label in zip(path, labels, strict=False))


def _is_comparison(wanted: dict[Any, Any]) -> bool:
    return any(str(key).startswith("$") for key in wanted)


def _check_operators(wanted: Any) -> None:
    if isinstance(wanted, dict) and _is_comparison(wanted):
        if unknown := wanted.keys() - _EQUALITIES - _ORDERINGS.keys():
            known = ", ".join(_EQUALITIES | _ORDERINGS)
            raise ValueError(f"Unsupported operator {min(map(str, unknown))!r} in a filter. Use {known}.")
    elif isinstance(wanted, (dict, list, tuple)):
        for part in wanted.values() if isinstance(wanted, dict) else wanted:
            _check_operators(part)


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, (list, tuple)):
        return isinstance(value, (list, tuple)) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    if not isinstance(wanted, dict):
        return value == wanted
    if not _is_comparison(wanted):
        return isinstance(value, dict) and all(_matches(value.get(key), part) for key, part in wanted.items())
    return all(
        _EQUALITIES[name](value, operand) if name in _EQUALITIES else _ORDERINGS[name](float(value), float(operand))
        for name, operand in wanted.items()
    )
