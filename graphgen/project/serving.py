"""The code that langgraph.json names for a server, and the server's settings as the manifest records them."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from graphgen.diagnostics import refusal
from graphgen.project.model import Target

_EMBED = "store.index.embed"
_CODE = ("auth.path", "http.app", _EMBED)
_STUDIO_KEYS = {"disable_studio_auth", "openapi"}


def code_named(server: Mapping[str, Any], path: Path) -> Iterator[tuple[str, str]]:
    """Each setting that names code, with its text."""
    for setting in _CODE:
        holder, key = _place_of(setting, server)
        text = holder.get(key) if isinstance(holder, Mapping) else holder
        # A misspelt "path" must not give a server with no auth.
        if text is None and not (setting == "auth.path" and set(server.get("auth", ())) - _STUDIO_KEYS):
            continue
        if not isinstance(holder, Mapping) or not isinstance(text, str):
            raise refusal(f'"{setting}" is missing or is not a string', path, 'Write it as "./file.py:name".')
        if setting != _EMBED or not _names_a_model(text):
            yield setting, text


def recorded(servers: Sequence[Mapping[str, Any]], targets: Sequence[Target]) -> dict[str, Any]:
    """The settings of all the files that were given, with `module:name` wherever they had a path."""
    merged: dict[str, Any] = {}
    graphs: dict[str, Any] = {}
    for server in servers:
        merged |= copy.deepcopy(dict(server))
        graphs |= server.get("graphs", {})
    if not merged:
        return {}
    merged["graphs"] = {
        each.graph_id: {"path": str(each), **graphs[each.graph_id]} for each in targets if each.graph_id
    }
    named = {each.setting: each for each in targets if each.setting}
    for setting, _ in list(code_named(merged, Path())):
        holder, key = _place_of(setting, merged)
        holder[key] = str(named[setting])
        if setting == _EMBED:
            holder["embed_is_code"] = True
    return merged


def _place_of(setting: str, server: Mapping[str, Any]) -> tuple[Any, str]:
    *outer, key = setting.split(".")
    holder: Any = server
    for name in outer:
        holder = holder.get(name) if isinstance(holder, Mapping) else holder
    return holder, key


def _names_a_model(text: str) -> bool:
    """Such as "openai:text-embedding-3-small". A provider's name has no dot or slash, and a file's has."""
    return not any(mark in text.partition(":")[0] for mark in "./\\") or ":" not in text
