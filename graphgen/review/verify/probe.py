"""Runs the user's script, and logs each step and each result of its graphs as lines of JSON.

It is run by its path, perhaps by a Python that has LangGraph and no graphgen, so it imports only the standard library.
It only watches: no call gets other arguments, so each engine takes the path that it would have taken.
"""

from __future__ import annotations

import contextvars
import dataclasses
import datetime
import enum
import functools
import itertools
import json
import os
import runpy
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import version
from typing import Any

_ENGINES = ("langgraph", "graphgen_runtime", "langchain_core")
_DEEPEST = 60
# Of these classes, only these fields say what the program did.
_FIELDS = {
    "Interrupt": ("value",),
    "Send": ("node", "arg"),
    "StateSnapshot": ("values", "next", "interrupts"),
    "GraphOutput": ("value", "interrupts"),
}

_call = contextvars.ContextVar[str | None]("call", default=None)  # the record of the program's call that is under way
_serials = itertools.count()
_lock = threading.Lock()
_log_file = -1


def log(**event: Any) -> None:
    line = json.dumps(event).encode() + b"\n"
    with _lock:
        os.write(_log_file, line)


def plain(value: Any, around: tuple[int, ...] = ()) -> Any:
    """A copy as JSON: a scalar, a list, or {"type": name, "items": list} or {"type": name, "fields": pairs}."""
    cls = type(value)
    if value is None or cls in (bool, str, float) or (cls is int and value.bit_length() < 1000):
        return value
    if id(value) in around or len(around) > _DEEPEST:
        return {"type": "...", "items": []}
    inner = functools.partial(plain, around=(*around, id(value)))
    if (fields := _fields(value)) is not None:
        pairs = [[inner(key), inner(item)] for key, item in fields]
        return {"type": cls.__name__, "fields": pairs, "has_ids": cls.__module__.startswith("langchain")}
    if cls is list:
        return list(map(inner, value))
    if isinstance(value, (list, tuple, set, frozenset)) or cls.__name__ == "deque":
        return {"type": cls.__name__, "items": list(map(inner, value))}
    return {"type": cls.__name__, "items": _contents(value, inner)}


