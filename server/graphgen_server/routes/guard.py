"""What a request from the network has to pass before any of the project's code sees it."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphgen_server.addresses import is_loopback
from graphgen_server.errors import Refusal, StartupError
from graphgen_server.project.manifest import Cors, Http
from graphgen_server.routes.call import refusal_answer
from graphgen_server.settings import LARGEST_BODY

_EXPOSED = ("content-location", "location", "x-pagination-next")
_TOO_LARGE = Refusal(413, f"The body is larger than {LARGEST_BODY // 2**20} MB")


def _is_loopback_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and "@" not in parts.netloc and is_loopback(parts.hostname or "")


class _Cors(CORSMiddleware):
    def is_allowed_origin(self, origin: str) -> bool:
        return _is_loopback_url(origin) or super().is_allowed_origin(origin)


class Guard:
    def __init__(self, app: ASGIApp, http: Http, is_local: bool) -> None:
        self.app, self.is_local = app, is_local
        self.prefix = f"/{(http.mount_prefix or '').strip('/')}".rstrip("/")
        cors = http.cors or Cors()
        try:
            self.cors = _Cors(
                self._admit,
                allow_origins=cors.allow_origins,
                allow_origin_regex=cors.allow_origin_regex,
                allow_methods=cors.allow_methods or ["*"],
                allow_headers=cors.allow_headers or ["*"],
                allow_credentials="*" not in cors.allow_origins
                if cors.allow_credentials is None
                else cors.allow_credentials,
                expose_headers=[*cors.expose_headers, *_EXPOSED],
                max_age=cors.max_age,
            )
        except re.error as error:
            raise StartupError(f"`http.cors.allow_origin_regex` is invalid: {error}") from error

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        origins = headers.getlist("origin")
        # A page on the web can point its own name at 127.0.0.1, and so pass for the same origin.
        if self.is_local and not all(_is_loopback_url(f"http://{host}") for host in headers.getlist("host")):
            refusal = Refusal(400, "This server listens on loopback, and answers only to a loopback Host")
        elif not all(map(self.cors.is_allowed_origin, origins)):
            refusal = Refusal(403, "This Origin is not allowed. Add it to `http.cors.allow_origins` in langgraph.json.")
        else:
            return await (self.cors if origins else self._admit)(scope, receive, send)
        await refuse(refusal, scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.prefix and f"{scope['path']}/".startswith(f"{self.prefix}/"):
            scope["root_path"] = self.prefix
        elif self.prefix and scope["path"] != "/ok":
            return await refuse(Refusal(404, f"Not found. The routes are under {self.prefix}."), scope, receive, send)
        headers = Headers(scope=scope)
        if "transfer-encoding" in headers:
            await _Counted(scope, receive, send).call(self.app)
        elif (
            int(headers.get("content-length", 0)) > LARGEST_BODY
        ):  # the parser has checked it, and holds the body to it
            await refuse(_TOO_LARGE, scope, receive, send)
        else:
            await self.app(scope, receive, send)


async def refuse(refusal: Refusal, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": 1008})
    else:
        await refusal_answer(refusal)(scope, receive, send)


class _Counted:
    """A body of unknown length. Once it is too long, the client is answered, and the app sees it leave."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self.send = scope, receive, send
        self.left, self.has_answered = LARGEST_BODY, False

    async def call(self, app: ASGIApp) -> None:
        try:
            await app(self.scope, self._receive, self._send)
        except Exception:
            if self.left >= 0:
                raise

    async def _receive(self) -> Message:
        if self.left >= 0:
            message = await self.receive()
            self.left -= len(message.get("body", b""))
            if self.left >= 0:
                return message
            if not self.has_answered:
                await refuse(_TOO_LARGE, self.scope, self.receive, self.send)
        return {"type": "http.disconnect"}

    async def _send(self, message: Message) -> None:
        if self.left >= 0:
            self.has_answered = True
            await self.send(message)
