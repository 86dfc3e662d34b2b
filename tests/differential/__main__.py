"""Compare graphgen with LangGraph on many random programs: `python -m tests.differential 1000`."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from tests.differential.compare import Case, Engines
from tests.differential.linking import differences_when_linked
from tests.differential.shrink import explain

BATCH = 1000
LINKED = 40  # of each whole batch, compiled to files; the rest are compiled in the worker's process


def differences(seeds, engines, is_wanted):
    for start in range(0, len(seeds), BATCH):
        cases = {seed: Case.seeded(seed) for seed in seeds[start : start + BATCH]}
        wanted = [seed for seed, case in cases.items() if is_wanted(case)]
        linked = wanted[-LINKED:] if len(cases) == BATCH else []
        for seed in wanted[: len(wanted) - len(linked)]:
            yield seed, cases[seed], engines.difference(cases[seed])
        if linked:
            engines.counts["programs compiled to files"] += len(linked)
            with tempfile.TemporaryDirectory() as folder:
                found = differences_when_linked([cases[seed] for seed in linked], engines, Path(folder))
            yield from ((seed, cases[seed], each) for seed, each in zip(linked, found, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=int)
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="of the first program")
    parser.add_argument("--stop-after", type=int, default=5, metavar="N", help="differences")
    parser.add_argument("--no-shrink", action="store_true", help="print only the seed and the difference")
    parser.add_argument("--unsaved", action="store_true", help="leave out the programs that have a saver")
    parser.add_argument("--workflows", action="store_true", help="only the programs of the functional API")
    options = parser.parse_args()
    seeds, started, found = range(options.first, options.first + options.programs), time.monotonic(), 0

    def is_wanted(case):
        return not (options.unsaved and "saver = " in case.source or options.workflows and "@task" not in case.source)

    with Engines() as engines:
        for seed, case, difference in differences(seeds, engines, is_wanted):
            engines.counts["programs"] += 1
            if engines.counts["programs"] % BATCH == 0:
                print(f"{found} differences so far:", dict(engines.counts), file=sys.stderr, flush=True)
            if difference:
                found += 1
                print(f"=== seed {seed}", flush=True)
                print(difference if options.no_shrink else explain(case, difference, engines), end="\n\n", flush=True)
                if found == options.stop_after:
                    break
        print(f"{found} differences in {time.monotonic() - started:.0f} s:", dict(engines.counts))
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
