"""Compare graphgen with LangGraph on many random programs: `python -m tests.differential 1000`."""

import argparse
import random
import sys
import time

from tests.differential.compare import Case, Engines
from tests.differential.shrink import explain


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=int)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first program")
    parser.add_argument("--stop-after", type=int, default=5, help="differences")
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--unsaved", action="store_true", help="leave out the programs that have a saver")
    options = parser.parse_args()
    started, found = time.monotonic(), 0
    with Engines() as engines:
        for seed in range(options.first, options.first + options.programs):
            case = Case.random(random.Random(seed).randrange)
            if options.unsaved and "saver = " in case.source:
                continue
            engines.counts["programs"] += 1
            if difference := engines.difference(case):
                found += 1
                if not options.no_shrink:
                    difference = explain(case, difference, engines)
                print(f"=== seed {seed}\n{difference}\n", flush=True)
                if found == options.stop_after:
                    break
        print(f"{found} differences in {time.monotonic() - started:.0f} s:", dict(engines.counts))
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
