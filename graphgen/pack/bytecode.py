"""Which modules get bytecode. It is three times the size of source, and most of a provider's SDK is never loaded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from graphgen.pack.plan import Plan, is_within, lineage
from graphgen_runtime.aliases import RUNTIME

_SPARE_SOURCE_BYTES = 5_000_000  # of modules that the program may well load, though it was not seen to


def worth_compiling(plan: Plan, sizes: Mapping[str, int], packages: set[str]) -> set[str]:
    """Of the modules whose source has these `sizes`. Any other is compiled on import, and nothing in it waits."""
    chosen = {name for name in sizes if name in plan.seen.early or is_within(name, RUNTIME)}
    spare = _SPARE_SOURCE_BYTES
    for name in _likeliest_first(plan, sizes, packages, set(chosen)):
        if name in sizes and name not in chosen and sizes[name] <= spare:
            chosen.add(name)
            spare -= sizes[name]
    return chosen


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
