"""langgraph.json, env files and pyproject.toml."""

from __future__ import annotations

import io
import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphgen.diagnostics import CompileError, Diagnostic, Site, refusal
from graphgen.project.files import read_text
from graphgen.project.model import absolute

# Keys that set up LangGraph's server, which is not part of a compiled program.
_SERVER_KEYS = {
    "checkpointer": "Pass checkpointer= to compile(), or set graph.checkpointer.",
    "store": "Pass store= to compile(), or set graph.store.",
    "auth": "Authenticate in the program that serves the graph.",
    "http": "Serve the graph from your own app, and give that module as another target.",
}


@dataclass(frozen=True)
class LangGraphJson:
    graphs: dict[str, str]  # id -> "./path/to/file.py:name" or "pkg.module:name"
    local_dependencies: tuple[Path, ...]
    requirements: tuple[str, ...]  # the other dependencies
    env: dict[str, str]
    env_file: Path | None
    notes: tuple[Diagnostic, ...]


def read_langgraph_json(path: Path) -> LangGraphJson:
    try:
        settings = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        remedy = "Fix it. JSON has no comments or trailing commas."
        raise refusal(f"this is not JSON: {error.msg}", Site(str(path), error.lineno), remedy) from None
    except RecursionError:
        raise refusal("this JSON nests too deeply", path, "Give the project's langgraph.json.") from None

    graphs = settings.get("graphs") if isinstance(settings, dict) else None
    if not isinstance(graphs, dict) or not graphs:
        raise refusal('this file lists no "graphs"', path, 'Add "graphs": {"agent": "./agent.py:graph"}.')
    graphs = {name: entry.get("path") if isinstance(entry, dict) else entry for name, entry in graphs.items()}
    for name, entry in graphs.items():
        if not isinstance(entry, str) or not entry.strip():
            raise refusal(f'the graph "{name}" has no path', path, 'Write it as "./agent.py:graph".')

    dependencies = settings.get("dependencies") or []
    if not isinstance(dependencies, list) or not all(isinstance(entry, str) for entry in dependencies):
        raise refusal('"dependencies" is not a list of strings', path, 'Write it as ["."].')
    local = [absolute(path.parent / entry) for entry in dependencies if entry.startswith(".")]

    notes = [
        Diagnostic(f'"{key}" sets up LangGraph\'s server, so it has no effect here', Site(str(path)), remedy, "warning")
        for key, remedy in _SERVER_KEYS.items()
        if settings.get(key)
    ]
    env, env_file = settings.get("env") or {}, None
    if isinstance(env, str):
        env_file = absolute(path.parent / env)
        env = read_env_file(env_file) if env_file.exists() else {}
        if not env_file.exists():  # usual in a fresh clone
            message = f'the "env" file {settings["env"]} does not exist, so the trace runs without it'
            notes.append(Diagnostic(message, Site(str(path)), severity="note"))
    elif not isinstance(env, dict):
        raise refusal('"env" is neither a path nor an object', path, 'Write it as ".env".')
    named = tuple(entry for entry in dependencies if not entry.startswith("."))
    return LangGraphJson(graphs, tuple(filter(Path.is_dir, local)), named, _checked(env, path), env_file, tuple(notes))


def read_env_file(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    text = read_text(path)
    for entry in parse_stream(io.StringIO(text)):
        if entry.error:
            found = entry.original.string
            line = entry.original.line + found[: len(found) - len(found.lstrip())].count("\n")
            raise refusal("this line is not NAME=value", Site(str(path), line), "Fix it, or start it with #.")
    return _checked(dotenv_values(stream=io.StringIO(text)), path)


def _checked(env: dict[str, Any], path: Path) -> dict[str, str]:
    values = {name: value if isinstance(value, str) else json.dumps(value) for name, value in env.items()}
    if any(not name or "=" in name or "\0" in name + value for name, value in values.items()):
        remedy = "Save the file as UTF-8, and keep = out of names."
        raise refusal("a variable has a NUL character or an invalid name", path, remedy)
    return {name: value for name, value in values.items() if env[name] is not None}


def source_folders(folder: Path) -> list[Path]:
    """The folders under a project that hold its top-level packages: `src`, and any that pyproject.toml names."""
    named = ["src"]
    match _pyproject(folder).get("tool"):
        case {"setuptools": {"package-dir": dict(places)}}:
            named += [f"{where}/.." if package else where for package, where in places.items() if "." not in package]
        case {"setuptools": {"packages": {"find": {"where": list(wheres)}}}}:
            named += wheres
        case {"poetry": {"packages": list(packages)}}:
            named += [package.get("from", ".") for package in packages if isinstance(package, dict)]
        case {"hatch": {"build": {"targets": {"wheel": {"packages": list(packages)}}}}}:
            named += [f"{package}/.." for package in packages]
    return [path for name in named if (path := absolute(folder / str(name))).is_dir() and path != folder]


def declared_dependencies(folder: Path) -> tuple[str, ...]:
    match _pyproject(folder):
        case {"project": {"dependencies": list(listed)}}:
            return tuple(map(str, listed))
        case {"tool": {"poetry": {"dependencies": dict(named)}}}:
            return tuple(name for name in named if name != "python")
    return tuple(line.partition(" #")[0].strip(" \\") for line in _hint(folder / "requirements.txt").splitlines())


def _pyproject(folder: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_hint(folder / "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return {}


def _hint(file: Path) -> str:
    """The text of a file that the program itself never reads, and that the compiler can do without."""
    try:
        return read_text(file)
    except CompileError:
        return ""
