"""The store that graphs and clients share."""

import logging
from functools import cache
from typing import Any

import orjson
from starlette.responses import Response

from graphgen_server import bodies
from graphgen_server.bodies import Json
from graphgen_server.encoding import searchable
from graphgen_server.errors import Refusal, Unavailable, invalid
from graphgen_server.routes.call import Call, answer, no_content

log = logging.getLogger("graphgen.server")


async def _allowed(call: Call, action: str, namespace: list[str] | None, **value: Any) -> Json:
    """Items have no metadata to filter on. A handler keeps users apart by changing the namespace."""
    value["namespace"] = None if namespace is None else tuple(namespace)
    if await call.allow("store", action, value):
        _note_filter()
    return value | {"namespace": tuple(value["namespace"] or ())}


@cache
def _note_filter() -> None:
    log.warning(
        "An auth handler gave a filter for the store, which has no effect: every user can reach every item. "
        "Add an @auth.on.store handler that checks or changes value['namespace']."
    )


async def _ask(call: Call, method: str, *arguments: Any, **keywords: Any) -> Any:
    try:
        return await getattr(call.server.backend.store, method)(*arguments, **keywords)
    except Unavailable:
        raise
    except (ValueError, TypeError, ArithmeticError, NotImplementedError) as error:
        raise invalid(str(error)) from error
    except Exception as error:
        log.exception("The store failed")
        raise Refusal(502, f"The store or its embedding model failed with {type(error).__name__}") from error


def _storable(value: Any) -> Any:
    return orjson.loads(searchable(value))


async def put(call: Call) -> Response:
    asked = await call.body(bodies.ItemPut)
    if not asked.namespace:
        raise invalid("`namespace` needs at least one label")
    index = None if asked.index is True else asked.index
    value = await _allowed(call, "put", asked.namespace, key=asked.key, value=asked.value, index=index, ttl=asked.ttl)
    expiry = {} if value.get("ttl") is None else {"ttl": value["ttl"]}
    await _ask(call, "aput", value["namespace"], value["key"], _storable(value["value"]), value["index"], **expiry)
    return no_content()


async def get(call: Call) -> Response:
    path = call.request.query_params.get("namespace")
    given = {**call.request.query_params, "namespace": path.split(".") if path else []}
    asked = bodies.parse(given, bodies.ItemKey, strict=False)
    value = await _allowed(call, "get", asked.namespace, key=asked.key)
    return answer(await _ask(call, "aget", value["namespace"], value["key"], refresh_ttl=asked.refresh_ttl))


async def delete(call: Call) -> Response:
    asked = await call.body(bodies.ItemKey)
    value = await _allowed(call, "delete", asked.namespace, key=asked.key)
    await _ask(call, "adelete", value["namespace"], value["key"])
    return no_content()


async def search(call: Call) -> Response:
    asked = await call.body(bodies.ItemsSearch)
    options = {name: getattr(asked, name) for name in ("filter", "limit", "offset", "query")}
    value = await _allowed(call, "search", asked.namespace_prefix, **options)
    options = _storable({name: value.get(name) for name in options})
    return answer({"items": await _ask(call, "asearch", value["namespace"], **options, refresh_ttl=asked.refresh_ttl)})


async def namespaces(call: Call) -> Response:
    asked = await call.body(bodies.NamespacesSearch)
    options = {name: getattr(asked, name) for name in ("max_depth", "limit", "offset")}
    value = await _allowed(
        call, "list_namespaces", asked.prefix, suffix=asked.suffix and tuple(asked.suffix), **options
    )
    options = {name: value.get(name) for name in (*options, "suffix")}
    return answer({"namespaces": await _ask(call, "alist_namespaces", prefix=value["namespace"], **options)})
