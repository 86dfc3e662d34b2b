"""The calls that a trace must not make: they run a node, call a model, read input, or send something out."""

from __future__ import annotations

import functools
import getpass
import inspect
import io
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any

from graphgen_runtime.pregel import CompiledStateGraph

RUNS_A_GRAPH = "run a graph"
_CALLS_A_MODEL = "call a model"
_READS_INPUT = "read input"
_DRAWS = "ask a web service for a picture"


def _with_async(names: str) -> list[str]:
    return [form for name in names.split() for form in (name, f"a{name}")]


_RUNS = _with_async("invoke stream batch batch_as_completed stream_events stream_log transform")
_EDITS = _with_async("update_state bulk_update_state clear_cache")  # they run routers, and write to real storage
_GENERATES = _with_async("invoke stream batch generate")
# Many providers' SDKs come from one generator, and have these clients.
_SDKS = ("openai", "anthropic", "groq", "together", "cerebras.cloud.sdk")

# By module: its classes ("" for the module itself), their functions, and what those do.
_LIBRARIES: dict[str, tuple[list[str], list[str], str]] = {
    "langchain_core.language_models.chat_models": (["BaseChatModel"], _GENERATES, _CALLS_A_MODEL),
    "langchain_core.language_models.llms": (["BaseLLM"], _GENERATES, _CALLS_A_MODEL),
    "langchain_core.tools.base": (["BaseTool"], ["run", "arun"], "run a tool"),
    "langchain_core.runnables.graph_mermaid": ([""], ["draw_mermaid_png"], _DRAWS),
    **{f"{sdk}._base_client": (["SyncAPIClient", "AsyncAPIClient"], ["post"], _CALLS_A_MODEL) for sdk in _SDKS},
    "google.genai.models": (["Models", "AsyncModels"], ["generate_content", "generate_content_stream"], _CALLS_A_MODEL),
    "litellm.main": ([""], _with_async("completion embedding"), _CALLS_A_MODEL),
    "ollama._client": (["Client", "AsyncClient"], ["chat", "generate", "embed"], _CALLS_A_MODEL),
}


class Guards:
    """Calls `stop` with what the program is about to do. If that returns, the program does it."""

    def __init__(self, stop: Callable[[str], None]) -> None:
        self.stop = stop
        self.guarded: set[Callable[..., Any]] = set()

    def install(self) -> None:
        for owner in CompiledStateGraph.__mro__:
            self._guard(owner, _RUNS, RUNS_A_GRAPH)
            self._guard(owner, _EDITS, "change a thread")
        self._guard(getpass, ["getpass"], _READS_INPUT)
        self._guard_pictures()
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)
        self.renew_stdin()

    def renew_stdin(self) -> None:
        """A read that was stopped never lets go of its buffer."""
        stdin = io.TextIOWrapper(io.BufferedReader(_NoInput(self.stop)), "utf-8")
        sys.stdin = sys.__stdin__ = stdin  # type: ignore[misc]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Guards a library as it loads. Loading it beforehand would add it to every program's requirements."""
        if name not in _LIBRARIES:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_guard(module: ModuleType) -> None:
                execute(module)
                owners, functions, deed = _LIBRARIES[name]
                for owner in owners:
                    self._guard(getattr(module, owner, None) if owner else module, functions, deed)

            spec.loader.exec_module = execute_and_guard  # type: ignore[method-assign]
        return spec

    def _guard(self, owner: Any, names: Iterable[str], deed: str) -> None:
        for name in names:
            function = getattr(owner, "__dict__", {}).get(name)
            if isinstance(function, FunctionType) and function not in self.guarded:
                setattr(owner, name, self._guarded(function, deed))

    def _guarded(self, function: FunctionType, deed: str) -> Callable[..., Any]:
        """Of the same kind as the function: a graph's `ainvoke` may be a node, and being async is part of a shape."""

        def plain(*args: Any, **keywords: Any) -> Any:
            self.stop(deed)
            return function(*args, **keywords)

        def generator(*args: Any, **keywords: Any) -> Any:
            return (yield from plain(*args, **keywords))

        async def coroutine(*args: Any, **keywords: Any) -> Any:
            return await plain(*args, **keywords)

        async def async_generator(*args: Any, **keywords: Any) -> Any:
            async for item in plain(*args, **keywords):
                yield item

        kinds: dict[int, Callable[..., Any]] = {
            inspect.CO_GENERATOR: generator,
            inspect.CO_COROUTINE: coroutine,
            inspect.CO_ASYNC_GENERATOR: async_generator,
        }
        guarded = functools.wraps(function)(kinds.get(function.__code__.co_flags & sum(kinds), plain))
        self.guarded.add(guarded)
        return guarded

    def _guard_pictures(self) -> None:
        """The class of a drawing is whichever `get_graph` returns."""
        get_graph = CompiledStateGraph.get_graph

        @functools.wraps(get_graph)
        def get_guarded_graph(*args: Any, **keywords: Any) -> Any:
            drawing = get_graph(*args, **keywords)
            self._guard(type(drawing), ["draw_mermaid_png"], _DRAWS)
            return drawing

        CompiledStateGraph.get_graph = get_guarded_graph  # type: ignore[method-assign]

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "smtplib.connect":
            self.stop("send mail")
        elif event == "open" and args[0] in (0, "/dev/stdin", "/dev/tty"):
            self.stop(_READS_INPUT)


class _NoInput(io.RawIOBase):
    name = "<stdin>"

    def __init__(self, stop: Callable[[str], None]) -> None:
        self.stop = stop

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def readinto(self, buffer: Any) -> int:
        self.stop(_READS_INPUT)
        return 0
