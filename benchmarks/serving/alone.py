"""CPU ms a run of load.py's graphs with no server: python alone.py FOLDER, on the project or on its compiled output."""

import asyncio
import importlib
import json
import sys
import time
from pathlib import Path

from load import WORKLOADS

RUNS = 300


async def cost(graph, given, modes):
    async def run(numbers):
        for number in numbers:
            async for _ in graph.astream(given, {"configurable": {"thread_id": str(number)}}, stream_mode=modes):
                pass

    await run(range(-20, 0))
    start = time.process_time()
    await run(range(RUNS))
    return round(1000 * (time.process_time() - start) / RUNS, 1)


def main(folder):
    sys.path.insert(0, str(folder))
    is_compiled = (folder / "graphgen-manifest.json").exists()
    saver = importlib.import_module(f"{'graphgen_runtime' if is_compiled else 'langgraph'}.checkpoint.memory")
    importlib.import_module("langchain_core.runnables")  # as in a server, where it makes each run report to callbacks
    for name, module in ("echo", "plain"), ("chat", "chat"):
        graph = getattr(importlib.import_module(module), name).copy({"checkpointer": saver.InMemorySaver()})
        given, modes, *_ = WORKLOADS[name]
        used = asyncio.run(cost(graph, given, [mode.removesuffix("-tuple") for mode in modes]))
        print(json.dumps({"graph": name, "clients": 0, "server_cpu_ms_per_run": used}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
