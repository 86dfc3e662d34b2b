"""Running one scenario on LangGraph and on graphgen, and the fakes that chat scenarios need."""

import asyncio
import dataclasses
import difflib
import itertools
import json
import re
import threading
from collections.abc import Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import BaseModel

_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


class Side:
    """LangGraph's names, or ours: `side.Command`, `side.StateGraph`."""

    MODULES = (
        "graph types errors config graph.message graph.ui stream checkpoint.memory _internal._runnable "
        "func cache.memory checkpoint.sqlite"
    ).split()

    def __init__(self, package):
        self.package = package

    def __getattr__(self, name):
        for path in self.MODULES:
            if hasattr(module := import_module(f"{self.package}.{path}"), name):
                return getattr(module, name)
        raise AttributeError(name)


ORACLE, OURS = Side("langgraph"), Side("graphgen")


def on_both(scenario, *args):
    """The scenario's result, once it is known to be the same on both sides."""
    results = (scenario(side, *args) for side in (ORACLE, OURS))
    expected, found = (plain(asyncio.run(result) if asyncio.iscoroutine(result) else result) for result in results)
    assert found == expected, _difference(expected, found)
    return found


def _difference(expected, found):
    lines = (json.dumps(value, indent=1, sort_keys=True).splitlines() for value in (expected, found))
    return "\n".join(difflib.unified_diff(*lines, "LangGraph", "graphgen", lineterm=""))


def plain(value):
    """Data that compares across the two sides: no classes of theirs, and no random ids."""
    if isinstance(value, BaseMessage):
        calls = [(call["name"], call["args"]) for call in getattr(value, "tool_calls", ())]
        return plain([type(value).__name__, value.content, value.name, *calls])
    if isinstance(value, BaseModel):
        return plain({type(value).__name__: dict(value)})
    if type(value).__name__ == "Send":
        return plain({"Send": [value.node, value.arg]})
    if type(value).__name__ == "Interrupt":
        return plain({"Interrupt": value.value})
    if dataclasses.is_dataclass(value):
        return plain({type(value).__name__: {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}})
    if isinstance(value, BaseException):
        return type(value).__name__
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value if isinstance(value, (int, float, type(None))) else _ID.sub("ID", str(value))


def says(text):
    return GenericFakeChatModel(messages=itertools.cycle([text]))


class Scripted(BaseChatModel):
    """Gives its replies in turn, and starts again after the last. A reply is text, or a list of (tool, arguments)."""

    replies: list
    turn: int = 0

    _llm_type = property(lambda self: "scripted")

    def bind_tools(self, tools, **options):
        return self

    def _next(self):
        reply = self.replies[self.turn % len(self.replies)]
        self.turn += 1
        if isinstance(reply, str):
            return reply, []
        return "", [{"name": name, "args": args, "id": f"call-{self.turn}-{name}"} for name, args in reply]

    def _generate(self, messages, stop=None, run_manager=None, **options):
        text, calls = self._next()
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, tool_calls=calls))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        text, calls = self._next()
        parts = [{**call, "args": json.dumps(call["args"]), "index": index} for index, call in enumerate(calls)]
        for token in re.findall(r"\s*\S+", text) or [""]:
            yield ChatGenerationChunk(message=AIMessageChunk(token, tool_call_chunks=parts))


@contextmanager
def loopback_server(respond):
    """Serve `respond(path, body) -> (content type, text)` on 127.0.0.1, and yield the URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            kind, text = respond(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        do_GET = do_PATCH = do_POST

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
