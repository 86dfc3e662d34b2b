"""`langgraph.func`: workflows that are written as functions."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator, Sequence
from concurrent.futures import Future
from functools import partial, update_wrapper
from types import GenericAlias
from typing import Any, Generic, ParamSpec, TypeVar, overload

from graphgen_runtime.engine.api.graph import Pregel
from graphgen_runtime.engine.core.attempts import sync_timeout_error
from graphgen_runtime.engine.core.specs import NodeSpec
from graphgen_runtime.engine.deprecation import renamed_keywords
from graphgen_runtime.engine.functional.calls import Callee
from graphgen_runtime.engine.functional.scheduling import start_call
from graphgen_runtime.engine.functional.workflow import Workflow, final

__all__ = ("entrypoint", "task")

P = ParamSpec("P")
T = TypeVar("T")


class SyncAsyncFuture(Future[T]):
    """For type checkers: what a call of a task returns can be awaited, or asked for its `result()`."""

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        return asyncio.wrap_future(self).__await__()


class _TaskFunction(Generic[P, T]):
    def __init__(self, function: Callable[..., Any], name: str | None, options: dict[str, Any]) -> None:
        if name is not None:
            if hasattr(function, "__func__"):  # a method's name cannot be set
                function = partial(function.__func__, function.__self__)  # type: ignore[attr-defined]
            function.__name__ = name
        update_wrapper(self, function)
        named = function if hasattr(function, "__name__") else getattr(function, "func", type(function))
        self.func, self._callee = function, Callee(function, named.__name__, options)
        if self.timeout is not None and not self._callee.awaits:
            raise sync_timeout_error(self._callee.name, "task")

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> SyncAsyncFuture[T]:
        return start_call(self._callee, (arguments, keywords))

    def __getattr__(self, name: str) -> Any:
        if name not in NodeSpec.OPTIONS:
            raise AttributeError(f"A task has no attribute {name!r}", name=name, obj=self)
        options = self._callee.options
        return options.retry_policies() if name == "retry_policy" else getattr(options, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in NodeSpec.OPTIONS:
            self._callee.options.set_option(name, value)
            self._callee.set_timeout(self._callee.options.timeout)
            return
        if name == "func" and "_callee" in vars(self):
            options = {option: getattr(self, option) for option in NodeSpec.OPTIONS}
            self._callee = Callee(value, getattr(value, "__name__", self._callee.name), options)
        super().__setattr__(name, value)

    def clear_cache(self, cache: Any) -> None:
        if self.cache_policy is not None:
            cache.clear((self._callee.cache_namespace,))

    async def aclear_cache(self, cache: Any) -> None:
        if self.cache_policy is not None:
            await cache.aclear((self._callee.cache_namespace,))


@overload
def task(function: Callable[P, Awaitable[T]], /) -> _TaskFunction[P, T]: ...
@overload
def task(function: Callable[P, T], /) -> _TaskFunction[P, T]: ...
@overload
def task(
    *, name: str | None = None, retry_policy: Any = None, cache_policy: Any = None, timeout: Any = None
) -> Callable[[Callable[P, Awaitable[T]] | Callable[P, T]], _TaskFunction[P, T]]: ...
def task(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    retry_policy: Any = None,
    cache_policy: Any = None,
    timeout: Any = None,
    **old_keywords: Any,
) -> Any:
    """Make a function's calls run beside the entrypoint or node that makes them. Each call returns a future.

    With a checkpointer, a call that has finished does not run again when its thread resumes.
    """
    old = renamed_keywords("task", old_keywords, {"retry": "retry_policy"}, stacklevel=3)
    options = {
        "retry_policy": retry_policy or old.get("retry_policy"),
        "cache_policy": cache_policy,
        "timeout": timeout,
    }
    if function is None:
        return lambda function: _TaskFunction(function, name, options)
    return _TaskFunction(function, name, options)


class entrypoint:
    """Make a function a graph, with `invoke`, `stream`, `get_state` and the rest. Its first parameter is the input.

    It may also ask for `previous`, which is what it returned last on this thread, `config`, `runtime`, `store` and
    `writer`. Its policies also apply to the tasks that have none.
    """

    final = final
    __class_getitem__: Any = classmethod(GenericAlias)

    def __init__(
        self,
        checkpointer: Any = None,
        store: Any = None,
        cache: Any = None,
        context_schema: Any = None,
        cache_policy: Any = None,
        retry_policy: Any | Sequence[Any] = None,
        timeout: Any = None,
        **old_keywords: Any,
    ) -> None:
        new_names = {"retry": "retry_policy", "config_schema": "context_schema"}
        old = renamed_keywords("entrypoint", old_keywords, new_names, stacklevel=3)
        self.checkpointer, self.store, self.cache = checkpointer, store, cache
        self.context_schema = context_schema or old.get("context_schema")
        self.cache_policy, self.timeout = cache_policy, timeout
        self.retry_policy = retry_policy or old.get("retry_policy")

    def __call__(self, function: Callable[..., Any]) -> Pregel[Any, Any, Any, Any]:
        settings = vars(self).copy()
        return Workflow(function, settings.pop("timeout"), settings)
