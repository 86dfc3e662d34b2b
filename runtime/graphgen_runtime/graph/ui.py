"""`langgraph.graph.ui`: components that a node sends to a front end, on the `custom` stream and in the state."""

from typing import TYPE_CHECKING, Any, Literal
from uuid import uuid4

from graphgen_runtime.config import get_config, get_stream_writer
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_SEND

if TYPE_CHECKING:
    from typing import TypedDict
else:
    try:
        from typing_extensions import TypedDict  # before Python 3.12, pydantic reads only this one
    except ImportError:
        from typing import TypedDict


class UIMessage(TypedDict):
    type: Literal["ui"]
    id: str
    name: str
    props: dict[str, Any]
    metadata: dict[str, Any]


class RemoveUIMessage(TypedDict):
    type: Literal["remove-ui"]
    id: str


AnyUIMessage = UIMessage | RemoveUIMessage


def push_ui_message(
    name: str,
    props: dict[str, Any],
    *,
    id: str | None = None,
    metadata: dict[str, Any] | None = None,
    message: Any = None,
    state_key: str | None = "ui",
    merge: bool = False,
) -> UIMessage:
    """Show the component `name`. With `merge`, `props` are added to those of the earlier message with this id."""
    config = get_config()
    about = {"merge": merge, "run_id": config.get("run_id"), "tags": config.get("tags"), "name": config.get("run_name")}
    about.update(metadata or {})
    if message_id := message.get("id") if isinstance(message, dict) else getattr(message, "id", None):
        about["message_id"] = message_id
    event = UIMessage(type="ui", id=id or str(uuid4()), name=name, props=props, metadata=about)
    _publish(event, state_key)
    return event


def delete_ui_message(id: str, *, state_key: str = "ui") -> RemoveUIMessage:
    event = RemoveUIMessage(type="remove-ui", id=id)
    _publish(event, state_key)
    return event


def _publish(event: AnyUIMessage, state_key: str | None) -> None:
    get_stream_writer()(event)
    if state_key:
        get_config()[CONF][CONFIG_KEY_SEND]([(state_key, event)])


def ui_message_reducer(left: Any, right: Any) -> list[AnyUIMessage]:
    """Add, replace, merge and remove UI messages by id."""
    merged = list(left) if isinstance(left, list) else [left]
    position = {event.get("id"): index for index, event in enumerate(merged)}
    removed = set()
    for event in right if isinstance(right, list) else [right]:
        id = event.get("id")
        if event.get("type") == "remove-ui":
            if id not in position:
                raise ValueError(f"Cannot remove the UI message with the id {id!r}: it doesn't exist")
            removed.add(id)
        elif id in position:
            if event.get("metadata", {}).get("merge"):
                event = {**event, "props": {**merged[position[id]]["props"], **event["props"]}}
            merged[position[id]] = event
            removed.discard(id)
        else:
            position[id] = len(merged)
            merged.append(event)
    return [event for event in merged if event.get("id") not in removed]
