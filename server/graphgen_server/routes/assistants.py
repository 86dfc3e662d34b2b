"""Assistants, their versions, and the descriptions of their graphs."""

import logging
from collections.abc import Callable
from typing import Annotated, Any, NotRequired, Required, get_args, get_origin
from uuid import UUID

import orjson
from starlette.responses import Response

from graphgen_server import bodies
from graphgen_server.bodies import Json
from graphgen_server.clock import new_id
from graphgen_server.encoding import searchable, text
from graphgen_server.errors import Refusal, not_found
from graphgen_server.routes.call import Call, answer, check_select, listing, no_content, page_of
from graphgen_server.runs import states, stopping
from graphgen_server.runs.config import clients_config
from graphgen_server.runs.orders import assistant_id_of, assistants_config
from graphgen_server.storage import assistants, threads
from graphgen_server.storage.database import Row
from graphgen_server.storage.where import Filter, Where

log = logging.getLogger("graphgen.server")
_FIELDS = ("assistant_id", *assistants.VERSIONED, "created_at", "updated_at")


def _id(call: Call) -> str:
    return assistant_id_of(call.server, call.request.path_params["assistant_id"])


async def _read_filter(call: Call, assistant_id: str) -> Filter:
    """A handler may refuse a graph's own assistant. But that has no owner, so a filter does not hide it."""
    filter = await call.allow("assistants", "read", {"assistant_id": UUID(assistant_id), "metadata": {}})
    return None if assistant_id in call.server.defaults else filter


async def _readable(call: Call) -> Row:
    return await assistants.get(call.database, _id(call), await _read_filter(call, _id(call)))


async def create(call: Call) -> Response:
    asked = await call.body(bodies.AssistantCreate)
    call.server.source(asked.graph_id)
    assistant_id, name = str(asked.assistant_id or new_id()), asked.name or "Untitled"
    config, context, _ = clients_config(asked.config or {}, asked.context)
    value: Json = {"assistant_id": UUID(assistant_id), "graph_id": asked.graph_id, "name": name}
    value |= {"config": config, "context": context, "metadata": asked.metadata, "if_exists": asked.if_exists}
    filter = await call.allow("assistants", "create", value)
    contents = value["config"], value["context"], value.get("metadata") or {}
    assistant = assistants.first_version(assistant_id, asked.graph_id, name, asked.description, *contents)
    if assistant_id not in call.server.defaults:  # everyone's runs would get its config
        async with call.database.transaction() as tx:
            if await assistants.insert(tx, assistant):
                return answer(assistants.shown(assistant))
    if asked.if_exists == "do_nothing" and await assistants.find(call.database, assistant_id, filter):
        if found := await assistants.find(call.database, assistant_id, await _read_filter(call, assistant_id)):
            return answer(assistants.shown(found))
    raise Refusal(409, f"Assistant {assistant_id} exists already")


async def get(call: Call) -> Response:
    return answer(assistants.shown(await _readable(call)))


async def update(call: Call) -> Response:
    assistant_id, asked = _id(call), await call.body(bodies.AssistantChange)
    if asked.graph_id:
        call.server.source(asked.graph_id)
    config, context, _ = clients_config(asked.config or {}, asked.context)
    value: Json = {"assistant_id": UUID(assistant_id), "graph_id": asked.graph_id, "name": asked.name}
    value |= {"config": config, "context": context, "metadata": asked.metadata}
    filter = await call.allow("assistants", "update", value)
    changes = {name: given for name in ("graph_id", "name", "description") if (given := getattr(asked, name))}
    async with call.database.transaction() as tx:
        assistant = await assistants.get(tx, assistant_id, filter, lock=True)
        if asked.config is not None or asked.context is not None:
            kept = orjson.loads(assistant["config"]) if asked.config is None else {}
            kept.pop("configurable", None)
            changes["config"] = text(kept | value["config"])
        if asked.context is not None or "configurable" in (asked.config or ()) or value["context"]:
            changes["context"] = text(value["context"])
        changes["metadata"] = searchable(orjson.loads(assistant["metadata"]) | (value.get("metadata") or {}))
        return answer(assistants.shown(await assistants.add_version(tx, assistant, changes)))


async def delete(call: Call) -> Response:
    assistant_id, with_threads = _id(call), call.query("delete_threads", bool, False)
    filter = await call.allow("assistants", "delete", {"assistant_id": UUID(assistant_id)})
    async with call.database.transaction() as tx:
        await assistants.get(tx, assistant_id, filter, lock=True)
        await assistants.delete(tx, assistant_id)
    if with_threads:
        found = threads.visible(call.database, None).contains("metadata", {"assistant_id": assistant_id})
        for thread in await call.database.all(f"SELECT thread_id FROM threads WHERE {found}", found.parameters):
            try:
                filter = await call.thread_filter("delete", thread["thread_id"])
            except Refusal:
                continue  # another user's
            await stopping.delete_thread(call.server, thread["thread_id"], filter)
    return no_content()


