"""langgraph.json and env files."""

from __future__ import annotations

import io
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphgen.diagnostics import Diagnostic, Site, did_you_mean, refusal
from graphgen.project.files import read_text
from graphgen.project.model import absolute, portable
from graphgen.project.pyproject import find_member, workspace_members

_USED_KEYS = ("graphs", "dependencies", "source", "env", "$schema")
# Keys of LangGraph's server that graphgen's lacks.
_NOT_SERVED = {
    "checkpointer": "The server saves threads in its --database. Outside it, pass checkpointer= to compile().",
    "encryption": "What is stored is not encrypted. Outside the server, give the saver an EncryptedSerializer.",
    "priority": "The server starts runs in the order in which they came.",
    "ui": "Serve the components from your own app.",
    "ui_config": "Serve the components from your own app.",
}
_SERVED = ("auth", "http", "store", "webhooks")
_IMAGE_KEYS = (
    "python_version node_version api_version base_image image_distro dockerfile_lines pip_config_file pip_installer "
    "keep_pkg_tools"
).split()


@dataclass(frozen=True)
class LangGraphJson:
    graphs: dict[str, str]  # id -> "./path/to/file.py:name" or "pkg.module:name"
    local_dependencies: tuple[Path, ...]
    requirements: tuple[str, ...]  # the other dependencies
    workspace: Path | None
    env: dict[str, str]
    env_file: Path | None
    notes: tuple[Diagnostic, ...]
    server: dict[str, Any]  # what a server needs, with paths as they were written and no variable's value


def read_langgraph_json(path: Path, *, served: bool = False) -> LangGraphJson:
    """`served` says that the result is an output which a server can run."""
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

    notes = list(_unused_keys(settings, path, served))
    local, named = _dependencies(settings.get("dependencies") or [], path, notes)
    workspace, member = _source(settings.get("source"), path)
    env, env_file = settings.get("env") or {}, None
    if isinstance(env, str):
        env_file = absolute(path.parent / portable(env))
        env = read_env_file(env_file) if env_file.exists() else {}
        if not env_file.exists():  # usual in a fresh clone
            message = f'the "env" file {settings["env"]} does not exist, so the trace runs without it'
            notes.append(Diagnostic(message, Site(str(path)), severity="note"))
    elif not isinstance(env, dict):
        raise refusal('"env" is neither a path nor an object', path, 'Write it as ".env".')
    server = _for_server(settings, path) if served else {}
    folders = (*local, *member)
    return LangGraphJson(graphs, folders, named, workspace, _checked(env, path), env_file, tuple(notes), server)


def _for_server(settings: dict[str, Any], path: Path) -> dict[str, Any]:
    server: dict[str, Any] = {"graphs": {}}
    for name, entry in settings["graphs"].items():
        description = entry.get("description") if isinstance(entry, dict) else None
        if not isinstance(description, str | None):
            raise refusal(f'the description of the graph "{name}" is not a string', path, "Put it in quotes.")
        server["graphs"][name] = {"description": description}
    for key in filter(settings.get, _SERVED):
        if not isinstance(settings[key], dict):
            raise refusal(f'"{key}" is not an object', path, f'Write it as "{key}": {{...}}.')
        server[key] = settings[key]
    if env := settings.get("env"):
        if isinstance(env, dict):
            server["env"] = {"names": sorted(env)}
        else:  # the output holds no path of the build machine
            server["env"] = {"file": Path(portable(env)).name if os.path.isabs(env) else portable(env)}
    if not_served := list(filter(settings.get, _NOT_SERVED)):
        server["not_served"] = not_served
    return server


def _unused_keys(settings: dict[str, Any], path: Path, served: bool) -> Iterator[Diagnostic]:
    def warning(message: str, remedy: str) -> Diagnostic:
        return Diagnostic(message, Site(str(path)), remedy, "warning")

    given = [key for key, value in settings.items() if key not in _USED_KEYS and value not in (None, [], {})]
    for key in given:
        if key in _NOT_SERVED:
            yield warning(f'"{key}" sets up LangGraph\'s server, so it has no effect here', _NOT_SERVED[key])
        elif key in _SERVED:
            if not served:
                remedy = "`graphgen serve` uses it, and `graphgen compile` records it in a folder."
                yield warning(f'"{key}" sets up the server, so it has no effect here', remedy)
        elif key not in _IMAGE_KEYS:
            remedy = did_you_mean(key, [*_USED_KEYS, *_SERVED, *_NOT_SERVED, *_IMAGE_KEYS])
            yield warning(f'graphgen does not know the key "{key}", so it has no effect here', remedy)
    if image := ", ".join(f'"{key}"' for key in given if key in _IMAGE_KEYS):
        yield warning(f"the settings of LangGraph's image have no effect here: {image}", "Apply them to your own.")
    entries = (entry for entry in settings["graphs"].values() if isinstance(entry, dict))
    keys = dict.fromkeys(key for entry in entries for key in entry if key not in ("path", "description"))
    if extra := ", ".join(f'"{key}"' for key in keys):
        yield warning(f'of a graph\'s entry only "path" and "description" are used, and not {extra}', "")


def _dependencies(listed: Any, path: Path, notes: list[Diagnostic]) -> tuple[list[Path], tuple[str, ...]]:
    """The local folders, and the requirements."""
    if not isinstance(listed, list) or not all(isinstance(entry, str) for entry in listed):
        raise refusal('"dependencies" is not a list of strings', path, 'Write it as ["."].')
    local, named = [], []
    for entry in listed:
        written = portable(entry)
        if not written.startswith(".") and ("/" not in written or "@" in written.partition("/")[0]):
            named.append(entry)
        elif os.path.isdir(folder := absolute(path.parent / re.sub(r"\[[\w, -]*\]$", "", written))):
            local.append(folder)
        else:
            # Only its last part is shown, since an address may hold a token.
            message = f'the dependency "{written.rstrip("/").rpartition("/")[2]}" is no folder here, and is not copied'
            notes.append(Diagnostic(message, Site(str(path)), "If the program needs it, install it.", "warning"))
    return local, tuple(named)


def _source(source: Any, path: Path) -> tuple[Path | None, list[Path]]:
    """The root of the uv workspace, and the project in it that is deployed."""
    if source is None:
        return None, []
    if not isinstance(source, dict) or source.get("kind") != "uv":
        raise refusal('"source" is not of the kind "uv"', path, 'Write it as {"kind": "uv", "root": "."}.')
    root = absolute(path.parent / portable(str(source.get("root") or ".")))
    if not os.path.isfile(root / "pyproject.toml"):
        raise refusal('the "root" of "source" has no pyproject.toml', path, "Give the path of the uv project.")
    if not source.get("package"):
        around = [each for each in workspace_members(root).values() if path.is_relative_to(each)]
        return root, [max(around, key=lambda each: len(each.parts), default=root)]
    member = find_member(root, str(source["package"]))
    if member is None:
        remedy = did_you_mean(str(source["package"]), workspace_members(root))
        raise refusal(f'the workspace has no package "{source["package"]}"', path, remedy)
    return root, [member]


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
