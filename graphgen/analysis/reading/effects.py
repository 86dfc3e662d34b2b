"""The calls that are known to act on the outside world, and that do harm when they are repeated."""

from __future__ import annotations

from collections.abc import Hashable

from graphgen.analysis.reading.values import Foreign, Literal, Options, Vague, only, text_of

_HTTP = ("requests", "httpx", "aiohttp")
_HTTP_CLIENTS = ("Session", "session", "Client", "AsyncClient", "ClientSession")
_PROCESSES = {
    "subprocess": ("run", "call", "check_call", "check_output", "Popen", "getoutput", "getstatusoutput"),
    "asyncio": ("create_subprocess_exec", "create_subprocess_shell"),
    "os": ("system", "popen"),
}
_APPEND_MODES = ("a", "ab", "at", "a+", "ab+", "a+b", "at+", "a+t")
_POST, _APPEND, _PROCESS = "an HTTP POST", "an append to a file", "a subprocess"


def effect_of(callee: Hashable, name: str, receiver: Options, given: list[Options], named: dict[str, Options]) -> str:
    """What a call does, in words, or nothing if it is not known to do anything."""
    if only(receiver) is Vague.APPENDING and name in ("write", "writelines"):
        return _APPEND
    if not isinstance(callee, Foreign):
        return ""
    first = given[0] if given else {}
    if callee.package in _HTTP:
        is_post = callee.name == "request" and _is_post(named.get("method", first))
        return _POST if is_post or callee.name == "post" else ""
    if (callee.package, callee.name) == ("urllib", "urlopen"):
        return _POST if only(first) is Vague.POST or _has_body(given, named) else ""
    if callee.name in ("print", "dump") and any(
        only(each) is Vague.APPENDING for each in (*given[1:], *named.values())
    ):
        return _APPEND
    return _PROCESS if callee.name in _PROCESSES.get(callee.package, ()) else ""


def handle_from(callee: Hashable, name: str, given: list[Options], named: dict[str, Options]) -> Hashable | None:
    """The result of a call that prepares an effect: a client, a request or an open file."""
    is_builtin = callee == Foreign("builtins", "open")
    if name == "open" or is_builtin:
        modes = [named.get("mode", {}), *given[is_builtin:2]]  # `Path.open` takes the mode first
        return Vague.APPENDING if any(text_of(mode) in _APPEND_MODES for mode in modes) else None
    if isinstance(callee, Foreign) and callee.package in _HTTP and callee.name in _HTTP_CLIENTS:
        return Foreign(callee.package, callee.name, is_instance=True)
    if callee == Foreign("urllib", "Request"):
        is_post = _is_post(named["method"]) if "method" in named else _has_body(given, named)
        return Vague.POST if is_post else None
    return None


def _is_post(method: Options) -> bool:
    return (text_of(method) or "").upper() == "POST"


def _has_body(given: list[Options], named: dict[str, Options]) -> bool:
    body = given[1] if len(given) > 1 else named.get("data", {})
    return bool(body) and not any(isinstance(value, Literal) and value.value is None for value in body)
