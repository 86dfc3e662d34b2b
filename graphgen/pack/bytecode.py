"""Which modules get bytecode, and how it is kept. It is three times the size of source, and most is never loaded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from graphgen.pack.loader.store import COMPRESSED, IN_BLOCK
from graphgen.pack.plan import Plan, is_within, lineage
from graphgen_runtime.aliases import RUNTIME

_SPARE_SOURCE_BYTES = 4_000_000  # of modules that the program may well load, though it was not seen to
_CROWD = 200  # modules in one corner of a library, such as the types of an SDK's beta API


def worth_compiling(plan: Plan, sizes: Mapping[str, int], packages: set[str]) -> set[str]:
    """Of the modules whose source has these `sizes`. Any other is compiled on import, and nothing in it waits."""
    chosen = {name for name in sizes if name in plan.seen.early or is_within(name, RUNTIME)}
    spare = _SPARE_SOURCE_BYTES
    for name in _likeliest_first(plan, sizes, packages, set(chosen)):
        if name in sizes and name not in chosen and sizes[name] <= spare:
            chosen.add(name)
            spare -= sizes[name]
    return chosen


def storage(plan: Plan, compiled: Collection[str], at_start: Collection[str]) -> Iterator[tuple[str, int]]:
    """The flag of each module that a start does not load. A block is smaller, and takes milliseconds to open."""

    def corner(name: str) -> tuple[str, ...]:
        return tuple(name.split(".")[:3])

    crowds = Counter(map(corner, compiled))
    for name in compiled:
        if name not in at_start:
            is_likely = is_within(name, RUNTIME) or (name in plan.clean and crowds[corner(name)] < _CROWD)
            yield name, COMPRESSED if is_likely else IN_BLOCK


def _likeliest_first(plan: Plan, sizes: Mapping[str, int], packages: set[str], chosen: set[str]) -> Iterator[str]:
    yield from (name for name in plan.traced if name in packages)  # unless it waits, one loads all that is in it
    yield from (each for name in plan.seen.later if name in plan.clean for each in lineage(name))
    # Then the rest of each library that is in use. The less of one is left, the likelier each part is to be needed.
    in_use = {name.partition(".")[0] for name in plan.traced}
    left = Counter[str]()
    for name in sizes.keys() - chosen:
        left[name.partition(".")[0]] += sizes[name]
    rest = (name for name in sizes if name.partition(".")[0] in in_use)
    yield from sorted(rest, key=lambda name: (left[name.partition(".")[0]], name not in plan.clean, name))
