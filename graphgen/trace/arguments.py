"""What a factory is called with, in place of what a server would pass."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

from graphgen.diagnostics import Site, refusal
from graphgen.project import Target


class NeedsRequest(KeyError):
    """The factory read a setting that only a request has."""


class _Settings(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise NeedsRequest(key)


class _EmptyConfig(_Settings):
    """`{}`, but with the one key that a server always supplies."""

    def __missing__(self, key: str) -> Any:
        return self.setdefault(key, _Settings()) if key == "configurable" else super().__missing__(key)


class _User(_Settings):
    identity = display_name = "graphgen"
    is_authenticated = True
    permissions: tuple[str, ...] = ()

    def __init__(self) -> None:
        super().__init__(identity=self.identity, display_name=self.display_name, is_authenticated=True, permissions=())


class _ServerRuntime:
    """As when a server reads a graph's structure, for which a factory connects to nothing."""

    access_context = "assistants.read"
    execution_runtime = None
    user = _User()

    @property
    def store(self) -> Any:
        return import_module("langgraph.store.memory").InMemoryStore()

    def ensure_user(self) -> _User:
        return self.user


def call_factory(factory: Callable[..., Any], target: Target) -> Any:
    parameters = inspect.signature(factory).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    positional, keywords, missing = [], {}, []
    for parameter in named:
        # A server passes its config to a lone parameter, whatever that is called.
        argument = _argument(parameter, is_lone=len(named) == 1 and target.graph_id is not None)
        if argument is None:
            missing += [parameter.name] * (parameter.default is parameter.empty)
        elif parameter.kind == parameter.POSITIONAL_ONLY:
            positional.append(argument)
        else:
            keywords[parameter.name] = argument
    if missing:
        code = getattr(inspect.unwrap(factory), "__code__", None)
        site = Site(code.co_filename, code.co_firstlineno) if code else Site(str(target.file))
        message = f"the factory {target.attribute} needs {', '.join(missing)}, which the compiler cannot supply"
        remedy = "Leave the name out, or add a short module that calls it with each set of arguments."
        raise refusal(message, site, remedy)
    return factory(*positional, **keywords)


def _argument(parameter: inspect.Parameter, *, is_lone: bool) -> object | None:
    annotation = str(parameter.annotation)
    name = parameter.name.strip("_") if parameter.default is parameter.empty else None
    if "ServerRuntime" in annotation or name == "runtime":
        return _ServerRuntime()
    is_open = parameter.annotation is parameter.empty or any(word in annotation for word in ("dict", "Dict", "Any"))
    if "RunnableConfig" in annotation or name == "config" or (name and is_lone and is_open):
        return _EmptyConfig()
    return None
