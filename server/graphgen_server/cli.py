"""The command: `python -m graphgen_server FOLDER`."""

import argparse
import logging
import math
import os
import socket
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from graphgen_server.addresses import is_loopback
from graphgen_server.errors import StartupError
from graphgen_server.settings import Settings
from graphgen_server.supervisor import FAILED_TO_START, supervise


def _number(kind: type, least: float, most: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= (value := kind(text)) <= most or value == math.inf:
            raise argparse.ArgumentTypeError(f"must be at least {least}" + f" and at most {most}" * (most < math.inf))
        return value

    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m graphgen_server", description="Serve a compiled project.")

    def option(name: str, help: str, **more: Any) -> None:
        default = getattr(Settings, name.replace("-", "_"))
        parser.add_argument(f"--{name}", default=default, help=f"{help} (default: {default})", **more)

    parser.add_argument("folder", metavar="FOLDER", help="the output of `graphgen compile langgraph.json`")
    option("host", "the address to listen on", metavar="H")
    option("port", "0 takes any that is free", type=_number(int, 0, 65535), metavar="N")
    parser.add_argument(
        "--database",
        metavar="PATH|URL",
        help="a SQLite file or a postgresql:// URL (default: FOLDER/.graphgen/server.db)",
    )
    option("workers", "processes; more than one needs Postgres", type=_number(int, 1, 256), metavar="N")
    option("jobs", "runs at once, in each process", type=_number(int, 1), metavar="N")
    option("max-pending", "unfinished runs, past which a new one gets 429", type=_number(int, 1), metavar="N")
    option("run-timeout", "how long a run may take", type=_number(float, 0.001), metavar="SECONDS")
    option("drain-timeout", "how long a step may take to end on SIGTERM", type=_number(float, 0), metavar="SECONDS")
    option("log-level", "`debug` logs each request", choices=("debug", "info", "warning", "error"))
    parser.add_argument("--env-file", metavar="PATH", help="a .env file, for variables that the environment lacks")
    parser.add_argument("--no-auth", action="store_true", help="listen beyond loopback though the project has no auth")
    parser.add_argument("--socket", type=int, help=argparse.SUPPRESS)  # a worker's, from its supervisor
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else list(argv)
    options = vars(_parser().parse_args(arguments))
    inherited = options.pop("socket")
    options["database"] = options["database"] or os.path.join(options["folder"], ".graphgen", "server.db")
    settings = Settings(**options)
    _set_up_logging(settings.log_level)
    try:
        _check(settings)
        listener = _listen(settings) if inherited is None else socket.socket(fileno=inherited)
        with listener:
            listener.set_inheritable(False)
            if settings.workers > 1 and inherited is None:
                return supervise(arguments, settings.workers, listener)
            _serve(settings, listener)
    except StartupError as error:
        print(f"error: {error}", file=sys.stderr)
        return FAILED_TO_START
    except Exception:  # the project's own, as a rule
        traceback.print_exc()
        return FAILED_TO_START
    except KeyboardInterrupt:
        return 130
    return 0


def _check(settings: Settings) -> None:
    if not settings.is_postgres and ("://" in settings.database or settings.database == ":memory:"):
        raise StartupError("--database takes the path of a SQLite file, or a URL that begins with postgresql://")
    if settings.workers > 1 and not settings.is_postgres:
        raise StartupError("Several workers need Postgres: add --database postgresql://..., or raise --jobs instead.")


def _serve(settings: Settings, listener: socket.socket) -> None:
    try:
        from graphgen_runtime import aliases

        aliases.install(real_storage=True)  # the stores are LangGraph's own, and test for its classes
        from graphgen_server import process
        from graphgen_server.project.manifest import read_manifest
    except ModuleNotFoundError as error:
        raise StartupError(f'Serving needs {error.name}. In graphgen\'s folder, run: pip install ".[serve]"') from error
    served = read_manifest(settings.folder)
    if not (is_loopback(settings.host) or served.auth or settings.no_auth):
        raise StartupError(
            f"On {settings.host or 'every address'}, anyone who can connect could read every thread. "
            "Set `auth` in langgraph.json, or pass --no-auth if something else guards the port."
        )
    if settings.env_file:
        _load_env(settings.env_file)
    process.run(settings, served, listener)


def _load_env(path: str) -> None:
    from dotenv import load_dotenv

    try:
        with open(path, encoding="utf-8-sig") as stream:
            load_dotenv(stream=stream)
    except (OSError, ValueError) as error:
        raise StartupError(f"Cannot read {path}: {error}") from error


def _listen(settings: Settings) -> socket.socket:
    """Bound, and not yet listening: until a worker is ready, a client is refused at once."""
    try:
        found = socket.getaddrinfo(
            settings.host or None, settings.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )
        family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise StartupError(
            f"Cannot listen on {settings.host}:{settings.port}: {error}. See --host and --port."
        ) from error
    return listener


def _set_up_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    libraries = "info" if level == "debug" else "warning"
    for name, least in ("graphgen.server", level), ("uvicorn", libraries), ("psycopg.pool", libraries):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(least.upper())
