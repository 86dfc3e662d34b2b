"""Finds the modules whose import changes something that is not theirs.

Comparing everything after every import would take time in the square of their number. So one run finds the few objects
that change at all after they were made, and a second run watches only those.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from operator import is_

from .gauges import Gauges
from .state import Held, Path, contents, is_bookkeeping, is_cache, walk


class _Walker:
    def __init__(self, subclassed: Collection[str]) -> None:
        self.subclassed = subclassed
        self.seen: dict[int, object] = {}

    def new_objects(self, name: str) -> list[tuple[Path, Held]]:
        """Those that the module holds, and no earlier one did."""
        is_ours = name.startswith((__package__, "graphgen_pack", "__main__"))
        return [] if is_ours else list(walk(name, self.seen, name in self.subclassed))

    def resumes(self, name: str) -> None:
        pass


class Survey(_Walker):
    def __init__(self, subclassed: Collection[str]) -> None:
        super().__init__(subclassed)
        self.left: dict[str, list[tuple[Path, Held, list[object]]]] = {}  # what each module's code left behind
        self.found: set[Path] = set()

    def leaves(self, name: str) -> None:
        own = [*(each[:2] for each in self.left.get(name, ())), *self.new_objects(name)]
        self.left[name] = [(path, held, contents(held)) for path, held in own]

    def resumes(self, name: str) -> None:
        for path, held, before in self.left[name]:
            if not _same(before, now := contents(held)) and _what_changed(path, held, before, now):
                self.found.add(path)

    def changed(self) -> set[Path]:
        for name in list(self.left):
            self.resumes(name)
        return self.found


class Blame(_Walker):
    def __init__(self, subclassed: Collection[str], changed: Collection[Path]) -> None:
        super().__init__(subclassed)
        self.changed = changed
        self.watched: list[tuple[Path, Held]] = []
        self.last: list[list[object]] = []
        self.gauges = Gauges()
        self._effects: defaultdict[str, dict[tuple[str, str], None]] = defaultdict(dict)

    @property
    def effects(self) -> dict[str, list[tuple[str, str]]]:
        """For each module: whose state it changed, or "" for the process's, and what it did."""
        return {name: list(deeds) for name, deeds in self._effects.items()}

    def leaves(self, name: str) -> None:
        for number, (path, held) in enumerate(self.watched):
            before, now = self.last[number], contents(held)
            if not _same(before, now):
                self.last[number] = now
                if path[0] != name and (what := _what_changed(path, held, before, now)):
                    self._effects[name][path[0], f"changes {what}"] = None
        for owner, deed in self.gauges.read():
            self._effects[name][owner, deed] = None
        for path, held in self.new_objects(name):
            if path in self.changed:
                self.watched.append((path, held))
                self.last.append(contents(held))


def _same(before: list[object], now: list[object]) -> bool:
    return len(before) == len(now) and all(map(is_, before, now))


def _what_changed(path: Path, held: Held, before: list[object], now: list[object]) -> str:
    dotted = ".".join(path)
    if not held.is_namespace and is_cache(path):
        return ""
    if not held.is_mapping:
        return dotted
    old, new = _by_key(before), _by_key(now)
    for identity, (key, value) in (old | new).items():
        is_new = identity not in old
        if not is_new and type(old[identity][1]).__name__ == "lazy_import":  # Python has resolved it
            continue
        if is_new or identity not in new or old[identity][1] is not value:
            if not (held.is_namespace and is_bookkeeping(path, held, key, value, is_new=is_new)):
                return f"{dotted}.{key}" if held.is_namespace else dotted
    return ""


def _by_key(flat: list[object]) -> dict[int, tuple[object, object]]:
    half = len(flat) // 2
    return {id(key): (key, value) for key, value in zip(flat[:half], flat[half:], strict=True)}
