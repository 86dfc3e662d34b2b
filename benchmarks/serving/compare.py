"""Run load.py on graphgen's server with each database, and on LangGraph's dev server, one after the other.

python -m benchmarks.serving.compare [--dev-server PATH/TO/langgraph] [--seconds 10]
"""

import argparse
import asyncio
import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.serving.load import WORKLOADS, measure, usage
from tests.support.postgres import postgres
from tests.support.served import SERVE, served

DEV_OPTIONS = "dev --host 127.0.0.1 --no-browser --no-reload --n-jobs-per-worker 50 --server-log-level ERROR".split()
DEV_ENV = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "LOG_LEVEL": "ERROR",
}


def rows(name, arguments):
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
        for clients in arguments.clients:
            for graph in WORKLOADS:
                row = asyncio.run(measure(server.url, graph, clients, arguments.seconds, [server.process.pid, *others]))
                yield {"server": name, **row, "server_mb": round(usage([server.process.pid])[1])}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dev-server", type=Path, help="the `langgraph` command, in an environment of its own")
    parser.add_argument("--databases", nargs="*", choices=["sqlite", "postgres"], default=["sqlite", "postgres"])
    parser.add_argument("--project", type=Path, default=Path(__file__).parent / "project")
    parser.add_argument("--clients", nargs="+", type=int, default=[1, 50])
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    for name in [*arguments.databases, *["dev"] * bool(arguments.dev_server)]:
        for row in rows(name, arguments):
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
