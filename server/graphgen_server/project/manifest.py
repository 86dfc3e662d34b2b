"""What the compiler recorded of langgraph.json, and the code that it names."""

import logging
import os
import sys
from dataclasses import dataclass
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from graphgen_server.errors import StartupError
from graphgen_server.project.auth import Access
from graphgen_server.project.graphs import GraphSource

log = logging.getLogger("graphgen.server")
MANIFEST = "graphgen-manifest.json"


class GraphEntry(Struct):
    path: str
    description: str | None = None


class AuthEntry(Struct):
    path: str


class Cors(Struct):
    allow_origins: list[str] = []
    allow_origin_regex: str | None = None
    allow_methods: list[str] = []
    allow_headers: list[str] = []
    allow_credentials: bool | None = None
    expose_headers: list[str] = []
    max_age: int = 600


class HeaderPatterns(Struct):
    includes: list[str] | None = None
    excludes: list[str] | None = None
    include: list[str] | None = None  # the documentation has had both spellings
    exclude: list[str] | None = None


class Http(Struct):
    app: str | None = None
    cors: Cors | None = None
    configurable_headers: HeaderPatterns | None = None
    middleware_order: Literal["auth_first", "middleware_first"] | None = None
    enable_custom_route_auth: bool = False
    mount_prefix: str | None = None
    disable_assistants: bool = False
    disable_threads: bool = False
    disable_runs: bool = False
    disable_store: bool = False
    disable_meta: bool = False
    disable_webhooks: bool = False


class WebhookUrls(Struct):
    allowed_domains: list[str] | None = None
    allowed_ports: list[int] | None = None
    require_https: bool = False
    max_url_length: int = 4096
    disable_loopback: bool = True
    disable_private_ips: bool = True


class Webhooks(Struct):
    url: WebhookUrls = field(default_factory=WebhookUrls)
    headers: dict[str, str] = {}
    env_prefix: str = "LG_WEBHOOK_"


class Store(Struct):
    index: dict[str, Any] | None = None
    ttl: dict[str, Any] | None = None


class Env(Struct):
    names: list[str] = []


class Served(Struct):
    graphs: dict[str, GraphEntry]
    auth: AuthEntry | None = None
    http: Http = field(default_factory=Http)
    webhooks: Webhooks = field(default_factory=Webhooks)
    store: Store = field(default_factory=Store)
    env: Env = field(default_factory=Env)
    not_served: list[str] = []


class _Manifest(Struct):
    targets: dict[str, str] = {}
    server: Served | None = None


@dataclass(frozen=True)
class Project:
    served: Served
    graphs: dict[str, GraphSource]
    access: Access
    app: Any
    store_options: dict[str, Any]


def read_manifest(folder: str) -> Served:
    path = Path(folder, MANIFEST)
    try:
        manifest = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Manifest)
    except OSError as error:
        raise StartupError(
            f"Cannot read {path}: {error.strerror}. Give a folder that `graphgen compile` wrote."
        ) from error
    except ValueError as error:
        raise StartupError(f"Cannot serve {path}: {error}. Correct langgraph.json, and compile again.") from error
    served = manifest.server or Served({name: GraphEntry(at) for name, at in manifest.targets.items() if ":" in at})
    if not served.graphs:
        raise StartupError(f"{path} names no graph. Compile a langgraph.json, or a target such as agent.py:graph.")
    if "encryption" in served.not_served:
        raise StartupError(
            "langgraph.json asks for `encryption`, which is not served: data would be stored in the clear."
        )
    return served


def load_project(folder: str, served: Served) -> Project:
    for key in served.not_served:
        log.warning("`%s` in langgraph.json is not served, and has no effect", key)
    if unset := [name for name in served.env.names if name not in os.environ]:
        log.warning("langgraph.json sets %s, which the environment lacks. See --env-file.", ", ".join(unset))
    sys.path.insert(0, os.path.abspath(folder))
    graphs = {name: GraphSource(name, _load(entry.path), entry.description) for name, entry in served.graphs.items()}
    store_options = {}
    if index := dict(served.store.index or {}):
        if index.pop("embed_is_code", False):
            index["embed"] = _load(index["embed"])
        store_options["index"] = index
    if served.store.ttl:
        store_options["ttl"] = served.store.ttl
    access = Access(_load(served.auth.path) if served.auth else None)
    return Project(served, graphs, access, served.http.app and _load(served.http.app), store_options)


def _load(path: str) -> Any:
    """An error in the project's own code keeps its traceback."""
    name, _, attributes = path.partition(":")
    module = import_module(name)
    try:
        return reduce(getattr, attributes.split("."), module) if attributes else module
    except AttributeError as error:
        raise StartupError(f"Cannot load {path}: {error}") from error
