"""Run load.py on graphgen's server with each database, and on LangGraph's dev server, in turns. Print the medians.

python -m benchmarks.serving.compare [--dev-server PATH/TO/langgraph] [--rounds 3] [--seconds 10]

The dev server runs where only loopback exists, which needs `unshare` and `ip`.
"""

import argparse
import asyncio
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.serving.load import WORKLOADS, measure, usage
from graphgen import compile_program
from tests.support.postgres import postgres
from tests.support.served import ENV, SERVE, served

HERE = Path(__file__).parent
CLIENTS = 50
DEV_OPTIONS = "dev --host 127.0.0.1 --no-browser --no-reload --n-jobs-per-worker 50 --server-log-level ERROR".split()
DEV_ENV = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "LOG_LEVEL": "ERROR",
}
OFFLINE = ("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


def server_rows(name, arguments):
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder = shutil.copytree(arguments.project, scratch / "project", copy_function=shutil.copyfile)
        folder.chmod(0o700)
        command, env, others = SERVE, {}, []
        if name == "postgres":
            cluster = stack.enter_context(postgres(fsync=True))
            command, others = (*SERVE, "--database", cluster.url()), [cluster.pid]
        elif name == "dev":
            command, env = (arguments.dev_server.absolute(), *DEV_OPTIONS), DEV_ENV
        server = stack.enter_context(served(*command, cwd=folder, env=env))
        for graph, clients in ("chat", 1), *((graph, CLIENTS) for graph in WORKLOADS):
            row = asyncio.run(measure(server.url, graph, clients, arguments.seconds, [server.process.pid, *others]))
            yield row | {"server_mb": round(usage([server.process.pid])[1])}


def printed_rows(*command):
    return map(json.loads, subprocess.check_output(command, env=ENV, text=True).splitlines())


def rows(name, arguments, build):
    if name == "dev":
        return printed_rows(*OFFLINE, sys.executable, "-m", __spec__.name, *sys.argv[1:], "--is-offline")
    if name.endswith("no server"):
        return printed_rows(sys.executable, HERE / "alone.py", build if "compiled" in name else HERE / "project")
    return server_rows(name, arguments)


def line(name, found):
    def median(pick, graphs, *clients):
        chosen = [[pick(row) for row in found if row["graph"] == at and row["clients"] in clients] for at in graphs]
        return " / ".join(f"{statistics.median(values):g}" for values in chosen if values)

    cells = [
        median(lambda row: row["server_cpu_ms_per_run"], WORKLOADS, CLIENTS, 0),
        median(lambda row: round(row["runs_per_s"]), WORKLOADS, CLIENTS),
        median(lambda row: row["first_token_ms"]["p50"], ["chat"], 1),
        median(lambda row: row["server_mb"], ["chat"], CLIENTS),
    ]
    return f"| {' | '.join([name, *cells])} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dev-server", type=Path, help="the `langgraph` command, in an environment of its own")
    parser.add_argument("--databases", nargs="*", choices=["sqlite", "postgres"], default=["sqlite", "postgres"])
    parser.add_argument(
        "--project", type=Path, default=HERE / "project", help="another with `echo` and `chat` to serve"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--is-offline", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.is_offline:
        return print(*map(json.dumps, server_rows("dev", arguments)), sep="\n")
    names = [*arguments.databases, *["dev"] * bool(arguments.dev_server), "compiled, no server", "LangGraph, no server"]
    found = {name: [] for name in names}
    with tempfile.TemporaryDirectory() as scratch:
        compile_program(HERE / "project" / "langgraph.json", build := Path(scratch, "build"))
        for name in names * arguments.rounds:
            for row in rows(name, arguments, build):
                print(name, json.dumps(row), file=sys.stderr)
                found[name].append(row)
    print("| | CPU ms a run | Runs a second | First token, ms | Memory, MB |\n| --- | --- | --- | --- | --- |")
    print(*(line(name, found[name]) for name in names), f"\nLoad average: {os.getloadavg()[1]:.1f}", sep="\n")
    if any(row.get("failed") for name in names for row in found[name]):
        sys.exit("Some runs failed: see above.")


if __name__ == "__main__":
    main()