def _fields(value: Any) -> Iterable[tuple[Any, Any]] | None:
    cls = type(value)
    if cls.__name__ in _FIELDS and _is_engines(cls.__module__):
        return [(name, getattr(value, name, None)) for name in _FIELDS[cls.__name__]]
    if isinstance(value, Mapping):
        return list(value.items())
    if hasattr(cls, "model_fields"):
        return [*vars(value).items(), *(value.__pydantic_extra__ or {}).items()]
    if dataclasses.is_dataclass(cls):
        return [(field.name, getattr(value, field.name, None)) for field in dataclasses.fields(cls)]
    if cls.__repr__ is object.__repr__ and not _is_engines(cls.__module__):
        return [(name, item) for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")]
    return None


def _contents(value: Any, inner: Callable[[Any], Any]) -> list[Any]:
    if isinstance(value, enum.Enum):
        return [value.name]
    if isinstance(value, (datetime.date, datetime.time)):
        return [value.isoformat()]
    if isinstance(value, BaseException):
        # Each engine words its own errors.
        frames = [frame for frame, _ in traceback.walk_tb(value.__traceback__)]
        return [] if frames and _is_engines(frames[-1].f_globals.get("__name__", "")) else [str(value)]
    if _is_engines(type(value).__module__):
        return []
    try:
        return [
            inner(value.tolist()) if hasattr(value, "tolist") else hex(value) if type(value) is int else repr(value)
        ]
    except Exception:
        return []


def _is_engines(module: str) -> bool:
    return module.partition(".")[0] in _ENGINES


def log_step(run: Any, namespace: Callable[[], str], updates: Iterable[tuple[str, Any]]) -> None:
    if "_verify_serial" not in vars(run):
        run._verify_serial = f"{os.getpid()}.{next(_serials)}"
        path = [part.partition(":")[0] for part in namespace().split("|") if part and not part.isdigit()]
        log(record=run._verify_serial, path=path, input=plain(run.input), call=_call.get())
    if step := [[str.__str__(name), plain(update)] for name, update in updates if name != "__start__"]:
        log(record=run._verify_serial, step=step)


def _update(writes: list[tuple[str, Any]], error: Any) -> Any:
    if error is not None:
        return f"<raised {type(error).__name__ if isinstance(error, BaseException) else 'an error'}>"
    return dict(writes) if len(dict(writes)) == len(writes) else [{key: value} for key, value in writes]


def watch_langgraph() -> None:
    from langgraph.pregel import Pregel
    from langgraph.pregel._loop import PregelLoop

    after_tick = PregelLoop.after_tick

    def watched(loop: Any) -> None:
        def update(task: Any) -> Any:
            writes = [(key, value) for key, value in task.writes if key in keys]
            return _update(writes, dict(task.writes).get("__error__"))

        keys = {loop.stream_keys} if isinstance(loop.stream_keys, str) else set(loop.stream_keys)
        log_step(loop, lambda: "|".join(loop.checkpoint_ns), ((t.name, update(t)) for t in loop.tasks.values()))
        after_tick(loop)

    PregelLoop.after_tick = watched  # type: ignore[method-assign, assignment]
    watch_calls(Pregel)


def watch_runtime() -> None:
    from graphgen_runtime.engine.api.graph import Pregel
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import state_writes, tasks_of

    plan = Run.plan

    def watched(run: Any) -> Iterator[Any]:
        for step in plan(run):
            yield step
            keys, tasks = run.program.key_set, run.tasks or tasks_of(step)
            log_step(run, run.namespace, ((t.node.name, _update(state_writes(t, keys), t.error)) for t in tasks))

    Run.plan = watched  # type: ignore[method-assign, assignment]
    watch_calls(Pregel)


class _AfterImport:
    """An engine reads the environment when it is imported, so that must happen when the script would have it."""

    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self.name, self.then = name, then

    def find_spec(self, name: str, path: Any = None, _target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == self.name else None
        if spec is not None:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (execute(module), self.then())
        return spec


class _OutputFirst:
    """The compiled modules win, even if the script puts the source's folder on the import path."""

    def __init__(self, output: str) -> None:
        self.output = output

    def find_spec(self, name: str, path: Any = None, _target: Any = None) -> ModuleSpec | None:
        if path is not None:
            return None
        # An output that keeps the program's folders puts those on the path itself.
        folders = [entry for entry in sys.path if str(entry).startswith(os.path.join(self.output, ""))]
        return PathFinder.find_spec(name, [*folders, self.output])


def watch_calls(cls: type) -> None:
    for name in ("invoke", "batch", "get_state"):
        setattr(cls, name, _watch_call(getattr(cls, name), name))
        setattr(cls, f"a{name}", _watch_async_call(getattr(cls, f"a{name}"), f"a{name}"))
    for name in ("stream", "get_state_history"):
        setattr(cls, name, _watch_stream(getattr(cls, name), name, _chunks))
        setattr(cls, f"a{name}", _watch_stream(getattr(cls, f"a{name}"), f"a{name}", _async_chunks))


def _begin(method: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> str | None:
    """The record of a call that the program makes. How an engine calls itself is its own business."""
    if _call.get() or _is_engines(sys._getframe(2).f_globals.get("__name__", "")):
        return None
    record = f"{os.getpid()}.{next(_serials)}"
    given = arguments[1] if len(arguments) > 1 else keywords.get("input", keywords.get("inputs"))
    log(record=record, method=method, input=None if "get_state" in method else plain(given))
    return record


@contextmanager
def _calling(record: str | None) -> Iterator[None]:
    outer = _call.get()
    _call.set(record or outer)
    try:
        yield
    except Exception as error:
        if record:
            log(record=record, raised=plain(error))
        raise
    finally:
        _call.set(outer)


def _watch_call(method: Any, name: str) -> Any:
    @functools.wraps(method)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        with _calling(record := _begin(name, arguments, keywords)):
            result = method(*arguments, **keywords)
        if record:
            log(record=record, result=plain(result))
        return result

    return watched


def _watch_async_call(method: Any, name: str) -> Any:
    @functools.wraps(method)
    async def watched(*arguments: Any, **keywords: Any) -> Any:
        with _calling(record := _begin(name, arguments, keywords)):
            result = await method(*arguments, **keywords)
        if record:
            log(record=record, result=plain(result))
        return result

    return watched


def _watch_stream(method: Any, name: str, chunks: Any) -> Any:
    @functools.wraps(method)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        record = _begin(name, arguments, keywords)
        return chunks(method(*arguments, **keywords), record) if record else method(*arguments, **keywords)

    return watched


def _chunks(stream: Any, record: str) -> Iterator[Any]:
    with closing(stream):
        while True:
            with _calling(record):
                chunk = next(stream, stream)
            if chunk is stream:
                log(record=record, result=None)
                return
            log(record=record, chunk=plain(chunk))
            yield chunk


async def _async_chunks(stream: Any, record: str) -> AsyncIterator[Any]:
    async with aclosing(stream):
        while True:
            with _calling(record):
                chunk = await anext(stream, stream)
            if chunk is stream:
                log(record=record, result=None)
                return
            log(record=record, chunk=plain(chunk))
            yield chunk


def main() -> None:
    global _log_file
    request = json.loads(sys.argv[1])
    _log_file = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    if request["output"]:
        if os.path.isdir(os.path.join(request["output"], "graphgen_pack")):  # it has its own runtime and libraries
            sys.path.insert(0, request["output"])
        from graphgen_runtime import aliases

        aliases.install()  # the script is not compiled, and it may import langgraph
        sys.meta_path[:0] = (
            _OutputFirst(request["output"]),
            _AfterImport("graphgen_runtime.engine.api.graph", watch_runtime),
        )
    elif int((release := version("langgraph")).partition(".")[0]) < 1:
        sys.exit(f"This is LangGraph {release}.")
    else:
        sys.meta_path.insert(0, _AfterImport("langgraph.pregel", watch_langgraph))
        log(engine=f"LangGraph {release}")
    sys.path[:0] = request["path"]
    sys.argv[:] = [request["script"]]
    runpy.run_path(request["script"], run_name="__main__")


if __name__ == "__main__":
    main()
