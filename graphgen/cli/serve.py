"""`graphgen serve`."""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from graphgen.cli.options import add_build_options
from graphgen.diagnostics import Diagnostic, refusal, shown

_FOLDER = ".graphgen"  # in the project; hidden, so that no compile copies it
_NEEDED = {
    "serve": "starlette uvicorn httptools orjson msgspec croniter httpx langgraph_sdk aiosqlite".split(),
    "serve,postgres": "psycopg psycopg_pool procrastinate".split(),
}
# The server checks these, and has their defaults.
_SERVER_OPTIONS = {
    "--host": ("HOST", "the address to listen on (default: 127.0.0.1); any but loopback needs auth, or --no-auth"),
    "--port": ("N", "(default: 2024)"),
    "--workers": ("N", "processes; more than one needs Postgres (default: 1)"),
    "--jobs": ("N", "runs at once, in each process (default: 64)"),
    "--max-pending": ("N", "runs that may wait (default: 10000)"),
    "--run-timeout": ("SECONDS", "stop a run that takes longer (default: 3600)"),
    "--drain-timeout": ("SECONDS", "how long runs get to reach a step's end when the server stops (default: 20)"),
    "--log-level": ("LEVEL", "debug, info, warning or error (default: info)"),
}


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "serve",
        help="compile a project, and serve it to LangGraph's clients",
        description=f"Compile the project into its folder {_FOLDER}, and serve it over HTTP until stopped.",
    )
    parser.add_argument("project", metavar="langgraph.json", nargs="?", default="langgraph.json")
    parser.add_argument(
        "--database", metavar="PATH|URL", help=f"a SQLite file or postgresql://... (default: {_FOLDER}/server.db)"
    )
    for flag, (metavar, text) in _SERVER_OPTIONS.items():
        parser.add_argument(flag, metavar=metavar, help=text)
    parser.add_argument(
        "--no-auth", action="store_true", help="listen beyond loopback although the project has no auth"
    )
    add_build_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from graphgen.build import compile_program

    settings = Path(os.path.abspath(arguments.project))
    settings = settings / "langgraph.json" if settings.is_dir() else settings
    if settings.suffix != ".json" or not settings.exists():
        remedy = 'Run this in a project that has one, or write one: {"graphs": {"agent": "./agent.py:graph"}}'
        raise refusal("this is no langgraph.json", settings, remedy)
    folder = settings.parent / _FOLDER
    database = arguments.database or str(folder / "server.db")
    is_url = "://" in database
    _check_installed("serve,postgres" if database.startswith(("postgres://", "postgresql://")) else "serve")

    build = compile_program(
        settings,
        folder / ("build" if settings.name == "langgraph.json" else f"build-{settings.stem}-json"),
        include=arguments.include,
        exercise=arguments.exercise,
        env_file=arguments.env_file,
        strict=arguments.strict,
        timeout=arguments.timeout,
    )
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")
    for warning in build.warnings:
        print(warning, file=sys.stderr)
    if build.leaves_files_out:
        print(_where_it_runs(build.output), file=sys.stderr)
    print(f"Compiled {shown(settings)} into {shown(build.output)}", flush=True)

    # -P keeps the working folder off the path, where the project's source would be found instead of the output.
    command = [sys.executable, "-P", "-m", "graphgen_server", str(build.output)]
    command.append(f"--database={database if is_url else os.path.abspath(database)}")
    for flag in _SERVER_OPTIONS:
        if (value := getattr(arguments, flag[2:].replace("-", "_"))) is not None:
            command.append(f"{flag}={value}")
    command += ["--no-auth"] * arguments.no_auth
    env = {**build.project.env, **os.environ}
    if paths := env.get("PYTHONPATH"):
        env["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    os.chdir(settings.parent)
    return _become(command, env)


def _where_it_runs(output: Path) -> Diagnostic:
    message = "the server runs in the project's folder, so a relative path still finds a file that was not copied"
    remedy = f"A path made from __file__ starts in {shown(output)}, and does not: give the program the file's own."
    return Diagnostic(message, None, remedy, "note")


def _check_installed(extras: str) -> None:
    modules = dict.fromkeys([*_NEEDED["serve"], *_NEEDED[extras]])
    if missing := [name for name in modules if find_spec(name) is None]:
        remedy = f'In the folder that graphgen was installed from, run: pip install ".[{extras}]"'
        raise refusal(f"the server needs packages that are not installed: {', '.join(missing)}", remedy=remedy)


def _become(command: list[str], env: dict[str, str]) -> int:
    """The server takes this process's place, so it gets the signals and keeps none of the compiler's memory."""
    sys.stderr.flush()
    if os.name == "nt":  # there, exec starts a new process and ends this one; Ctrl+C reaches both
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        return subprocess.call(command, env=env)
    os.execve(command[0], command, env)
