"""One request to the API, and the plain answers to it."""

import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any
from uuid import UUID

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from graphgen_server import bodies
from graphgen_server.bodies import B, Json
from graphgen_server.encoding import dumps
from graphgen_server.errors import Refusal, Unavailable, invalid
from graphgen_server.project.auth import User
from graphgen_server.project.loopback import INTERNAL
from graphgen_server.runs.config import from_headers
from graphgen_server.server import Server
from graphgen_server.settings import DEEPEST_JSON
from graphgen_server.storage import threads
from graphgen_server.storage.database import Row
from graphgen_server.storage.where import Filter, Page

log = logging.getLogger("graphgen.server")
_USER = "graphgen.user"
_ORJSON_DEPTH = 254  # the most levels that it writes


class Call:
    def __init__(self, server: Server, request: Request, user: User | None) -> None:
        self.server, self.request, self.user = server, request, user
        self.database = server.database

    def id(self, name: str) -> str:
        try:
            return str(UUID(self.request.path_params[name]))
        except ValueError:
            raise invalid(f"Invalid {name}: it must be a UUID") from None

    async def json(self) -> Any:
        """Whatever the content type says, since some clients send JSON as text."""
        raw = await self.request.body()
        try:
            parsed = orjson.loads(raw or b"{}")
        except orjson.JSONDecodeError as error:
            raise invalid(f"The body is not valid JSON: {error}") from None
        if raw.count(b"[") + raw.count(b"{") > DEEPEST_JSON and _is_too_deep(parsed):
            raise invalid(f"The body is nested more than {DEEPEST_JSON} levels deep")
        return parsed

    async def body(self, kind: type[B]) -> B:
        return bodies.parse(await self.json(), kind)

    def query(self, name: str, kind: Any, default: Any) -> Any:
        given = self.request.query_params.get(name)
        return bodies.checked(given, kind, name, strict=False) if given else default

    def query_list(self, *names: str) -> list[str]:
        """The SDKs repeat a parameter, join its values with commas, or send a JSON list."""
        given = [value for name in names for value in self.request.query_params.getlist(name)]
        return [item for value in given for part in value.split(",") if (item := part.strip('[]" '))]

    def header_keys(self) -> Json:
        """What the request's headers add to `configurable`."""
        return from_headers(self.server.project.served.http.configurable_headers, self.request.scope["headers"])

    async def allow(self, resource: str, action: str, value: Json) -> Filter:
        return await self.server.project.access.authorize(self.user, resource, action, value)

    async def thread_filter(self, action: str, thread_id: str, /, **value: Any) -> Filter:
        return await self.allow("threads", action, {"thread_id": UUID(thread_id), **value})

    async def thread(self, action: str, columns: str = threads.HEAD, **value: Any) -> Row:
        """The thread of the URL, if the caller may reach it."""
        thread_id = self.id("thread_id")
        return await threads.get(
            self.database, thread_id, await self.thread_filter(action, thread_id, **value), columns
        )


def _is_too_deep(parsed: Any) -> bool:
    """Wraps the value until only the allowed levels fit in orjson's own limit. A walk in Python is far slower."""
    for _ in range(_ORJSON_DEPTH - DEEPEST_JSON):
        parsed = [parsed]
    try:
        orjson.dumps(parsed)
    except TypeError:
        return True
    return False


def answer(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(value), status, headers, "application/json")


def no_content() -> Response:
    return Response(status_code=204)


def refusal_answer(error: Refusal | Unavailable) -> Response:
    if isinstance(error, Unavailable):
        log.warning("The database is unavailable: %s", error)
        error = Refusal(503, "The database is unavailable. Try again.", {"Retry-After": "1"})
    return answer({"detail": error.detail}, error.status, error.headers)


def page_of(asked: bodies.Paged, sort_by: str) -> Page:
    return Page(asked.limit, asked.offset, sort_by, asked.sort_order)


def check_select(select: Sequence[str] | None, known: Iterable[str]) -> None:
    if unknown := set(select or ()).difference(known):
        raise invalid(f"`select` has the unknown field {min(unknown)!r}. The fields are: {', '.join(known)}.")


def listing(asked: bodies.Paged, rows: list[Row], show: Callable[[Row], Json], kept: Sequence[str] = ()) -> Response:
    """`rows` has one too many if there is a next page. `kept` are fields that `select` does not leave out."""
    shown = [show(row) for row in rows[: asked.limit]]
    if asked.select:
        shown = [{name: each.get(name) for name in (*asked.select, *kept)} for each in shown]
    has_next = len(rows) > asked.limit
    return answer(shown, headers={"X-Pagination-Next": str(asked.offset + asked.limit)} if has_next else None)


async def user_of(server: Server, request: Request) -> User | None:
    """Each request is authenticated once, by whichever asks first."""
    scope = request.scope
    if _USER not in scope:
        scope[_USER] = None if scope.get(INTERNAL) else await server.project.access.authenticate(request)
    return scope[_USER]


Handler = Callable[[Call], Awaitable[ASGIApp]]


class Endpoint:
    def __init__(self, server: Server, handler: Handler, is_public: bool) -> None:
        self.server, self.handler, self.is_public = server, handler, is_public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            user = None if self.is_public else await user_of(self.server, request)
            response = await self.handler(Call(self.server, request, user))
        except (Refusal, Unavailable) as error:
            response = refusal_answer(error)
        except ClientDisconnect:
            response = answer({"detail": "The request ended before its body did"}, 400)
        except Exception:
            log.exception("%s %r failed", scope["method"], scope["path"])
            response = answer({"detail": "The server failed. Its log has the cause."}, 500)
        await response(scope, receive, send)
