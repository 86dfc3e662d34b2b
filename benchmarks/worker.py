"""Import one workload, report its first result, then time one batch for each line on stdin.

It imports nothing that Python has not loaded already, so cold start and memory are the workload's own.
"""

import os
import sys
import time

BATCH_SECONDS = 0.1
CO_COROUTINE = 0x80


def peak_megabytes():
    if sys.platform == "linux":  # ru_maxrss there starts at the parent's peak
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def load(program, as_floor=False):
    floors = __import__("floors") if as_floor else None
    sys.path[0], name = os.path.split(program.removesuffix(".py"))
    run = getattr(floors, name)(__import__(name)) if as_floor else __import__(name).run
    if not run.__code__.co_flags & CO_COROUTINE:
        return run
    import asyncio

    loop = asyncio.new_event_loop()
    return lambda: loop.run_until_complete(run())


if "--late" in sys.argv:
    __import__("graphgen_runtime.aliases").aliases.install()
run = load(sys.argv[1], as_floor="--floor" in sys.argv)
print((run(), peak_megabytes(), "langgraph.pregel._loop" in sys.modules or "graphgen" in sys.modules), flush=True)
for _ in sys.stdin:
    calls, wall, cpu = 0, time.perf_counter(), time.process_time()
    while not calls or time.perf_counter() - wall < BATCH_SECONDS:
        result = run()
        calls += 1
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print((result, wall / calls, cpu / calls), flush=True)