async def _matching(call: Call, asked: bodies.AssistantsSearch) -> Where:
    value = {name: getattr(asked, name) for name in ("graph_id", "metadata", "limit", "offset")}
    found = Where(call.database).allowed(await call.allow("assistants", "search", value))
    if asked.name:  # any part of it, in any case
        found.add("replace(lower(name), lower(?), '') <> lower(name)", [asked.name])
    found.among("graph_id", list(call.server.project.graphs))  # those of a graph that is gone cannot run
    return found.equal(graph_id=asked.graph_id).contains("metadata", value.get("metadata"))


async def search(call: Call) -> Response:
    asked = await call.body(bodies.AssistantsSearch)
    check_select(asked.select, _FIELDS)
    rows = await (await _matching(call, asked)).page("assistants", page_of(asked, asked.sort_by))
    return listing(asked, rows, assistants.shown)


async def count(call: Call) -> Response:
    return answer(await (await _matching(call, await call.body(bodies.AssistantsSearch))).count("assistants"))


async def versions(call: Call) -> Response:
    asked = await call.body(bodies.VersionsSearch)
    check_select(asked.select, _FIELDS)
    found = Where(call.database).equal(assistant_id=(await _readable(call))["assistant_id"])
    rows = await found.contains("metadata", asked.metadata).page("assistant_versions", page_of(asked, "version"))
    return listing(asked, rows, assistants.shown)


async def set_latest(call: Call) -> Response:
    assistant_id, number = _id(call), (await call.body(bodies.VersionChoice)).version
    value = {"assistant_id": UUID(assistant_id), "version": number, "metadata": {}}
    filter = await call.allow("assistants", "update", value)
    async with call.database.transaction() as tx:
        assistant = await assistants.get(tx, assistant_id, filter, lock=True)
        version = await Where(tx).equal(assistant_id=assistant_id, version=number).first("assistant_versions")
        if version is None:
            raise not_found("Version", str(number))
        return answer(assistants.shown(await assistants.make_current(tx, assistant, version)))


async def _described(call: Call, describe: Callable[[str, Any, Json], Any]) -> Response:
    assistant = await _readable(call)
    config, graph_id = assistants_config(assistant), assistant["graph_id"]
    config["configurable"] |= call.header_keys() | {"assistant_id": assistant["assistant_id"]}
    async with states.opened(call.server, graph_id, "assistants.read", config, call.user) as graph:
        return answer(describe(graph_id, graph, config))


async def drawing(call: Call) -> Response:
    xray = call.query("xray", bodies.Count | bool, False)

    def draw(graph_id: str, graph: Any, config: Json) -> Json:
        drawn = graph.get_graph(config, xray=xray).to_json()
        for node in drawn["nodes"]:
            if isinstance(node.get("data"), dict):
                node["data"].pop("id", None)  # the path of a class
        return drawn

    return await _described(call, draw)


def _unqualified(hint: Any) -> Any:
    """pydantic takes `NotRequired` only in a TypedDict, and agents' middleware writes it inside `Annotated`."""
    if get_origin(hint) is Annotated:
        return Annotated[_unqualified(hint.__origin__), *hint.__metadata__]
    return _unqualified(get_args(hint)[0]) if get_origin(hint) in (Required, NotRequired) else hint


def _state_schema(graph: Any) -> Json:
    from langchain_core.utils.pydantic import create_model_v2

    keys = graph.stream_channels_list
    fields = {key: (_unqualified(graph.channels[key].UpdateType), None) for key in keys if key != "__root__"}
    if not fields:
        return graph.get_output_jsonschema()
    return create_model_v2(graph.get_name("State"), field_definitions=fields).model_json_schema()


def _schemas(graph_id: str, graph: Any, config: Json) -> Json:
    makers = {
        "input_schema": lambda: graph.get_input_jsonschema(),
        "output_schema": lambda: graph.get_output_jsonschema(),
        "state_schema": lambda: _state_schema(graph),
        "config_schema": lambda: graph.get_context_jsonschema() or {},
        "context_schema": lambda: graph.get_context_jsonschema(),
    }
    found: Json = {"graph_id": graph_id}
    for name, make in makers.items():
        try:
            found[name] = make()
        except Exception as error:  # not every type has a JSON schema
            log.warning("Graph %r has no %s: %s", graph_id, name, error)
            found[name] = None
    return found


async def schemas(call: Call) -> Response:
    return await _described(call, _schemas)


async def subgraphs(call: Call) -> Response:
    options = {"namespace": call.request.path_params.get("namespace"), "recurse": call.query("recurse", bool, False)}

    def describe(graph_id: str, graph: Any, config: Json) -> Json:
        return {name: _schemas(graph_id, child, config) for name, child in graph.get_subgraphs(**options)}

    return await _described(call, describe)
