"""From what the ordinary imports did to what may wait."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from graphgen_runtime.aliases import RUNTIME, in_runtime

CYCLIC = -1  # an import that must run where it is, though a name that waits in its source can go on waiting

# Of the standard library, those that are imported for what they do.
_ACTIVE = frozenset("__future__ readline rlcompleter encodings site this antigravity".split())
_CYTHONS = ("_cython_", "cython_runtime")  # whichever of Cython's modules loads first makes these


@dataclass(frozen=True)
class Seen:
    """What the probe saw of the ordinary imports."""

    order: list[str]  # the modules that imported cleanly, as they began
    clean: list[str]  # the same, as they ended
    early: set[str]  # those of them that the program loads. The others are what their functions would import
    later: list[str]  # those that such an import names
    needs: dict[str, set[str]]
    supplies: dict[str, set[str]]  # what a module's own `__getattr__` imports for a name
    kinds: dict[str, dict[str, str]]  # of each module's globals
    clashes: set[str]
    aliases: dict[str, tuple[str, str]]
    standard: list[str]  # the submodules of the standard library that were loaded
    locks_rebuild: bool
    effects: dict[str, list[tuple[str, str]]]


def is_within(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")


def lineage(module: str) -> Iterator[str]:
    """The module's packages, outermost first, and then itself."""
    parts = module.split(".")
    return (".".join(parts[:length]) for length in range(1, len(parts) + 1))


class Plan:
    def __init__(
        self, seen: Seen, libraries: Collection[str], eager: Collection[str], faulty: Mapping[str, str]
    ) -> None:
        """`eager` are the packages that the user names, and `faulty` the modules that failed an audit, with why."""
        self.seen, self.libraries = seen, libraries
        self.traced = [name for name in seen.order if name.partition(".")[0] in libraries]
        self.clean = set(self.traced)
        # A module that failed has no say in the order of others, but what it imported first stays loaded.
        self.needs = {name: self._loaded_by(name, needed) for name, needed in seen.needs.items()}
        self.cycle_of = {member: cycle for cycle in _cycles(self.needs) for member in cycle}
        self.aliases = {
            alias: (maker, first)
            for alias, (maker, first) in seen.aliases.items()
            if is_within(alias, maker) and first in self.clean and not is_within(first, maker)
        }
        self.reasons = dict(self._effects()) | dict(faulty)
        self.kept = {name for name in self.traced if any(is_within(name, package) for package in eager)}
        self.untouched = {*self.kept, *faulty, *(name for name in self.traced if is_within(name, RUNTIME))}
        self.effects = [
            name for name in self.traced if name in self.reasons or name in self.kept or name in seen.clashes
        ]
        self.masks = self._masks()

    def _loaded_by(self, module: str, needed: Collection[str]) -> set[str]:
        """With their packages, but not the module's own: those have begun before it, in any order of imports."""
        every = {each for name in needed if name.partition(".")[0] in self.libraries for each in lineage(name)}
        return every - {*lineage(module)}

    def _effects(self) -> Iterator[tuple[str, str]]:
        deeds: defaultdict[str, list[str]] = defaultdict(list)
        for name, effects in self.seen.effects.items():
            # Nothing can reach a package's modules, or those of a cycle, without this one's being loaded.
            ours = self.cycle_of.get(name, ())
            deeds[name] += [deed for owner, deed in effects if not (is_within(owner, name) or owner in ours)]
        for alias, (maker, _) in self.seen.aliases.items():
            if not is_within(alias, maker) and not alias.startswith(_CYTHONS):
                deeds[maker].append(f"puts {alias} in sys.modules")
        for name, done in deeds.items():
            if done and name.partition(".")[0] in self.libraries:
                # One that failed is tried again by whichever module tried it.
                doers = [name] if name in self.clean else [each for each in self.traced if name in self._needs(each)]
                yield from ((doer, done[0]) for doer in doers)

    def _needs(self, name: str) -> set[str]:
        return self.needs.get(name, set())

    def _masks(self) -> dict[str, int]:
        """For each module, those among `effects` that importing it leads to."""
        masks = defaultdict(int, {name: 1 << number for number, name in enumerate(self.effects)})
        is_stable = False
        while not is_stable:  # once more for each level of cycles
            is_stable = True
            for name in (*self.seen.clean, *(self.needs.keys() - set(self.seen.clean))):
                mask = masks[name]
                for needed in self._needs(name):
                    mask |= masks[needed]
                is_stable &= mask == masks[name]
                masks[name] = mask
        return masks

    def judge(self, module: str, source: str, name: str) -> int | None:
        top = source.partition(".")[0]
        if top not in self.libraries:
            return 0 if top in sys.stdlib_module_names and top not in _ACTIVE else None
        if top in (RUNTIME, "langgraph") or source not in self.clean or source in self.kept:
            return None
        submodule = f"{source}.{name}"
        supplied = self.seen.supplies.get(submodule, ())
        loaded = self._loaded_by(module, [submodule if submodule in self.clean else source, *supplied])
        if not loaded.isdisjoint(self.cycle_of.get(module, ())):
            return CYCLIC
        mask = 0
        for each in loaded:
            mask |= self.masks[each]
        return mask

    def for_loader(self) -> dict[str, Any]:
        position = {name: number for number, name in enumerate(self.traced)}
        firsts = {
            cycle: min(cycle & self.clean, key=position.__getitem__, default="") for cycle in self.cycle_of.values()
        }
        return {
            "traced": " ".join(name for name in self.traced if name in self.seen.early),
            "effects": tuple(self.effects),
            "entries": {name: firsts[self.cycle_of[name]] for name in self.traced if name in self.cycle_of},
            "aliases": dict(sorted(self.aliases.items())),
            "submodules": self._submodules(),
            "defers_schemas": self.seen.locks_rebuild,
        }

    def _submodules(self) -> dict[str, tuple[str, str]]:
        """Of each package: those that the program's start loads, and those that a later import may."""
        found: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for name in (*self.traced, *sorted(self.seen.standard)):
            parent, _, last = name.rpartition(".")
            is_ours = is_within(parent, RUNTIME) or (is_within(parent, "langgraph") and _is_runtimes(parent))
            if parent and name not in self.seen.clashes and not is_ours and not is_within(name, "encodings"):
                is_listed = name in self.seen.early or name in self._needs(parent)
                found[parent][not is_listed].append(last)
        return {parent: (" ".join(listed), " ".join(others)) for parent, (listed, others) in found.items()}


def _is_runtimes(module: str) -> bool:
    """Whether the runtime answers to this name below `langgraph`."""
    return module == "langgraph" or in_runtime(module.partition(".")[2])


def _cycles(needs: Mapping[str, Collection[str]]) -> Iterator[frozenset[str]]:
    """The strongly connected components of several members, by Kosaraju's two passes."""
    finished: list[str] = []
    visited = set()
    for root in needs:
        stack = [] if root in visited else [(root, iter(needs[root]))]
        visited.add(root)
        while stack:
            if (following := next((each for each in stack[-1][1] if each not in visited), None)) is None:
                finished.append(stack.pop()[0])
            else:
                visited.add(following)
                stack.append((following, iter(needs.get(following, ()))))
    needed_by: defaultdict[str, list[str]] = defaultdict(list)
    for name, needed in needs.items():
        for each in needed:
            needed_by[each].append(name)
    for root in reversed(finished):
        members = [root] if root in visited else []
        visited.discard(root)
        for member in members:
            members += (found := visited.intersection(needed_by[member]))
            visited -= found
        if len(members) > 1:
            yield frozenset(members)
