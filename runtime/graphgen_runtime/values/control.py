"""The values that steer a run. They are dataclasses, as in LangGraph: callers pass them to `dataclasses.replace`."""

import sys
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, ClassVar, Generic, Literal, TypeVar

from graphgen_runtime.engine.names import INTERRUPT, NS_SEP, ROOT, OverwriteBase, interrupt_id
from graphgen_runtime.values.fields import annotated_names, object_as_pairs
from graphgen_runtime.values.send import Send
from graphgen_runtime.values.stored import stored_as_langgraph

N = TypeVar("N", bound=Hashable)
_Output = TypeVar("_Output")
_NO_ID = "placeholder-id"


class CommandBase:
    """A base other than `object`, so that LangChain's tool-output marker can be added beside it."""

    def __post_init__(self) -> None:
        # Without the marker, a LangChain tool turns the Command that it returns into text.
        if "langchain_core.tools.base" in sys.modules:
            mark_as_tool_output()


@cache
def mark_as_tool_output() -> None:
    from langchain_core.messages.tool import ToolOutputMixin

    for command in CommandBase.__subclasses__():
        if not issubclass(command, ToolOutputMixin):
            command.__bases__ += (ToolOutputMixin,)


@stored_as_langgraph
@dataclass(kw_only=True, frozen=True)
class Command(Generic[N], CommandBase):
    """Update the state, choose the next nodes, or answer an `interrupt()`."""

    graph: str | None = None
    update: Any = None
    resume: Any = None
    goto: Send | Sequence[Send | N] | N = ()

    PARENT: ClassVar[Literal["__parent__"]] = "__parent__"

    def __repr__(self) -> str:
        return "Command({})".format(", ".join(f"{name}={value!r}" for name, value in asdict(self).items() if value))

    def _update_as_tuples(self) -> Sequence[tuple[str, Any]]:
        update = self.update
        if update is None:
            return []
        if isinstance(update, dict):
            return list(update.items())
        if isinstance(update, (list, tuple)) and all(map(_is_pair, update)):
            return update
        names = annotated_names(type(update))
        return object_as_pairs(update, names) if names else [(ROOT, update)]


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)


@stored_as_langgraph
@dataclass(slots=True)
class Overwrite(OverwriteBase):
    """Replace a key's value without calling its reducer."""

    value: Any
    type: Literal["__overwrite__"] = "__overwrite__"


@stored_as_langgraph
@dataclass(init=False)
class Interrupt:
    """A question that a paused task waits on."""

    value: Any
    id: str

    # Not a field, so that an Interrupt prints and is stored as LangGraph 1.2.9's is.
    response_schema = None

    def __init__(self, value: Any, id: str = _NO_ID, response_schema: Any = None, **old_fields: Any) -> None:
        self.value = value
        self.id = id
        if response_schema is not None:
            self.response_schema = response_schema
        if id == _NO_ID and isinstance(old_fields.get("ns"), Sequence):
            self.id = Interrupt.from_ns(value, NS_SEP.join(old_fields["ns"])).id

    @classmethod
    def from_ns(cls, value: Any, ns: str) -> "Interrupt":
        return cls(value, interrupt_id(ns))

    @property
    def interrupt_id(self) -> str:
        from graphgen_runtime.engine.deprecation import warn_replaced

        warn_replaced("interrupt_id", "id")
        return self.id


@dataclass(frozen=True, slots=True)
class NodeError:
    """What an error handler is told: which node failed, and how."""

    node: str
    error: BaseException


@dataclass(frozen=True)
class GraphOutput(Generic[_Output]):
    """The result of `invoke(version="v2")`."""

    value: _Output
    interrupts: tuple[Interrupt, ...] = ()

    def __getitem__(self, key: str) -> Any:
        if key not in self and key != INTERRUPT:
            raise KeyError(key)
        if key == INTERRUPT:
            return self.interrupts
        return self.value[key] if isinstance(self.value, dict) else getattr(self.value, key)

    def __contains__(self, key: object) -> bool:
        from graphgen_runtime.engine.deprecation import warn_replaced

        warn_replaced("GraphOutput[key]", ".value or .interrupts")
        if key == INTERRUPT:
            return bool(self.interrupts)
        return key in self.value if isinstance(self.value, dict) else isinstance(key, str) and hasattr(self.value, key)
