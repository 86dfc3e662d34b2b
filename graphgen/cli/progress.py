"""One line on the terminal that says what a long command is doing."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_UPDATES = 1.0


@contextmanager
def on_terminal(doing: str) -> Iterator[None]:
    """Quick work shows nothing. The line is wiped at the end, with no escape code, which a terminal may lack."""
    start, done = time.monotonic(), threading.Event()

    def show() -> None:
        line = ""
        while not done.wait(_SECONDS_BETWEEN_UPDATES):
            line = f"{doing}: {time.monotonic() - start:.0f} s"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
