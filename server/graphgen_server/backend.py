"""All that differs between SQLite and Postgres. `sqlite/` and `postgres/` each have an `open_backend`."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from enum import Enum
from importlib import import_module
from typing import Any, Literal, NamedTuple

from graphgen_server.errors import StartupError
from graphgen_server.settings import Settings
from graphgen_server.storage.database import Condition, Database, Transaction


class Lease(NamedTuple):
    """The right to write to a thread, held by one attempt at a run or by one edit. The next lease ends it."""

    thread_id: str
    token: str  # current for as long as it is the thread's `holder`
    turn: int
    run_id: str | None  # None for an edit


class Checkpoints(ABC):
    @abstractmethod
    def saver(self, lease: Lease | None) -> Any:
        """A saver for graphs, with sync methods too. One with no lease is only for reading.

        Each write checks, in its own transaction, that the lease is current, and raises `Superseded` if not.
        """

    @abstractmethod
    async def delete_run(self, tx: Transaction, thread_id: str, run_id: str) -> None:
        """Undo a run: its checkpoints, and what it wrote against earlier ones, such as the answer to a question."""

    @abstractmethod
    async def delete_thread(self, tx: Transaction, thread_id: str) -> None: ...

    @abstractmethod
    async def copy_thread(self, tx: Transaction, source: str, target: str) -> None: ...


class Turn(Enum):
    """How a call to execute a run has ended."""

    OVER = "over"  # the run has ended, or had already, or no longer exists
    AGAIN = "again"  # it was drained, or lost the database: execute it again, before its thread's later runs
    TAKEN = "taken"  # another worker has taken it over, and its job is no longer ours to finish


Execute = Callable[[str, str], Awaitable[Turn]]  # takes a thread's id and a run's


class Scheduler(ABC):
    """Decides when and where a run executes: at least once, and one at a time for each thread, in order."""

    @abstractmethod
    async def enqueue(self, tx: Transaction, thread_id: str, run_id: str, delay: float) -> None:
        """Called in the transaction that inserts the run, with the thread's row locked. A delay holds up no one."""

    async def confirm(self, tx: Transaction) -> None:  # noqa: B027
        """Called by `execute` as it claims a run. Raises `Superseded` if another worker has been given it since."""

    @abstractmethod
    async def start(self, execute: Execute) -> None:
        """Begin to execute runs, those that a crash has left among them."""

    @abstractmethod
    async def stop(self) -> None:
        """Take no more runs, and return when the calls to `execute` have. The server drains them meanwhile."""


# With a thread's id: it has new frames, or a run of it has ended; a run of it is to stop. With "": some may be lost.
Topic = Literal["frames", "cancel", "missed"]


class Signals(ABC):
    """Hints between the workers that share a database. The facts are in the tables, so one may be lost or repeated."""

    @abstractmethod
    async def send(self, tx: Transaction, topic: Topic, thread_id: str) -> None:
        """Tell the other workers, when `tx` commits."""

    @abstractmethod
    def returning(self, topic: Topic, thread_id: str) -> Condition:
        """A clause that ends an INSERT, and sends the same if that stores a row."""

    @abstractmethod
    def subscribe(self, receive: Callable[[Topic, str], None]) -> None:
        """`receive` is called on the event loop with what other workers send, and with "missed" after a reconnect."""


@dataclass(frozen=True)
class Backend:
    database: Database
    checkpoints: Checkpoints
    store: Any  # a `BaseStore`
    scheduler: Scheduler
    signals: Signals | None  # None if no other process shares the database


def open_backend(settings: Settings, store_options: dict[str, Any]) -> AbstractAsyncContextManager[Backend]:
    """Connect and migrate. `store_options` has the store's `index`, with `embed` loaded, and `ttl`, where set."""
    name = "postgres" if settings.is_postgres else "sqlite"
    try:
        module = import_module(f"graphgen_server.{name}")
    except ModuleNotFoundError as error:
        extras = "serve,postgres" if settings.is_postgres else "serve"
        raise StartupError(
            f'This database needs {error.name}. In graphgen\'s folder, run: pip install ".[{extras}]"'
        ) from error
    return module.open_backend(settings, store_options)
