"""The project's `langgraph_sdk.Auth`: who is calling, and what they may reach."""

import asyncio
import inspect
import logging
import sys
import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from operator import attrgetter
from types import FunctionType
from typing import Any

import orjson
from langgraph_sdk import Auth
from starlette.exceptions import HTTPException
from starlette.requests import Request

from graphgen_server.encoding import dumps, text
from graphgen_server.errors import Refusal, StartupError, Unavailable
from graphgen_server.storage.where import Filter

log = logging.getLogger("graphgen.server")
_BOUND_ON_USE = (FunctionType, property, classmethod, staticmethod)


class User(dict[str, Any]):
    """A mapping whose entries are attributes too. If `authenticate` gave an object, it has that one's methods."""

    _object: Any = None  # only for as long as the request lasts
    _class_name = ""

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__") and self._object is not None and hasattr(self._object, name):
            return getattr(self._object, name)
        if name in self:
            return self[name]
        if self._class_name and not name.startswith("__"):
            with suppress(KeyError, AttributeError):
                module, _, path = self._class_name.partition(":")
                kind = attrgetter(path)(sys.modules[module])
                member = inspect.getattr_static(kind, name)
                return member.__get__(self, kind) if isinstance(member, _BOUND_ON_USE) else member
        raise AttributeError(f"The user has no field {name!r}")

    def stored(self) -> str:
        return text({**self, "__class__": self._class_name})

    # `isinstance(user, BaseUser)` does not ask `__getattr__`.
    identity = property(lambda self: self["identity"])
    display_name = property(lambda self: self["display_name"])
    is_authenticated = property(lambda self: self["is_authenticated"])
    permissions = property(lambda self: self["permissions"])


def stored_user(encoded: str | None) -> User | None:
    if not encoded:
        return None
    user = User(orjson.loads(encoded))
    user._class_name = user.pop("__class__", "")
    return user


async def _body_of(request: Request) -> Any:
    try:
        return orjson.loads(await request.body())
    except orjson.JSONDecodeError:
        return None


_ARGUMENTS: dict[str, Callable[[Request], Any]] = {
    "request": lambda request: request,
    "scope": lambda request: request.scope,
    "path": lambda request: request.scope["path"],
    "method": lambda request: request.scope.get("method", "GET"),
    "path_params": lambda request: request.path_params,
    "query_params": lambda request: request.query_params,
    "headers": lambda request: dict(request.scope["headers"]),
    "authorization": lambda request: request.headers.get("authorization"),
    "body": _body_of,
}


class Access:
    """With no `auth`, and for a node that calls its own server, the user is None, and all is allowed."""

    def __init__(self, auth: Any) -> None:
        self.auth = auth
        if auth is None:
            return
        if not isinstance(auth, Auth) or auth._authenticate_handler is None:
            raise StartupError("`auth.path` must name a langgraph_sdk.Auth that has an @auth.authenticate function.")
        self.identify: Callable[..., Any] = auth._authenticate_handler
        parameters = inspect.signature(self.identify).parameters
        for name, parameter in parameters.items():
            is_gathering = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            if name not in _ARGUMENTS and parameter.default is parameter.empty and not is_gathering:
                raise StartupError(f"@auth.authenticate asks for {name!r}. It can be given: {', '.join(_ARGUMENTS)}.")
        self.wanted = [name for name in parameters if name in _ARGUMENTS]

    async def authenticate(self, request: Request) -> User | None:
        if self.auth is None:
            return None
        given = {name: _ARGUMENTS[name](request) for name in self.wanted}
        if "body" in given:
            given["body"] = await given["body"]

        async def identify() -> User:
            is_async = inspect.iscoroutinefunction(self.identify)
            found = self.identify(**given) if is_async else await asyncio.to_thread(self.identify, **given)
            return _as_user(await found if inspect.isawaitable(found) else found)

        return await _refusing(identify(), 401, "Unauthorized")

    def handler(self, resource: str, action: str) -> Any:
        """The most specific one, if any."""
        for key in (resource, action), (resource, "*"), ("*", action):
            if found := self.auth._handlers.get(key):
                return found[-1]
        return self.auth._global_handlers[-1] if self.auth._global_handlers else None

    async def authorize(self, user: User | None, resource: Any, action: Any, value: dict[str, Any]) -> Filter:
        """The handler may change `value`. Returns the filter that rows have to pass."""
        if user is None or self.auth is None or (handler := self.handler(resource, action)) is None:
            return None
        context = Auth.types.AuthContext(permissions=user.permissions, user=user, resource=resource, action=action)
        verdict = await _refusing(handler(ctx=context, value=value), 403, "Forbidden")
        if verdict is None or verdict is True:
            return None
        if isinstance(verdict, Mapping):
            return dict(verdict)
        if verdict is not False:
            log.error("The auth handler of %s.%s must return None, a bool or a dict", resource, action)
        raise Refusal(403, "Forbidden")


async def _refusing(call: Awaitable[Any], status: int, detail: str) -> Any:
    """A handler that fails lets no one in."""
    try:
        return await call
    except (Auth.exceptions.HTTPException, HTTPException) as error:
        raise Refusal(error.status_code, error.detail, error.headers) from None
    except AssertionError as error:
        raise Refusal(status, str(error) or detail) from None
    except (Refusal, Unavailable):
        raise
    except Exception as error:
        # Its message may quote the token.
        place = traceback.extract_tb(error.__traceback__)[-1]
        log.warning("An auth handler raised %s at %s:%s", type(error).__name__, place.filename, place.lineno)
        raise Refusal(status, detail) from None


def _attributes(found: Any) -> dict[str, Any]:
    slots = inspect.getmembers_static(type(found), inspect.ismemberdescriptor)
    return {name: getattr(found, name) for name, _ in slots if hasattr(found, name)} | getattr(found, "__dict__", {})


def _as_user(found: Any) -> User:
    if isinstance(found, str):
        fields = {"identity": found}
    elif isinstance(found, Mapping):
        fields = dict(found)
    else:
        fields = orjson.loads(dumps(found)) or _attributes(found)
        fields = {name: value for name, value in fields.items() if not name.startswith("_")}
        for name in ("identity", "display_name", "is_authenticated", "permissions"):
            try:
                fields[name] = getattr(found, name)
            except (AttributeError, NotImplementedError):
                continue
    if fields.get("identity") is None:
        raise Refusal(401, "Unauthorized: the project's auth handler gave no identity")
    user = User({"is_authenticated": True, "display_name": fields["identity"], "permissions": [], **fields})
    if not isinstance(found, str | dict):
        user._object, user._class_name = found, f"{type(found).__module__}:{type(found).__qualname__}"
    return user
