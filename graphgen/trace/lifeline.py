"""The child's standard input is a pipe that closes when the compiler ends, however it ends. The child ends with it."""

from __future__ import annotations

import _thread
import os
import signal
import sys

_exit = os._exit


def hold() -> None:
    """End this process, and those that it starts, when the pipe closes. The program gets an empty input."""
    pipe = os.dup(0)
    empty = os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    os.close(empty)
    if sys.platform == "linux":  # the kernel sends the signal, so it also ends a program that never frees the GIL
        import fcntl

        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, fcntl.fcntl(pipe, fcntl.F_GETFL) | os.O_ASYNC)
    _thread.start_new_thread(_wait, (pipe,))


def _wait(pipe: int) -> None:
    os.read(pipe, 1)
    if hasattr(os, "killpg"):
        os.killpg(os.getpid(), signal.SIGKILL)
    _exit(1)
