"""A graph entry of langgraph.json: a graph, a builder or a factory."""

import asyncio
import dataclasses
import inspect
import logging
import typing
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from types import ModuleType
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph_sdk.runtime import _ExecutionRuntime, _ReadRuntime

from graphgen_runtime.engine.api.graph import Pregel
from graphgen_runtime.engine.names import CONFIG_KEY_RUNTIME
from graphgen_runtime.values.fields import annotated_names, is_pydantic_class
from graphgen_runtime.values.runtime import Runtime
from graphgen_server.errors import StartupError

log = logging.getLogger("graphgen.server")
RUNNING = "threads.create_run"


class GraphSource:
    def __init__(self, name: str, found: Any, description: str | None) -> None:
        self.name, self.description = name, description
        self.has_warned = False
        if isinstance(found, ModuleType):
            found = _only_graph_in(found)
        self.graph = _compiled(found)
        if self.graph is not None:
            self._warn_of_own_storage(self.graph)
        elif callable(found):
            self.factory = found
            self.parameters, self.context_type = _factory_parameters(name, found)
        else:
            raise StartupError(f"Graph {name!r} is a {type(found).__name__}, and not a graph, a builder or a factory.")

    @asynccontextmanager
    async def open(
        self, purpose: str, config: dict[str, Any], saver: Any, store: Any, context: Any = None
    ) -> AsyncIterator[Any]:
        """A copy of the graph with the server's storage. `purpose` is the `access_context` that a factory is told."""
        async with AsyncExitStack() as stack:
            graph = self.graph
            if graph is None:
                with _ambient(config, store):
                    graph = await self._make(stack, purpose, config, store, context)
            yield graph.copy({"checkpointer": saver, "store": store})

    async def _make(self, stack: AsyncExitStack, purpose: Any, config: dict[str, Any], store: Any, context: Any) -> Any:
        user = config["configurable"].get("langgraph_auth_user")
        runtime: Any = _ReadRuntime(access_context=purpose, user=user, store=store)
        if purpose == RUNNING:
            context = _factorys_context(self.context_type, context)
            runtime = _ExecutionRuntime(access_context=purpose, user=user, store=store, context=context)
        own_config = {**config, "configurable": {**config["configurable"]}}
        given = {name: runtime if is_runtime else own_config for name, is_runtime in self.parameters.items()}
        call = inspect.signature(self.factory).bind_partial()
        call.arguments.update(given)
        if inspect.iscoroutinefunction(self.factory):
            made = self.factory(*call.args, **call.kwargs)
        else:
            made = await asyncio.to_thread(self.factory, *call.args, **call.kwargs)
        if inspect.isawaitable(made):
            made = await made
        if hasattr(type(made), "__aenter__"):
            made = await stack.enter_async_context(made)
        elif hasattr(type(made), "__enter__"):
            made = stack.enter_context(made)  # in place, so the run has the context variables that it sets
        if (graph := _compiled(made)) is None:
            raise TypeError(f"The factory of {self.name!r} gave a {type(made).__name__}, and not a graph or a builder")
        self._warn_of_own_storage(graph)
        return graph

    def _warn_of_own_storage(self, graph: Any) -> None:
        if not self.has_warned and (not isinstance(graph.checkpointer, bool | None) or graph.store is not None):
            self.has_warned = True
            log.warning("Graph %r has a checkpointer or a store of its own. The server's replace them.", self.name)


@contextmanager
def _ambient(config: dict[str, Any], store: Any) -> Iterator[None]:
    """Lets a factory call `get_config()` and `get_store()`."""
    ambient: Any = {**config, "configurable": {**config["configurable"], CONFIG_KEY_RUNTIME: Runtime(store=store)}}
    token = var_child_runnable_config.set(ambient)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def _is_builder(found: Any) -> bool:
    return not isinstance(found, type) and hasattr(type(found), "compile")


def _compiled(found: Any) -> Any:
    if isinstance(found, Pregel):
        return found
    return found.compile() if _is_builder(found) else None


def _only_graph_in(module: ModuleType) -> Any:
    """For an entry with no name after its file: `graph`, or else the first graph, or else the first builder."""
    values = list(vars(module).values())
    found = [
        getattr(module, "graph", None),
        *(x for x in values if isinstance(x, Pregel)),
        *filter(_is_builder, values),
    ]
    return next((each for each in found if each is not None and not isinstance(each, ModuleType)), module)


def _factory_parameters(name: str, factory: Any) -> tuple[dict[str, bool], Any]:
    """Whether each parameter to fill takes the runtime or the config, and the type in `ServerRuntime[...]`."""
    hints: dict[str, Any] = {}
    with suppress(Exception):  # a name may be imported only for type checkers
        hints = typing.get_type_hints(factory)
    filled: dict[str, bool] = {}
    context_type = None
    for key, parameter in inspect.signature(factory).parameters.items():
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            continue
        hint = hints.get(key, parameter.annotation)
        is_runtime = "ServerRuntime" in str(hint) or key == "runtime"
        is_needed = parameter.default is parameter.empty
        if is_runtime or is_needed or "config" in key.lower() or "RunnableConfig" in str(hint):
            if is_runtime not in filled.values():
                filled[key] = is_runtime
            elif is_needed:
                raise StartupError(
                    f"The factory of {name!r} has a parameter {key!r} that the server cannot fill. "
                    "A factory takes nothing, the config, a ServerRuntime, or both."
                )
        if is_runtime:
            context_type = next(iter(typing.get_args(hint)), None)
    return filled, context_type


def _factorys_context(schema: Any, context: dict[str, Any]) -> Any:
    try:
        return {**context} if _is_typed_dict(schema) else fit_context(schema, context)
    except (TypeError, ValueError):
        if context:
            raise
        return None  # the graph that it makes may need none


def _is_typed_dict(schema: Any) -> bool:
    return isinstance(schema, type) and issubclass(schema, dict) and hasattr(schema, "__total__")


def fit_context(schema: Any, context: dict[str, Any]) -> Any:
    """The context as the class that the graph names. It doubles as `configurable`, so it may have keys to spare."""
    if is_pydantic_class(schema):
        if schema.model_config.get("extra") != "forbid":
            return schema(**context)
        known = {name for key, field in schema.model_fields.items() for name in (key, field.alias)}
    elif isinstance(schema, type) and dataclasses.is_dataclass(schema):
        known = {field.name for field in dataclasses.fields(schema) if field.init}
    elif _is_typed_dict(schema):
        known = set(annotated_names(schema))
    else:
        return context
    return schema(**{key: value for key, value in context.items() if key in known})
