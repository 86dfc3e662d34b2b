"""`BaseStore`, and the types that stores use."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from graphgen_runtime.engine.lazy import lazy_exports
from graphgen_runtime.values.store_ops import (  # noqa: F401 (programs import them from here)
    GetOp,
    IndexConfig,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    MatchCondition,
    NamespaceMatchType,
    NamespacePath,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)

__getattr__ = lazy_exports(
    __name__,
    {"store.base.embed": "AEmbeddingsFunc Embeddings EmbeddingsFunc ensure_embeddings get_text_at_path tokenize_path"},
)

_Index = Literal[False] | list[str] | None


class NotProvided:
    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "NOT_GIVEN"


NOT_PROVIDED: Any = NotProvided()


class BaseStore(ABC):
    """Dicts by namespace and key. A subclass supplies `batch` and `abatch`, and every other method calls those."""

    __slots__ = ("__weakref__",)
    supports_ttl: bool = False
    ttl_config: TTLConfig | None = None

    @abstractmethod
    def batch(self, ops: Iterable[Op]) -> list[Any]:
        """One result for each operation, in order."""

    @abstractmethod
    async def abatch(self, ops: Iterable[Op]) -> list[Any]: ...

    def get(self, namespace: NamespacePath, key: str, *, refresh_ttl: bool | None = None) -> Item | None:
        return self.batch(_checked(GetOp(namespace, str(key), _refreshes(self, refresh_ttl))))[0]

    async def aget(self, namespace: NamespacePath, key: str, *, refresh_ttl: bool | None = None) -> Item | None:
        return (await self.abatch(_checked(GetOp(namespace, str(key), _refreshes(self, refresh_ttl)))))[0]

    def put(
        self,
        namespace: NamespacePath,
        key: str,
        value: Mapping[str, Any],
        index: _Index = None,
        *,
        ttl: float | None = NOT_PROVIDED,
    ) -> None:
        self.batch(_to_put(self, PutOp(namespace, str(key), value, index, ttl)))

    async def aput(
        self,
        namespace: NamespacePath,
        key: str,
        value: Mapping[str, Any],
        index: _Index = None,
        *,
        ttl: float | None = NOT_PROVIDED,
    ) -> None:
        await self.abatch(_to_put(self, PutOp(namespace, str(key), value, index, ttl)))

    def delete(self, namespace: NamespacePath, key: str) -> None:
        self.batch(_checked(PutOp(namespace, str(key), None)))

    async def adelete(self, namespace: NamespacePath, key: str) -> None:
        await self.abatch(_checked(PutOp(namespace, str(key), None)))

    def search(
        self,
        namespace_prefix: NamespacePath,
        /,
        *,
        query: str | None = None,
        filter: dict[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> list[SearchItem]:
        """The items under a namespace that match `filter`, those most like `query` first."""
        op = SearchOp(namespace_prefix, filter, limit, offset, query, _refreshes(self, refresh_ttl))
        return self.batch(_checked(op))[0]

    async def asearch(
        self,
        namespace_prefix: NamespacePath,
        /,
        *,
        query: str | None = None,
        filter: dict[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> list[SearchItem]:
        op = SearchOp(namespace_prefix, filter, limit, offset, query, _refreshes(self, refresh_ttl))
        return (await self.abatch(_checked(op)))[0]

    def list_namespaces(
        self,
        *,
        prefix: NamespacePath | None = None,
        suffix: NamespacePath | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[NamespacePath]:
        return self.batch(_checked(ListNamespacesOp(_conditions(prefix, suffix), max_depth, limit, offset)))[0]

    async def alist_namespaces(
        self,
        *,
        prefix: NamespacePath | None = None,
        suffix: NamespacePath | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[NamespacePath]:
        return (await self.abatch(_checked(ListNamespacesOp(_conditions(prefix, suffix), max_depth, limit, offset))))[0]


def _checked(op: Op) -> list[Op]:
    validate_op_namespace(op)
    return [op]


def _refreshes(store: BaseStore, asked: bool | None) -> bool:
    return (store.ttl_config or TTLConfig()).get("refresh_on_read", True) if asked is None else asked


def _conditions(prefix: NamespacePath | None, suffix: NamespacePath | None) -> tuple[MatchCondition, ...]:
    both = MatchCondition("prefix", prefix or ()), MatchCondition("suffix", suffix or ())
    return tuple(condition for condition in both if condition.path)


def _to_put(store: BaseStore, op: PutOp) -> list[Op]:
    if not op.namespace or op.namespace[0] == "langgraph":
        raise InvalidNamespaceError(f'A namespace cannot be empty or begin with "langgraph": {op.namespace!r}')
    validate_op_namespace(op)
    if op.ttl is NOT_PROVIDED:
        op = op._replace(ttl=(store.ttl_config or TTLConfig()).get("default_ttl"))
    elif op.ttl is not None and not store.supports_ttl:
        raise NotImplementedError(
            f"Items in {type(store).__name__} cannot expire. Leave out ttl=, or use another store."
        )
    return [op]
