"""One thread at a time loads libraries, and the collector is quiet meanwhile.

Unpacked, the libraries load on one thread, at the start. Packed, several threads may each need another part at once,
and Python settles a clash of their module locks by showing one of them a half-made module. So they take turns.
"""

from __future__ import annotations

import gc
import os
import sys
from _thread import RLock, get_ident

_PATIENCE = 5.0  # seconds in which the thread whose turn it is begins no import
_FROZEN_BY_PYTHON = 2_000  # some versions keep their own immortal objects among the frozen


class Turns:
    def __init__(self) -> None:
        self.lock = RLock()
        self.depth = self.begun = 0
        self.intruders: dict[int, int] = {}  # threads that went on without the lock, and how deep they are
        self.thresholds: tuple[int, ...] = ()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self.__enter__, after_in_parent=self.__exit__, after_in_child=self._forked)

    def __enter__(self) -> None:
        if (self.intruders or not self.lock.acquire(False)) and not self._wait():
            return
        self.begun += 1
        self.depth += 1

    def _wait(self) -> bool:
        """The thread whose turn it is may be waiting for this one. Python's own locks then have to do."""
        thread = get_ident()
        while thread not in self.intruders:
            begun = self.begun
            if self.lock.acquire(timeout=_PATIENCE):
                return True
            if begun == self.begun:
                break
        self.intruders[thread] = self.intruders.get(thread, 0) + 1
        return False

    def __exit__(self, *error: object) -> None:
        if self.intruders and (depth := self.intruders.pop(get_ident(), 0)):
            if depth > 1:
                self.intruders[get_ident()] = depth - 1
            return
        self.depth -= 1
        try:
            if not self.depth and self.thresholds:
                self._wake_collector()
        finally:
            self.lock.release()

    def _forked(self) -> None:
        """The fork had a turn of its own, so no module is half made."""
        self.intruders.clear()
        self.lock._at_fork_reinit()  # type: ignore[attr-defined]
        for _ in range(self.depth):
            self.lock.acquire()
        self.__exit__()

    def quiet_collector(self) -> None:
        """Until this turn ends. Nearly all that an import makes stays alive, so looking for garbage in it is wasted."""
        if not self.thresholds and get_ident() not in self.intruders:
            self.thresholds = gc.get_threshold()
            gc.set_threshold(0)

    def _wake_collector(self) -> None:
        thresholds, self.thresholds = self.thresholds, ()
        if gc.get_threshold()[0]:  # a library has set its own
            return
        if thresholds[0] and gc.get_count()[0] > thresholds[0] and not _host_has_frozen():
            # This puts all objects in the oldest generation without visiting one. None stays frozen, so none leaks.
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(thresholds[0])


def _host_has_frozen() -> bool:
    return gc.get_freeze_count() > (_FROZEN_BY_PYTHON if sys.version_info >= (3, 12) else 0)


TURNS = Turns()
