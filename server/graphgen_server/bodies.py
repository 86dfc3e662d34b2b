"""The shapes of requests' bodies. A null is as good as a missing field."""

import logging
from datetime import datetime
from functools import cache, lru_cache
from typing import Annotated, Any, ClassVar, Literal, TypeVar
from uuid import UUID

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from graphgen_server.errors import invalid
from graphgen_server.settings import LARGEST_PAGE

log = logging.getLogger("graphgen.server")

Json = dict[str, Any]
Text = Annotated[str, Meta(pattern=r"\A[^\x00]*\Z", max_length=10_000)]
Name = Annotated[str, Meta(pattern=r"\A[^\x00]*\Z", max_length=1000)]
Limit = Annotated[int, Meta(ge=1, le=LARGEST_PAGE)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Positive = Annotated[int, Meta(ge=1, le=2**53)]
Ids = Annotated[list[UUID], Meta(max_length=LARGEST_PAGE)]
Path = Annotated[list[Name], Meta(max_length=100)]
IfExists = Literal["raise", "do_nothing"]
Completion = Literal["delete", "keep"]
CancelAction = Literal["interrupt", "rollback"]
RunStatus = Literal["pending", "running", "error", "success", "timeout", "interrupted"]
StreamMode = Literal[
    "values", "updates", "messages", "messages-tuple", "custom", "events", "tasks", "checkpoints", "debug", "tools"
]


class Body(Struct, kw_only=True):
    not_served: ClassVar[tuple[str, ...]] = ()  # fields that the SDKs know
    keeps_null: ClassVar[tuple[str, ...]] = ()


class Paged(Body, kw_only=True):
    limit: Limit = 10
    offset: Count = 0
    sort_order: Literal["asc", "desc"] = "desc"
    select: list[Name] | None = None


class Checkpoint(Struct):
    """A place within the thread of the URL. Whatever thread it names itself is of no account."""

    checkpoint_id: Name | None = None
    checkpoint_ns: Text | None = None
    checkpoint_map: dict[Text, Name] | None = None

    def keys(self) -> Json:
        return {name: value for name, value in msgspec.structs.asdict(self).items() if value}


class Config(Struct):
    """The keys of a config that the runtime relies on. Others are passed as they are."""

    configurable: Json | None = None
    metadata: Json | None = None
    tags: list[str] | None = None
    run_name: str | None = None
    recursion_limit: Positive | None = None
    max_concurrency: Positive | None = None


class Send(Struct):
    node: str
    input: Any = None


class Command(Struct):
    resume: Any = None
    update: Json | list[tuple[str, Any]] | None = None
    goto: str | Send | list[str | Send] | None = None


class RunCreate(Body, kw_only=True):
    not_served = ("feedback_keys", "langsmith_tracer", "strict_resume")

    assistant_id: Name
    input: Any = None
    command: Command | None = None
    config: Json = {}
    context: Json = {}
    metadata: Json = {}
    checkpoint: Checkpoint | None = None
    checkpoint_id: Name | None = None
    stream_mode: StreamMode | list[StreamMode] = "values"
    stream_subgraphs: bool = False
    stream_resumable: bool = False
    interrupt_before: Literal["*"] | list[str] | None = None
    interrupt_after: Literal["*"] | list[str] | None = None
    multitask_strategy: Literal["enqueue", "reject", "interrupt", "rollback"] = "enqueue"
    on_disconnect: Literal["cancel", "continue"] = "continue"
    on_completion: Completion = "delete"
    if_not_exists: Literal["create", "reject"] = "reject"
    after_seconds: Annotated[float, Meta(ge=0, le=10 * 366 * 86400)] = 0
    durability: Literal["sync", "async", "exit"] | None = None
    checkpoint_during: bool | None = None
    webhook: Text | None = None


class BatchedRun(RunCreate, kw_only=True):
    thread_id: UUID | None = None


class RunsList(Paged, kw_only=True):
    status: RunStatus | None = None


class RunsCancel(Body, kw_only=True):
    thread_id: UUID | None = None
    run_ids: Ids | None = None
    status: Literal["pending", "running", "all"] | None = None


class CronChange(Body, kw_only=True):
    """Its other fields are those of the run."""

    keeps_null = ("end_time",)

    schedule: Annotated[str, Meta(max_length=200)] | None = None
    timezone: Name | None = None
    end_time: datetime | None | UnsetType = UNSET
    enabled: bool | None = None
    on_run_completed: Completion | None = None


class CronsSearch(Paged, kw_only=True):
    assistant_id: Name | None = None
    thread_id: UUID | None = None
    enabled: bool | None = None
    metadata: Json = {}
    sort_by: Literal[
        "cron_id", "assistant_id", "thread_id", "created_at", "updated_at", "next_run_date", "end_time"
    ] = "created_at"


class Update(Struct):
    as_node: str
    values: Any = None
    command: Command | None = None


class Superstep(Struct):
    updates: list[Update]


class ThreadChange(Body, kw_only=True):
    not_served = ("ttl",)

    metadata: Json = {}


class ThreadCreate(ThreadChange, kw_only=True):
    thread_id: UUID | None = None
    if_exists: IfExists = "raise"
    supersteps: Annotated[list[Superstep], Meta(max_length=LARGEST_PAGE)] = []


class ThreadsSearch(Paged, kw_only=True):
    metadata: Json = {}
    values: Json = {}
    ids: Ids | None = None
    status: Literal["idle", "busy", "interrupted", "error"] | None = None
    sort_by: Literal["thread_id", "status", "created_at", "updated_at", "state_updated_at"] = "created_at"
    extract: Annotated[dict[str, Name], Meta(max_length=10)] = {}


class StateRead(Body, kw_only=True):
    checkpoint: Checkpoint | None = None
    subgraphs: bool = False
    select: list[Name] | None = None


class StateEdit(Body, kw_only=True):
    values: Any = None
    as_node: str | None = None
    checkpoint: Checkpoint | None = None
    checkpoint_id: Name | None = None


class Before(Checkpoint):
    configurable: Checkpoint | None = None


class History(Body, kw_only=True):
    limit: Limit = 10
    before: Name | Before | None = None
    metadata: Json = {}
    checkpoint: Checkpoint | None = None
    select: list[Name] | None = None


class AssistantChange(Body, kw_only=True):
    graph_id: Name | None = None
    name: Name | None = None
    description: Text | None = None
    config: Json | None = None
    context: Json | None = None
    metadata: Json = {}


class AssistantCreate(AssistantChange, kw_only=True):
    graph_id: Name
    assistant_id: UUID | None = None
    if_exists: IfExists = "raise"


class AssistantsSearch(Paged, kw_only=True):
    metadata: Json = {}
    graph_id: Name | None = None
    name: Name | None = None
    sort_by: Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"] = "created_at"


class VersionsSearch(Paged, kw_only=True):
    metadata: Json = {}


class VersionChoice(Body, kw_only=True):
    version: Count


class ItemKey(Body, kw_only=True):
    namespace: Path = []
    key: Name
    refresh_ttl: bool | None = None


class ItemPut(Body, kw_only=True):
    namespace: Path
    key: Name
    value: Json
    index: bool | Path | None = None
    ttl: Annotated[float, Meta(gt=0, le=100 * 366 * 1440)] | None = None  # minutes


class ItemsSearch(Body, kw_only=True):
    namespace_prefix: Path = []
    filter: Annotated[Json, Meta(max_length=100)] | None = None
    query: str | None = None
    limit: Limit = 10
    offset: Count = 0
    refresh_ttl: bool | None = None


class NamespacesSearch(Body, kw_only=True):
    prefix: Path | None = None
    suffix: Path | None = None
    max_depth: Annotated[int, Meta(ge=1, le=100)] | None = None
    limit: Limit = 100
    offset: Count = 0


B = TypeVar("B", bound=Body)
T = TypeVar("T")


def checked(given: Any, kind: type[T], what: str = "", strict: bool = True) -> T:
    try:
        return msgspec.convert(given, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise invalid(f"{what}: {error}" if what else str(error)) from None


def parse(given: Any, kind: type[B], strict: bool = True) -> B:
    """`strict=False` takes numbers and flags as text, for a query string."""
    if not isinstance(given, dict):
        raise invalid("The body must be a JSON object")
    given = {name: value for name, value in given.items() if value is not None or name in kind.keeps_null}
    for name in given.keys() - fields_of(kind):
        if name not in kind.not_served:
            _note_unknown(kind.__name__, name[:100])
        elif given[name]:
            raise invalid(f"This server does not serve `{name}`. Leave it out.")
    command = given.get("command")
    if isinstance(command, dict) and (unknown := command.keys() - Command.__struct_fields__):
        if len(unknown) == len(command):  # it would be taken for no command, and continue the thread
            raise invalid(f"A command takes `resume`, `update` and `goto`, and not {min(unknown)!r}.")
        _note_unknown("command", min(unknown)[:100])
    return checked(given, kind, strict=strict)


@cache
def fields_of(kind: type[Body]) -> frozenset[str]:
    return frozenset(kind.__struct_fields__)


@lru_cache(maxsize=256)
def _note_unknown(kind: str, name: str) -> None:
    log.warning("A %s request has the unknown field %r, which has no effect", kind, name)
