"""`Call`: one call of a `@task` function. It is a task of the step that its caller is in, and is saved like one."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextvars import Context
from functools import cached_property, wraps
from typing import Any

from graphgen_runtime.engine.core.config import Config, ambient_config, build_config
from graphgen_runtime.engine.core.program import Node
from graphgen_runtime.engine.core.recovery import recover
from graphgen_runtime.engine.core.shape import ASYNC
from graphgen_runtime.engine.core.specs import NodeSpec
from graphgen_runtime.engine.core.task import Task, Write
from graphgen_runtime.engine.core.wiring import Live
from graphgen_runtime.engine.names import CACHED_WRITES, NS_SEP, PUSH, RETURN, by_call, task_id
from graphgen_runtime.errors import GraphBubbleUp

_RESULT = ":result"  # in `live`, a function that gives the result in the place of the task's own


class Callee(Node):
    """A `@task` function as the node of its calls. It belongs to no graph."""

    def __init__(self, function: Callable[..., Any], name: str, options: dict[str, Any]) -> None:
        self.options = NodeSpec(name, _as_function(function), None, None)
        for option, value in options.items():
            self.options.set_option(option, value)
        self.name = self.key = self.label = name
        self.awaits = self.options.action.kind == ASYNC
        self.function = _awaiting if self.awaits else _plain
        self.live_name, self.runs_user_code, self.routers, self.handler = _RESULT, True, (), None
        self.set_timeout(self.options.timeout)
        named = getattr(function, "__qualname__", getattr(function, "__name__", None))
        module = getattr(function, "__module__", None)
        self.cache_namespace = CACHED_WRITES, f"{module}.{named}" if named and module else "__dynamic__"

    def under(self, policies: dict[str, Any]) -> Callee:
        """With a graph's policies where it has none of its own."""
        changed = object.__new__(Callee)
        vars(changed).update(vars(self), options=self.options.copy())
        changed.options.inherit(policies)
        return changed

    @cached_property
    def traced_steps(self) -> Any:
        from graphgen_runtime.engine.bridge.steps import CallSteps

        return CallSteps(self.options.runnable)


def _as_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """As a node, a generator function would be streamed. As a task it returns its generator."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return wraps(function)(lambda *arguments, **keywords: function(*arguments, **keywords))
    return function


def injected(task: Task) -> dict[str, Any]:
    return task.injected(task.node.options.action.takes)


def _call(task: Task, live: Live) -> Any:
    if _RESULT in vars(live):
        return getattr(live, _RESULT)(task.input)
    arguments, keywords = task.input
    if task.node.options.action.takes:
        keywords = injected(task) | keywords
    return task.node.options.action.target(*arguments, **keywords)


def _plain(task: Task, live: Live) -> None:
    task.update = {RETURN: _call(task, live)}


async def _awaiting(task: Task, live: Live) -> None:
    task.update = {RETURN: await _call(task, live)}


class Call(Task):
    """Its `input` is the arguments and the keywords. Its `index` is how many calls its caller had made before."""

    node: Callee
    index: int
    callbacks: Any = None  # those of the span that it was called in

    def __init__(self, caller: Task, node: Callee, input: Any, index: int) -> None:
        self.caller, self.run, self.step = caller, caller.run, caller.step
        self.node, self.input, self.index = node, input, index
        self.update, self.next, self.is_simple = {}, (), False
        if self.run.hooks.tracer:
            self.callbacks = (ambient_config() or {}).get("callbacks")

    def path(self) -> tuple[Any, ...]:
        return PUSH, self.caller.path(), self.index, True

    def scope(self) -> str:
        return f"{self.caller.namespace()}{NS_SEP}{self.node.name}"

    def id(self) -> str:
        if self.known_id is None and self.run.hooks.saver:
            scope, cause = self.scope(), by_call(self.caller.path(), self.index)
            self.checkpoint_id = self.caller.checkpoint_id
            assert self.checkpoint_id  # the caller has its id now
            self.known_id = task_id(self.checkpoint_id, scope, self.step, self.node.name, cause)
        return super().id()

    def config(self) -> Config:
        if (config := self.known_config) is None:
            config = build_config(self, self.caller)
            self.known_config = config = config | {"callbacks": self.callbacks} if self.callbacks else config
        return config

    def announce(self) -> bool:
        """Returns whether an earlier run has left its result."""
        emitter, saver = self.run.hooks.emitter, self.run.hooks.saver
        if emitter and emitter.shows_tasks:
            emitter.show_start(self)
        return self._take(saver.recall(self) if saver else ())

    def _take(self, writes: Any) -> bool:
        if writes:
            self.update = {RETURN: dict(writes).get(RETURN)}
        return bool(writes)

    def is_cacheable(self) -> bool:
        return bool(self.node.options.cache_policy) and self.run.settings.cache is not None

    async def find_in_cache(self) -> bool:
        from graphgen_runtime.engine.xxh3 import xxh3_128_hex

        (arguments, keywords), cache = self.input, self.run.settings.cache
        given = self.node.options.cache_policy.key_func(*arguments, **keywords)
        key = self.node.cache_namespace, xxh3_128_hex(given.encode() if isinstance(given, str) else given)
        found = await cache.aget((key,)) if self.run.settings.loop else cache.get((key,))
        if self._take(found.get(key)):
            self._show_result({"__metadata__": {"cached": True}})
            return True
        self.cache_key = key
        return False

    async def conclude(self, error: BaseException | None, outer: Context) -> Any:
        """After its first attempt. Returns its result, or raises what it ended in."""
        if error is not None:
            self.error = await recover(self, error, outer)
        if self.run.hooks.is_watching:
            self.report()
        if self.error is not None:
            raise self.error
        if self.cache_key:
            cache, entry = (
                self.run.settings.cache,
                {self.cache_key: (self._writes(), self.node.options.cache_policy.ttl)},
            )
            await cache.aset(entry) if self.run.settings.loop else cache.set(entry)
        return self.update[RETURN]

    def report(self) -> None:
        """Save and show how it ended. A pause shows only as its caller's."""
        emitter, saver = self.run.hooks.emitter, self.run.hooks.saver
        if saver:
            saver.save_task(self, self._writes())
        # LangGraph counts an answer that was taken as a write, also when the call then fails.
        if self.error is None or self.asked and self.answers and not isinstance(self.error, GraphBubbleUp):
            self._show_result({})
        if emitter and emitter.shows_tasks and not isinstance(self.error, GraphBubbleUp):
            emitter.show_result(self, self.update.copy())

    def _writes(self) -> list[Write]:
        return list(self.update.items())

    def _show_result(self, notes: dict[str, Any]) -> None:
        if (emitter := self.run.hooks.emitter) and emitter.updates:
            emitter.emit("updates", {self.node.name: self.update.get(RETURN), **notes})
