"""What a store holds, and the operations that its `batch` takes."""

import builtins
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypedDict

from graphgen_runtime.engine.former_names import keep_module_name

NamespacePath = tuple[str, ...]
NamespaceMatchType = Literal["prefix", "suffix"]


class Item:
    """A stored value and where it is."""

    __slots__ = ("value", "key", "namespace", "created_at", "updated_at")

    def __init__(
        self,
        *,
        value: builtins.dict[str, Any],
        key: str,
        namespace: NamespacePath,
        created_at: datetime | str,
        updated_at: datetime | str,
    ) -> None:
        self.value, self.key, self.namespace = value, key, tuple(namespace)
        self.created_at, self.updated_at = _as_time(created_at), _as_time(updated_at)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Item) and all(getattr(self, name) == getattr(other, name) for name in Item.__slots__)

    def __hash__(self) -> int:
        return hash((self.namespace, self.key))

    def __repr__(self) -> str:
        return "Item({})".format(", ".join(f"{name}={value!r}" for name, value in self.dict().items()))

    def dict(self) -> builtins.dict[str, Any]:
        times = {"created_at": self.created_at.isoformat(), "updated_at": self.updated_at.isoformat()}
        return {"namespace": list(self.namespace), "key": self.key, "value": self.value, **times}


def _as_time(time: datetime | str) -> datetime:
    return datetime.fromisoformat(time) if isinstance(time, str) else time


class SearchItem(Item):
    """An item that a search found, with its similarity to the query if there was one."""

    __slots__ = ("score",)

    def __init__(
        self,
        namespace: NamespacePath,
        key: str,
        value: builtins.dict[str, Any],
        created_at: datetime | str,
        updated_at: datetime | str,
        score: float | None = None,
    ) -> None:
        super().__init__(value=value, key=key, namespace=namespace, created_at=created_at, updated_at=updated_at)
        self.score = score

    def dict(self) -> builtins.dict[str, Any]:
        return {**super().dict(), "score": self.score}


class GetOp(NamedTuple):
    namespace: NamespacePath
    key: str
    refresh_ttl: bool = True


class SearchOp(NamedTuple):
    namespace_prefix: NamespacePath
    filter: dict[str, Any] | None = None
    limit: int = 10
    offset: int = 0
    query: str | None = None
    refresh_ttl: bool = True


class PutOp(NamedTuple):
    """A `value` of None deletes. `index` lists the fields to embed: None for the store's own, False for none."""

    namespace: NamespacePath
    key: str
    value: Mapping[str, Any] | None
    index: Literal[False] | list[str] | None = None  # type: ignore[assignment]
    ttl: float | None = None


class MatchCondition(NamedTuple):
    """In `path`, "*" matches any one label."""

    match_type: NamespaceMatchType
    path: NamespacePath


class ListNamespacesOp(NamedTuple):
    match_conditions: tuple[MatchCondition, ...] | None = None
    max_depth: int | None = None
    limit: int = 100
    offset: int = 0


Op = GetOp | SearchOp | PutOp | ListNamespacesOp
Result = Item | list[Item] | list[SearchItem] | list[NamespacePath] | None


class TTLConfig(TypedDict, total=False):
    refresh_on_read: bool
    omit_expired: bool
    default_ttl: float | None
    sweep_interval_minutes: int | None


class IndexConfig(TypedDict, total=False):
    """`embed` is a LangChain `Embeddings`, a function from texts to vectors, or "provider:model"."""

    dims: int
    embed: Any
    fields: list[str] | None


class InvalidNamespaceError(ValueError):
    pass


keep_module_name(
    "graphgen_runtime.store.base.ops",
    *(Item, SearchItem, GetOp, SearchOp, PutOp, MatchCondition, ListNamespacesOp, InvalidNamespaceError),
)


def validate_op_namespace(op: Op) -> None:
    """Refuse labels that a database store could not keep apart."""
    if isinstance(op, ListNamespacesOp):
        paths = [condition.path for condition in op.match_conditions or ()]
    else:
        paths = [op[0]]
    for path in paths:
        for label in path:
            if not isinstance(label, str) or not label or "." in label or "\0" in label:
                raise InvalidNamespaceError(
                    f"Invalid namespace label {label!r} in {path!r}: a label is non-empty text with no period or NUL"
                )
