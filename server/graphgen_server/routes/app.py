"""The API, alone or added to the project's own app."""

from collections.abc import Sequence
from typing import Any

from starlette.applications import Starlette
from starlette.authentication import AuthCredentials
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection, Request
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphgen_server.errors import Refusal, StartupError
from graphgen_server.routes.call import answer, user_of
from graphgen_server.routes.guard import refuse
from graphgen_server.routes.table import api_routes
from graphgen_server.server import Server


def make_app(server: Server) -> ASGIApp:
    app, routes, http = server.project.app, api_routes(server), server.project.served.http
    if app is None:
        app = Starlette(routes=routes, exception_handlers={404: _as_detail, 405: _as_detail})
        app.router.redirect_slashes = False
        return app
    if not isinstance(app, Starlette):
        raise StartupError(f"`http.app` must name a Starlette or FastAPI app, and names a {type(app).__name__}.")
    own, is_first = list(app.router.routes), http.middleware_order == "auth_first"
    app.router.routes.extend(routes)
    if server.project.served.auth and (http.enable_custom_route_auth or is_first):
        gate = Middleware(Gate, server=server, own=own, api=routes)
        if is_first:
            app.user_middleware.insert(0, gate)
        if http.enable_custom_route_auth:  # also after the project's middleware, which may change the path
            app.user_middleware.append(gate)
    return app


async def _as_detail(request: Request, error: Any) -> Any:
    detail = f"{error.detail}: {request.method} {request.scope['path']}"
    return answer({"detail": detail}, error.status_code, error.headers)


class Gate:
    """Authenticates before the route is reached: for the project's own routes, or before its middleware."""

    def __init__(self, app: ASGIApp, server: Server, own: Sequence[BaseRoute], api: Sequence[BaseRoute]) -> None:
        self.app, self.server, self.own, self.api = app, server, own, api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (path_params := self._guarded(scope)) is None:
            return await self.app(scope, receive, send)
        taken: list[Message] = []  # what `authenticate` has read of the body

        async def record() -> Message:
            taken.append(await receive())
            return taken[-1]

        async def replay() -> Message:
            return taken.pop(0) if taken else await receive()

        scope["path_params"] = path_params
        request: Any = Request(scope, record) if scope["type"] == "http" else HTTPConnection(scope)
        try:
            user = await user_of(self.server, request)
        except Refusal as refusal:
            return await refuse(refusal, scope, receive, send)
        del scope["path_params"]
        scope["user"], scope["auth"] = user, AuthCredentials(user.permissions if user else None)
        await self.app(scope, replay, send)

    def _guarded(self, scope: Scope) -> dict[str, Any] | None:
        """The parameters in the path, or None if the request needs no auth."""
        guards_own = self.server.project.served.http.enable_custom_route_auth
        for route in [*self.own, *self.api]:
            match, found = route.matches({**scope})
            if match is Match.FULL:
                is_guarded = guards_own if route in self.own else not found["endpoint"].is_public
                return found.get("path_params", {}) if is_guarded else None
        return {} if guards_own else None  # a route that the project has added since is its own too
