"""What a graph is given: the client's part of a config, and the server's, which no client may set."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from graphgen_runtime.values.control import Command
from graphgen_runtime.values.send import Send
from graphgen_server import bodies
from graphgen_server.bodies import Json
from graphgen_server.errors import Refusal
from graphgen_server.project.auth import User
from graphgen_server.project.manifest import HeaderPatterns

IDS = ("thread_id", "run_id", "graph_id", "assistant_id")
PLACE = bodies.Checkpoint.__struct_fields__
_RESERVED = frozenset(
    (*IDS, "langgraph_auth_user", "langgraph_auth_user_id", "langgraph_auth_permissions", "langgraph_request_id")
)
_SECRET_HEADERS = ("authorization", "proxy-authorization", "x-api-key")


def unreserved(given: Json | None) -> Json:
    return {key: value for key, value in (given or {}).items() if key not in _RESERVED and not key.startswith("__")}


def clients_config(given: Json, context: Json | None) -> tuple[Json, Json, Json]:
    """The config and the context, each filled in from the other, and the checkpoint that the config names."""
    config = {
        key: value
        for key, value in msgspec.structs.asdict(bodies.checked(given, bodies.Config, "config")).items()
        if value is not None
    }
    # The runtime would move other keys into `configurable`, or take them for its own.
    others = {key: given[key] for key in given if key not in (*bodies.Config.__struct_fields__, "callbacks")}
    values = config.pop("configurable", {}) | others
    ids = {key: value for key, value in (context or values).items() if key in IDS}  # a context may have such fields
    values = unreserved(values)
    place = bodies.checked(values, bodies.Checkpoint, "config.configurable").keys()
    values, context = _without_place(values), _without_place(unreserved(context))
    if values and context:
        raise Refusal(400, "Give `context` or `config.configurable`, and not both: each is filled in from the other.")
    if values := values or context:
        config["configurable"] = values
    return config, values | ids, place


def _without_place(values: Json) -> Json:
    return {key: value for key, value in values.items() if key not in PLACE}


def layered(below: Json, above: Json) -> Json:
    merged = {key: {**below.get(key, {}), **above.get(key, {})} for key in ("configurable", "metadata")}
    return {**below, **above, **merged}


def from_headers(patterns: HeaderPatterns | None, headers: Iterable[tuple[bytes, bytes]]) -> Json:
    if patterns is None:
        return {}
    included = [*(patterns.includes or ()), *(patterns.include or ())]
    excluded = [*(patterns.excludes or ()), *(patterns.exclude or ()), *_SECRET_HEADERS]

    def matches(name: str, among: list[str]) -> bool:
        return any(fnmatchcase(name, pattern.lower()) for pattern in among)

    named = {name.decode("latin-1"): value.decode("latin-1") for name, value in headers}
    chosen = {name: value for name, value in named.items() if matches(name, included) and not matches(name, excluded)}
    return _without_place(unreserved(chosen))


def with_user(config: Json, user: User | None) -> Json:
    configurable = {**config.get("configurable", {})}
    if user is not None:
        configurable.setdefault("user_id", user.identity)
    configurable["langgraph_auth_user"] = user
    configurable["langgraph_auth_user_id"] = user.identity if user else ""
    configurable["langgraph_auth_permissions"] = user.permissions if user else []
    return {**config, "configurable": configurable}


def place_of(checkpoint: bodies.Checkpoint | None, checkpoint_id: str | None = None) -> Json:
    return (checkpoint.keys() if checkpoint else {}) | ({"checkpoint_id": checkpoint_id} if checkpoint_id else {})


def checkpoint_of(config: Json | None) -> Json | None:
    keys = config["configurable"] if config else {}
    return {key: keys[key] for key in ("thread_id", *PLACE) if key in keys} or None


def as_command(given: bodies.Command) -> Any:
    targets = given.goto if isinstance(given.goto, list) else [given.goto] if given.goto else []
    goto = [target if isinstance(target, str) else Send(target.node, target.input) for target in targets]
    return Command(update=given.update, resume=given.resume, goto=goto or ())
