"""Ending a target's trace in the middle of its code.

No exception is raised, since the program could catch it, and its `finally` blocks would run. The call that is stopped
never returns: the trace goes on with the next target from inside it, and then ends the process.
"""

from __future__ import annotations

import _thread
import mmap
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from importlib.machinery import PathFinder
from types import FrameType, ModuleType
from typing import Any, NoReturn

from graphgen.trace.guards import RUNS_A_GRAPH

_KNOCK = getattr(signal, "SIGURG", signal.SIGABRT)  # one that programs leave alone
_KNOCK_SECONDS = 0.02
_MOST_KNOCKS = 250  # for a main thread that waits by spinning
_IDLE_SECONDS = 0.002  # of CPU time between two knocks
_sleep = time.sleep


class Stopper:
    """Imports belong on the main thread, so a stop on another thread, or in a fork, is handed to it."""

    def __init__(self, go_on: Callable[[str], NoReturn]) -> None:
        self.go_on = go_on
        self.main = os.getpid(), threading.get_ident()
        self.step = mmap.mmap(-1, 8)  # counts what the main thread has begun; forks see it too
        self.is_over = False
        self.deed = RUNS_A_GRAPH
        self.knocks = 0
        self.last: tuple[object, float] = None, 0.0  # where the main thread was, and its CPU time
        self.since = 0.0  # when it got there
        signal.signal(_KNOCK, self._answer)

    def begin_step(self) -> None:
        self.step[:] = (int.from_bytes(self.step[:]) + 1).to_bytes(8)
        self.knocks, self.last = 0, (None, 0.0)

    def stop(self, deed: str) -> None:
        if (os.getpid(), threading.get_ident()) != self.main:
            self._knock(deed)
        elif not self.is_over:
            self._leave(deed)

    def _leave(self, deed: str) -> NoReturn:
        self.begin_step()
        if asyncio := sys.modules.get("asyncio"):  # the next target may start a loop of its own
            if loop := asyncio._get_running_loop():
                if task := asyncio.current_task():
                    asyncio._leave_task(loop, task)
                asyncio._set_running_loop(None)
        self.go_on(deed)

    def _knock(self, deed: str) -> NoReturn:
        self.deed, step = deed, self.step[:]
        while True:
            if self.step[:] == step and not self.is_over:
                self._signal_main()
            _sleep(_KNOCK_SECONDS)

    def _signal_main(self) -> None:
        if os.getpid() != self.main[0]:
            os.kill(self.main[0], _KNOCK)
        elif hasattr(signal, "pthread_kill"):
            signal.pthread_kill(self.main[1], _KNOCK)
        else:
            _thread.interrupt_main(_KNOCK)

    def _answer(self, _signal: int, frame: FrameType | None) -> None:
        """Stop once the main thread waits. Where it is when the first knock comes differs from run to run."""
        place, spent = frame and (frame.f_code, frame.f_lasti), time.thread_time()
        if place != self.last[0] or spent - self.last[1] > _IDLE_SECONDS:
            self.last, self.since = (place, spent), time.monotonic()
        self.knocks += 1
        if not self.is_over and (time.monotonic() - self.since > 2 * _KNOCK_SECONDS or self.knocks > _MOST_KNOCKS):
            self._leave(self.deed)


def cut_short(frames: Iterable[FrameType], on_missing: Callable[[], None]) -> list[ModuleType]:
    """The modules whose import these frames will never finish. `on_missing` hears of a name that one never got."""
    modules = []
    for frame in frames:
        name = frame.f_globals.get("__name__")
        if frame.f_code.co_name != "<module>" or not isinstance(name, str):
            continue
        if name not in sys.modules:  # an exception has taken it out
            sys.modules[name] = ModuleType(name)
            vars(sys.modules[name]).update(frame.f_globals)
        modules.append(sys.modules[name])
    for module in modules:
        parent, _, last = module.__name__.rpartition(".")
        if parent in sys.modules:
            vars(sys.modules[parent]).setdefault(last, module)
        vars(module).setdefault("__getattr__", _missing_name(module, on_missing))
    return modules


def _missing_name(module: ModuleType, on_missing: Callable[[], None]) -> Callable[[str], Any]:
    def missing(name: str) -> NoReturn:
        is_submodule = PathFinder.find_spec(name, list(vars(module).get("__path__", ()))) is not None
        if not is_submodule and (name == "__all__" or not name.startswith("__")):
            on_missing()
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    return missing
