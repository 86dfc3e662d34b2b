"""A cache in this process."""

from collections.abc import Mapping, Sequence

from graphgen_runtime.cache.base import BaseCache, FullKey, Namespace, ValueT
from graphgen_runtime.checkpoint.serde.base import SerializerProtocol
from graphgen_runtime.engine.storage.cache_entries import Entry, from_entry, has_expired, to_entry


class InMemoryCache(BaseCache[ValueT]):
    """Needs no lock: each change is one operation on a dict."""

    def __init__(self, *, serde: SerializerProtocol | None = None) -> None:
        super().__init__(serde=serde)
        self._cache: dict[Namespace, dict[str, Entry]] = {}

    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, ValueT]:
        found = {}
        for namespace, key in keys:
            entries = self._cache.get(tuple(namespace), {})
            if (entry := entries.get(key)) and has_expired(entry):
                entries.pop(key, None)
            elif entry:
                found[tuple(namespace), key] = from_entry(self.serde, entry, namespace)
        return found

    def set(self, keys: Mapping[FullKey, tuple[ValueT, int | None]]) -> None:
        for (namespace, key), (value, ttl) in keys.items():
            self._cache.setdefault(namespace, {})[key] = to_entry(self.serde, value, ttl)

    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        for namespace in list(self._cache) if namespaces is None else namespaces:
            self._cache.pop(namespace, None)

    async def aget(self, keys: Sequence[FullKey]) -> dict[FullKey, ValueT]:
        return self.get(keys)

    async def aset(self, keys: Mapping[FullKey, tuple[ValueT, int | None]]) -> None:
        self.set(keys)

    async def aclear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        self.clear(namespaces)
