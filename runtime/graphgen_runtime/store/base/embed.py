"""Which texts of an item are embedded, and by what."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from inspect import iscoroutinefunction
from typing import Any

EmbeddingsFunc = Callable[[Sequence[str]], list[list[float]]]
AEmbeddingsFunc = Callable[[Sequence[str]], Awaitable[list[list[float]]]]


def __getattr__(name: str) -> Any:
    if name != "Embeddings":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from langchain_core.embeddings import Embeddings

    return Embeddings


class EmbeddingsLambda:
    """Gives a sync or async function the methods of a LangChain `Embeddings`."""

    def __init__(self, func: Any) -> None:
        self.func = func
        self._is_async = iscoroutinefunction(func) or iscoroutinefunction(type(func).__call__)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        if self._is_async:
            raise ValueError("The store's embedding function is async. Use aput and asearch, or give a sync function.")
        return self.func(texts)

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]:
        import asyncio

        return await (self.func(texts) if self._is_async else asyncio.to_thread(self.func, texts))

    async def aembed_query(self, text: str) -> list[float]:
        return (await self.aembed_documents([text]))[0]


def ensure_embeddings(embed: Any) -> Any:
    if isinstance(embed, str):
        try:
            from langchain.embeddings import init_embeddings
        except ImportError as error:
            raise ValueError(
                f"Naming embeddings as {embed!r} needs langchain: pip install --no-deps langchain"
            ) from error
        return init_embeddings(embed)
    if hasattr(embed, "embed_documents"):
        return embed
    if not callable(embed):
        raise ValueError('An index needs "embed": an Embeddings object, a function of texts, or "provider:model"')
    return EmbeddingsLambda(embed)


def tokenize_path(path: str) -> list[str]:
    """Split a path such as `chapters[*].{title,author.name}` into its steps."""
    return re.findall(r"\[[^\]]*\]?|\{(?:[^{}]|\{[^{}]*\})*\}?|[^.\[{]+", path)


def get_text_at_path(obj: Any, path: str | list[str]) -> list[str]:
    """The texts that a path selects. "$" selects the whole value, as JSON."""
    found = [dict(obj) if isinstance(obj, Mapping) else obj]
    if not path or path == "$":
        return [json.dumps(found[0], sort_keys=True, ensure_ascii=False)]
    for step in tokenize_path(path) if isinstance(path, str) else path:
        if step.startswith("{") and step.endswith("}"):
            fields = [tokenize_path(field.strip()) for field in step[1:-1].split(",")]
            found = [_at_keys(value, keys) for value in found for keys in fields if keys]
            break
        found = [child for value in found for child in _children(value, step)]
    return [
        json.dumps(value, sort_keys=True, ensure_ascii=False) if isinstance(value, (list, dict)) else str(value)
        for value in found
        if isinstance(value, (str, int, float, list, dict))
    ]


def _at_keys(value: Any, keys: list[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _children(value: Any, step: str) -> list[Any]:
    is_index = step.startswith("[") and step.endswith("]")
    if isinstance(value, dict) and not is_index:
        return list(value.values()) if step == "*" else [value.get(step)]
    if not isinstance(value, list):
        return []
    try:
        return value if step in ("*", "[*]") else [value[int(step[1:-1])]] if is_index else []
    except (ValueError, IndexError):
        return []
