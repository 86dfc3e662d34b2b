"""A graph's stream, as the events that clients expect."""

from contextlib import aclosing
from typing import Any

from graphgen_server.bodies import Json
from graphgen_server.runs.config import checkpoint_of
from graphgen_server.streams.writer import Writer

_OF_THE_RUNTIME = {"messages-tuple": "messages", "events": "values"}
_TOOL_EVENTS = {  # the event that clients know, and the runtime's name and theirs for what it carries
    "tool-started": ("on_tool_start", "input", "input"),
    "tool-output-delta": ("on_tool_event", "delta", "data"),
    "tool-finished": ("on_tool_end", "output", "output"),
    "tool-error": ("on_tool_error", "message", "error"),
}


def mode_of(event: str) -> str:
    """The stream mode that sends an event."""
    name = event.partition("|")[0]
    return "messages-tuple" if name == "messages" else name.partition("/")[0]


class Relay:
    def __init__(self, writer: Writer, modes: list[str], subgraphs: bool) -> None:
        self.writer, self.modes, self.subgraphs = writer, set(modes), subgraphs
        self.values: Any = None  # the latest of the graph itself
        self.messages: dict[str, Any] = {}  # by id, as far as each has come
        self.tool_names: dict[str, str] = {}

    async def run(self, graph: Any, given: Any, config: Json, **options: Any) -> None:
        options["stream_mode"] = sorted({_OF_THE_RUNTIME.get(mode, mode) for mode in self.modes} | {"values"})
        options.update(subgraphs=self.subgraphs, output_keys=graph.output_channels)
        has_events = "events" in self.modes
        if has_events:
            stream = graph.astream_events(given, config, version="v2", **options)
        else:
            stream = graph.astream(given, config, **options)
        async with aclosing(stream):
            async for item in stream:
                if not has_events:
                    self._chunk(*item)
                elif item["event"] == "on_chain_stream" and not item["parent_ids"]:
                    self._chunk(*item["data"]["chunk"])
                elif "langsmith:hidden" not in item["tags"]:
                    self.writer.add("events", item)
                await self.writer.pace()

    def _chunk(self, *chunk: Any) -> None:
        namespace, (mode, data) = chunk[0] if self.subgraphs else (), chunk[-2:]
        place = "".join(f"|{' '.join(level.splitlines())}" for level in namespace)
        if mode == "values" and not namespace:
            self.values = data
        if mode == "messages":
            if "messages-tuple" in self.modes:
                self.writer.add(f"messages{place}", data)
            if "messages" in self.modes:
                self._growing_message(place, *data)
        elif mode in self.modes:
            if mode == "checkpoints":
                data = _public_checkpoint(data)
            elif mode == "debug" and data["type"] == "checkpoint":
                data = {**data, "payload": _debug_checkpoint(data["payload"])}
            elif mode == "tools":
                data = self._tool_event(data)
            self.writer.add(f"{mode}{place}", data)

    def _growing_message(self, place: str, message: Any, metadata: Json) -> None:
        from langchain_core.messages import BaseMessageChunk, message_chunk_to_message

        key = getattr(message, "id", None) or ""
        if key not in self.messages:
            self.writer.add(f"messages/metadata{place}", {key: {"metadata": metadata}})
        if isinstance(message, BaseMessageChunk):
            earlier = self.messages.get(key)
            self.messages[key] = message if earlier is None else earlier + message
            self.writer.add(f"messages/partial{place}", [message_chunk_to_message(self.messages[key])])
        else:
            self.messages[key] = None
            self.writer.add(f"messages/complete{place}", [message])

    def _tool_event(self, data: Json) -> Json:
        event, source, target = _TOOL_EVENTS[data["event"]]
        name = self.tool_names.setdefault(data["tool_call_id"], data.get("tool_name", ""))
        return {"event": event, "toolCallId": data["tool_call_id"], "name": name, target: data.get(source)}


def _public_checkpoint(data: Json) -> Json:
    """A run's config holds the user, whose fields may be secrets. Frames are stored, and others may read them."""
    places = {
        name: data.get(name) and {"configurable": checkpoint_of(data[name])} for name in ("config", "parent_config")
    }
    return {**data, **places}


def _debug_checkpoint(data: Json) -> Json:
    """It names its places as a thread's state does, too."""
    places = {
        "checkpoint": checkpoint_of(data["config"]),
        "parent_checkpoint": checkpoint_of(data.get("parent_config")),
    }
    tasks = [
        {**task, "checkpoint": checkpoint_of(task["state"])} if task.get("state") else task for task in data["tasks"]
    ]
    return {**_public_checkpoint(data), **places, "tasks": tasks}
