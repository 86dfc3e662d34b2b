"""Showing a node's or router's callable as a Runnable, and replacing it in graphs that are already compiled."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from typing import Any, NoReturn

from graphgen_runtime.engine.api.fixed import refuse_change
from graphgen_runtime.engine.api.node_function import NodeFunction
from graphgen_runtime.engine.core.attempts import awaitable_form
from graphgen_runtime.engine.core.config import ensure_config
from graphgen_runtime.engine.core.program import PROGRAMS, Node, Program
from graphgen_runtime.engine.core.shape import ASYNC, PLAIN, RUNNABLE
from graphgen_runtime.engine.core.signatures import Action
from graphgen_runtime.engine.core.task import finish_inline
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_NODE_ERROR, CONFIG_KEY_RUNTIME, END, ROOT, START
from graphgen_runtime.engine.unsupported import UnsupportedError
from graphgen_runtime.values.runtime import DEFAULT_RUNTIME


def runnable_of(action: Action, name: str | None, trace: bool = False) -> Any:
    """The same object each time, for the builder and for every graph that it has compiled."""
    if action.kind == RUNNABLE:
        return action.target
    if action.shown is None:
        try:
            from graphgen_runtime.engine.bridge.bound import BoundRunnable
        except ImportError:
            action.shown = BoundFunction(action, name)
        else:
            action.shown = BoundRunnable(action, name, trace, _run_through)
    return action.shown


def replacement(given: Any, name: str) -> Action:
    """The action for a callable that a program puts in the place of a node's own."""
    shown: Action | None = vars(given).get("action") if hasattr(given, "__dict__") else None
    action = shown if isinstance(shown, Action) and shown.shown is given else Action(given, name)
    action.is_replacement = True
    return action


def _run_through(runnable: Any) -> None:
    action = runnable.action
    if action.shown is not runnable or action.target is runnable:
        return  # it is a copy, or runs go through it already
    users = [(each, node) for each in list(PROGRAMS) for node in each.nodes.values() if action in _actions(node)]
    for program, _ in users:
        check_replaceable(program)
    action.target, action.kind, action.takes, action.is_replacement = runnable, RUNNABLE, (), True
    for program, node in users:
        rewire(program, node)


def check_replaceable(program: Program) -> None:
    if program.is_eager:  # its node is no StateGraph's, and writes otherwise
        raise UnsupportedError("replacing an entrypoint's function", "Decorate the other function with @entrypoint.")


def _actions(node: Node) -> list[Action]:
    return [*([] if node.key == START else [node.options.action]), *(router.spec.action for router in node.routers)]


def rewire(program: Program, node: Node) -> None:
    """Give a node a function that suits its callables as they are now. The generated one may call them otherwise."""
    function = NodeFunction(
        None if node.key == START else (node.live_name, node.options.action.takes),
        tuple(program.fields) == (ROOT,),
        [label for label in program.edges[node.key] if label != END],
        [join for join in program.joins.values() if node.key in join.sources],
        [(router.live_name, router.shape._replace(takes=router.spec.action.takes)) for router in node.routers],
    )
    node.awaits = any(action.kind != PLAIN for action in _actions(node))
    node.function = function.awaiting if node.awaits else function.plain
    node.set_timeout(node.timeout)
    node.traced_steps = None
    program.forget_callables()


class BoundFunction:
    """What stands for the Runnable where langchain-core is not installed."""

    is_bound_function = True
    action: Action
    name: str | None

    def __init__(self, action: Action, name: str | None) -> None:
        function, afunction = (None, action.target) if action.kind == ASYNC else (action.target, None)
        vars(self).update(action=action, name=name, func=function, afunc=afunction)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        refuse_change(f"`{name}` of a node's runnable without langchain-core")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.action.target(*arguments, **keywords)

    def invoke(self, input: Any, config: Any = None, **keywords: Any) -> Any:
        return finish_inline(self._call(input, config, keywords, is_async=False))

    async def ainvoke(self, input: Any, config: Any = None, **keywords: Any) -> Any:
        return await self._call(input, config, keywords, is_async=True)

    def stream(self, input: Any, config: Any = None, **keywords: Any) -> Iterator[Any]:
        yield self.invoke(input, config, **keywords)

    async def astream(self, input: Any, config: Any = None, **keywords: Any) -> AsyncIterator[Any]:
        yield await self.ainvoke(input, config, **keywords)

    async def _call(self, input: Any, config: Any, given: dict[str, Any], is_async: bool) -> Any:
        config = ensure_config() if config is None else config
        injected = {name: self._injected(name, config) for name in self.action.takes if name not in given}
        return await awaitable_form(self.action, self.name or "", is_async, False)(input, **injected, **given)

    def _injected(self, name: str, config: Any) -> Any:
        configurable = config.get(CONF, {})
        runtime = configurable.get(CONFIG_KEY_RUNTIME)
        if runtime is None and name in ("runtime", "previous"):
            raise ValueError(f"Missing required config key for {self.name!r}: it takes `{name}`, so run it in a graph.")
        known = {"config": config, "runtime": runtime, "error": configurable.get(CONFIG_KEY_NODE_ERROR)}
        attribute = "stream_writer" if name == "writer" else name
        return known[name] if name in known else getattr(runtime or DEFAULT_RUNTIME, attribute)
