"""What an import can do to the process, apart from changing a Python object that a module holds."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import abc
import atexit
import codecs
import gc
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_EVENTS = {
    "_thread.start_new_thread": "starts a thread",
    "_thread.start_joinable_thread": "starts a thread",
    "subprocess.Popen": "starts a process",
    "os.system": "starts a process",
    "os.fork": "starts a process",
    "socket.connect": "opens a connection",
    "os.mkdir": "makes a folder",
    "os.remove": "removes a file",
    "os.rename": "renames a file",
    "os.chdir": "changes the working folder",
    "os.putenv": "sets an environment variable",
    "os.unsetenv": "sets an environment variable",
    "sys.addaudithook": "adds an audit hook",
    "sys.settrace": "sets a trace function",
    "sys.setprofile": "sets a profile function",
    "resource.setrlimit": "sets a resource limit",
}
# Native functions that keep their state out of sight.
_CALLS = (
    (codecs, "register", "registers a codec"),
    (codecs, "register_error", "registers a codec"),
    (_signal, "signal", "sets a signal handler"),
    (atexit, "register", "registers an exit handler"),
    (sys, "setrecursionlimit", "sets the recursion limit"),
    (sys, "setswitchinterval", "sets the switch interval"),
    (os, "umask", "sets the umask"),
    (gc, "disable", "turns the collector off"),
)


class Gauges:
    def __init__(self) -> None:
        self.deeds: list[tuple[str, str]] = []
        self.printed = _printed()
        self.loggers: dict[str, tuple[Any, ...]] = {}
        sys.addaudithook(self._audit)
        for module, name, deed in _CALLS:
            setattr(module, name, self._noting(getattr(module, name), deed))
        self._note_virtual_subclasses()

    def read(self) -> Iterator[tuple[str, str]]:
        """What was done since the last reading, each with the package that it concerns, if it is only one."""
        deeds, self.deeds = self.deeds, []
        yield from deeds
        if (printed := _printed()) != self.printed:
            self.printed = printed
            yield "", "prints"
        if logging := sys.modules.get("logging"):
            yield from self._changed_loggers(logging)

    def _changed_loggers(self, logging: Any) -> Iterator[tuple[str, str]]:
        if not hasattr(logging, "root"):  # it is still loading
            return
        for name, logger in [("root", logging.root), *logging.root.manager.loggerDict.items()]:
            if isinstance(logger, logging.Logger):
                now = logger.level, logger.propagate, logger.disabled, *logger.handlers, *logger.filters
                if now != self.loggers.get(name, (logging.WARNING if name == "root" else 0, True, False)):
                    self.loggers[name] = now
                    is_idle = now[:3] == (0, True, False) and all(type(each) is logging.NullHandler for each in now[3:])
                    yield name if is_idle else "", f"sets up the logger {name}"

    def _noting(self, function: Callable[..., Any], deed: str) -> Callable[..., Any]:
        def noted(*args: Any, **keywords: Any) -> Any:
            if sys._getframe(1).f_globals.get("__name__") != "weakref":  # which does so when it is first needed
                self.deeds.append(("", deed))
            return function(*args, **keywords)

        return noted

    def _note_virtual_subclasses(self) -> None:
        plain = abc.ABCMeta.register

        def register(cls: Any, subclass: Any) -> Any:
            registered = plain(cls, subclass)
            if sys._getframe(1).f_globals.get("__name__") not in (cls.__module__, subclass.__module__):
                self.deeds.append((str(subclass.__module__), f"registers {subclass.__name__} as a {cls.__name__}"))
            return registered

        abc.ABCMeta.register = register  # type: ignore[method-assign]

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            self.deeds.append(("", _EVENTS[event]))
        elif event == "open" and args[2] & _WRITING and args[0] != os.devnull:
            self.deeds.append(("", "writes a file"))


def _printed() -> int:
    """Standard output and standard error are one file, and unbuffered."""
    return os.fstat(1).st_size
