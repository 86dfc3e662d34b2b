"""The stream mode `messages`: a callback handler that puts what models and nodes say on a run's stream."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult

from graphgen_runtime.engine.names import NS_SEP, TAG_HIDDEN, TAG_NOSTREAM
from graphgen_runtime.values.control import Command
from graphgen_runtime.values.fields import is_pydantic_class

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.stream import Item

Namespace = tuple[str, ...]
Source = tuple[Namespace, dict[str, Any]]  # the graph that a message comes from, and the metadata to show with it


class StreamHandler(BaseCallbackHandler):
    run_inline = True  # or an async run would call it from a thread pool, out of order

    def __init__(self, emit: Callable[[Item], None], subgraphs: bool, own_ns: Namespace) -> None:
        self.emit = emit
        self.subgraphs = subgraphs
        self.own_ns = own_ns

    def namespace(self, metadata: dict[str, Any] | None, tags: list[str] | None = None) -> Namespace | None:
        """The namespace of the graph that a node, model or tool runs in, unless the stream leaves it out."""
        if not metadata or TAG_NOSTREAM in (tags or ()):
            return None
        ns = tuple(metadata.get("langgraph_checkpoint_ns", "").split(NS_SEP)[:-1])
        return ns if self.subgraphs or not ns or ns == self.own_ns else None

    # A model streams under `invoke` only if a handler has these two methods.
    def tap_output_iter(self, run_id: UUID, output: Any) -> Any:
        return output

    tap_output_aiter = tap_output_iter


class MessagesHandler(StreamHandler):
    """Streams each model's tokens, and then each message that a node returns and that was not yet seen."""

    hidden: tuple[type, ...] = ()
    gives_events = False

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.sources: dict[UUID, Source] = {}
        self.seen: set[str | None] = set()

    def mark_seen(self, message: BaseMessage) -> None:
        if message.id is None:
            message.id = str(uuid4())
        self.seen.add(message.id)

    def show(self, source: Source, message: BaseMessage) -> None:
        self.mark_seen(message)
        self.emit((source[0], "messages", (message, source[1])))

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **run: Any) -> None:
        metadata, tags = run.get("metadata") or {}, run.get("tags")
        if (ns := self.namespace(metadata, tags)) is not None:
            if own_tags := [tag for tag in tags or () if not tag.startswith("seq:step")]:
                metadata["tags"] = own_tags
            self.sources[run_id] = ns, metadata

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **run: Any) -> None:
        if isinstance(chunk, ChatGenerationChunk) and run_id in self.sources:
            self.show(self.sources[run_id], chunk.message)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **run: Any) -> None:
        source, message = self.sources.pop(run_id, None), reply_in(response)
        if source and message is not None and message.id not in self.seen:
            self.show(source, message)

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **run: Any) -> None:
        metadata = run.get("metadata")
        is_node = metadata and run.get("name") == metadata.get("langgraph_node")
        if is_node and TAG_HIDDEN not in (run.get("tags") or ()) and (ns := self.namespace(metadata)) is not None:
            self.sources[run_id] = ns, run["metadata"]
            self.seen.update(map(attrgetter("id"), _messages(_fields(inputs))))
            self.seen.discard(None)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **run: Any) -> None:
        if source := self.sources.pop(run_id, None):
            several = isinstance(outputs, (list, tuple)) and any(isinstance(item, Command) for item in outputs)
            for output in outputs if several else [outputs]:
                update = output.update if isinstance(output, Command) else output
                for message in _messages(_fields(update) or [update]):
                    if message.id not in self.seen and not isinstance(message, self.hidden):
                        self.show(source, message)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **run: Any) -> None:
        self.sources.pop(run_id, None)

    on_llm_error = on_chain_error


def stream_pushed(message: BaseMessage, config: Any) -> None:
    callbacks, metadata = config.get("callbacks"), config["metadata"]
    for handler in getattr(callbacks, "handlers", callbacks) or ():
        if isinstance(handler, MessagesHandler) and (ns := handler.namespace(metadata)) is not None:
            handler.show((ns, metadata), message)


def reply_in(response: LLMResult) -> BaseMessage | None:
    first = response.generations[0][0] if response.generations and response.generations[0] else None
    return first.message if isinstance(first, ChatGeneration) else None


def _fields(state: Any) -> Iterable[Any]:
    if isinstance(state, dict):
        return state.values()
    if is_pydantic_class(type(state)) and not isinstance(state, BaseMessage):
        return [getattr(state, name) for name in type(state).model_fields]
    if dataclasses.is_dataclass(state) and not isinstance(state, type):
        return [getattr(state, field.name) for field in dataclasses.fields(state)]
    return ()


def _messages(values: Iterable[Any]) -> list[BaseMessage]:
    """Every node's input passes through here, so a list is judged by the few classes in it, not item by item."""
    found: list[BaseMessage] = []
    for value in values:
        items = value if isinstance(value, Sequence) and not isinstance(value, (str, bytes)) else (value,)
        classes = set(map(type, items))
        wanted = {cls for cls in classes if issubclass(cls, BaseMessage)}
        if wanted:
            found += items if wanted == classes else [item for item in items if type(item) in wanted]
    return found
