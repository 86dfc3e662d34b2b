"""`Task`: one call of one node. Generated functions record their writes on it, and ask it for what they inject."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.config import build_config, random_id
from graphgen_runtime.engine.core.writes import view_for, write_choice, write_result
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_RUNTIME, END, MISSING, NS_END, NS_SEP, PULL, PUSH, ROOT

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import Node
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.shape import Reads
    from graphgen_runtime.engine.core.wiring import Join

# The method of `Task` that supplies an injected parameter, where their names differ.
SUPPLIERS = {"error": "node_error"}
_ONE_ANSWER = frozenset((str, bool, int))


class Task:
    """`Run.new_task` makes these. A step's cost is largely that, so what most tasks never set defaults on the class."""

    __slots__ = ("run", "node", "step", "input", "update", "next", "is_simple", "__dict__")

    run: Run
    node: Node
    step: int
    input: Any

    update: dict[str, Any]  # replaced, never changed
    next: tuple[str, ...]  # the labels that it triggered
    is_simple: bool  # those two are all that it did
    earlier: Sequence[dict[str, Any]] = ()  # the writes before `update`, if one dict cannot hold them all
    sends: Sequence[Any] = ()
    arrivals: tuple[Join, ...] = ()
    returned: dict[str, Any] | None = None  # the keys that the node returned, for routers, unless `update` is just that
    views = 0  # how many of its routers have been given the state, if it has several

    index: int | None = None  # its Send's position, if a Send made it
    failed: Task | None = None  # the task whose error it handles, if it is a handler
    is_callers = False  # it only carries writes that the caller made, so no trigger started it

    error: BaseException | None = None
    handler: Task | None = None
    done = False  # its writes came from a checkpoint or the cache, so it does not run
    is_abandoned = False  # it runs on a thread that nothing waits for any more
    attempt = 1
    first_attempt_time: float | None = None
    clock: Any = None  # the timeout of the attempt that is running

    answers: Sequence[Any] = ()  # to its interrupt() calls, by position
    asked = 0
    children = 0  # how many graphs it has called
    cache_key: Any = None
    known_id: str | None = None
    checkpoint_id: str | None = None
    known_config: dict[str, Any] | None = None

    # What generated code calls. docs/wiring.md describes each.

    def write(self, result: Any) -> None:
        if type(result) is dict:
            self.update = result.copy()
        elif result is not None:
            write_result(self, result, None)

    def write_root(self, result: Any) -> None:
        write_result(self, result, (ROOT,))

    def write_input(self) -> None:
        given, keys = self.input, self.run.program.input_keys
        if type(given) is not dict or ROOT in keys:
            write_result(self, given, self.node.reads.keys)
        elif keys.issuperset(given):
            self.update = given.copy()
        else:
            self.update = update = given.copy()
            for key in given.keys() - keys:
                del update[key]
            if self.node.routers:
                self.returned, self.is_simple = given, False

    def trigger(self, *labels: str) -> None:
        self.next += labels

    def end(self) -> None:
        """An edge to END triggers nothing."""

    def arrive(self, join: Join) -> None:
        self.arrivals += (join,)

    def view(self, reads: Reads | None = None) -> Any:
        """The state as the next router sees it: with this task's writes, and no sibling's."""
        router = self.node.plain_router
        if router is None or not self.is_simple:
            return view_for(self)
        state, update, reducers = self.run.state, self.update, router.reducers
        if router.sees_result:
            view = {**update, **state, **update}  # the node's own keys come first, also those that the state lacks
        elif len(view := state | update) != len(state):
            return view_for(self)
        for key in update:
            if key in reducers:
                view[key] = reducers[key](state.get(key, MISSING), update[key])
        return view if router.model is None else router.model(**view)

    def route(
        self,
        answer: Any,
        routes: Mapping[Any, str] | Collection[str] | None = None,
        annotated: bool = False,
        targets: Collection[str] | None = None,
    ) -> None:
        """Trigger what a router's answer stands for. The last two arguments are for the check at load."""
        if routes is None:
            routes = self.node.routers[self.views - 1].answers
        if type(answer) in _ONE_ANSWER and answer in routes:
            label = routes[answer] if type(routes) is dict else answer
            if label != END:
                self.next += (label,)
        else:
            write_choice(self, answer, self.node.routers[self.views - 1].path_map)

    def config(self) -> dict[str, Any]:
        if self.known_config is None:
            self.known_config = build_config(self)
        return self.known_config

    def runtime(self) -> Any:
        return self.config()[CONF][CONFIG_KEY_RUNTIME]

    def writer(self) -> Callable[[Any], None]:
        return self.runtime().stream_writer

    def store(self) -> Any:
        return self.run.settings.store

    def previous(self) -> Any:
        """Only the functional API has a previous value."""

    def node_error(self) -> Any:
        from graphgen_runtime.values.control import NodeError

        return None if self.failed is None else NodeError(self.failed.node.name, self.failed.error)  # type: ignore[arg-type]

    # What the rest of the runtime asks

    def updates(self) -> tuple[dict[str, Any], ...]:
        return (*self.earlier, self.update)

    def has_writes(self) -> bool:
        return bool(self.update or self.earlier or self.next or self.sends or self.arrivals)

    def add_earlier(self, updates: Iterable[dict[str, Any]]) -> None:
        self.earlier, self.is_simple = [*self.earlier, *updates], False

    def add_sends(self, sends: Iterable[Any]) -> None:
        self.sends, self.is_simple = [*self.sends, *sends], False

    def take_writes_of(self, other: Task) -> None:
        for name in ("update", "next", "earlier", "sends", "arrivals", "returned", "views"):
            setattr(self, name, getattr(other, name))
        self.is_simple = False

    @property
    def stop(self) -> int:
        """With `step`, what a managed value is computed from."""
        return self.run.stop

    def triggers(self) -> tuple[str, ...]:
        if self.is_callers:
            return ()
        return self.node.triggers if self.index is None and self.failed is None else (PUSH,)

    def path(self) -> tuple[Any, ...]:
        if self.failed is not None:
            return (*self.failed.path(), "node_error_handler", False)
        return (PULL, self.node.name) if self.index is None else (PUSH, self.index, False)

    def id(self) -> str:
        """With a saver it is LangGraph's id. Without one, it need only be unique and of the right form."""
        if self.known_id is not None:
            return self.known_id
        if saver := self.run.hooks.saver:
            return saver.name_task(self)
        # The parallel tasks of a subgraph may all be asking for it.
        return vars(self).setdefault("known_id", random_id())

    def scope(self) -> str:
        """Its namespace, without its own id."""
        outer = self.run.namespace() if self.failed is None else self.failed.namespace()
        return f"{outer}{NS_SEP}{self.node.name}" if outer else self.node.name

    def namespace(self) -> str:
        return f"{self.scope()}{NS_END}{self.id()}"


class Crowd(list[Task]):
    """A step of several tasks. A step of one is that task itself."""

    is_simple = False
    update: dict[str, Any]  # it has none of its own: `Run.merge` makes it


Step = Task | Crowd


def tasks_of(step: Step) -> list[Task]:
    return [step] if isinstance(step, Task) else step


def sends_first(tasks: Iterable[Task]) -> list[Task]:
    """Tasks in the order in which LangGraph shows and starts them."""
    return sorted(tasks, key=lambda task: task.index is None)
