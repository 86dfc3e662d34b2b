"""`Task`: one call of one node. Generated functions record their writes on it, and ask it for what they inject."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.lazy import layer
from graphgen_runtime.engine.names import END, NS_END, NS_SEP, PULL, PUSH, ROOT, START

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import Node
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.shape import JoinShape
    from graphgen_runtime.engine.core.wiring import Router, Schema


class Task:
    """There is no `__init__`, and most fields default on the class: a step's cost is largely that of making one."""

    run: Run
    node: Node
    step: int
    input: Any = None
    index: int | None = None  # its Send's position, if a Send made it
    failed: Task | None = None  # the task whose error it handles, if it is a handler
    stands_in = False  # it only carries writes that the caller made, so no trigger started it

    # What it wrote. `earlier` holds the writes before `update`, if one dict cannot hold them all.
    update: dict[str, Any] = {}  # replaced, never changed
    earlier: Sequence[dict[str, Any]] = ()
    returned: dict[str, Any] | None = None
    next: tuple[str, ...] = ()
    sends: Sequence[Any] = ()
    arrivals: tuple[JoinShape, ...] = ()

    # How it went
    error: BaseException | None = None
    handler: Task | None = None
    done = False  # its writes came from a checkpoint or the cache, so it does not run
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

    def write(self, result: Any) -> None:
        if type(result) is dict:
            self.update = self.returned = result.copy()
        elif result is not None:
            layer("engine.core.results").write_result(self, result, None)

    def write_root(self, result: Any) -> None:
        layer("engine.core.results").write_result(self, result, (ROOT,))

    def write_input(self, schema: Schema) -> None:
        given = self.input
        if type(given) is not dict or schema.is_root:
            layer("engine.core.results").write_result(self, given, schema.keys)
            return
        self.returned = given
        self.update = update = given.copy()
        if not schema.key_set.issuperset(given):
            for key in given.keys() - schema.key_set:
                del update[key]

    def trigger(self, *labels: str) -> None:
        self.next += labels

    def arrive(self, join: JoinShape) -> None:
        self.arrivals += (join,)

    def view(self, router: Router) -> Any:
        """The state as a router sees it: with this task's writes, and no sibling's."""
        if self.earlier or not router.schema.is_whole_state:
            view = layer("engine.core.results").view_of(self, router.schema)
            return {**self.returned, **view} if router.extras and self.returned and isinstance(view, dict) else view
        run = self.run
        view = run.state.copy()
        run.apply(view, self.update, run.reducers)
        if len(view) != run.size:
            view = run.select(view, router.schema.keys)
        return {**self.returned, **view} if router.extras and self.returned else view

    def view_as_model(self, router: Router) -> Any:
        view = layer("engine.core.results").view_of(self, router.schema)
        return view if router.schema.is_root else self.run.program.router_models[router.key](**view)

    def route(self, choice: Any, router: Router) -> None:
        try:
            self.next += router.table[choice]
            return
        except (KeyError, TypeError):
            pass
        layer("engine.core.results").write_choice(self, choice, self.run.program.path_maps[router.key])

    def route_anywhere(self, choice: Any) -> None:
        if type(choice) is not str or choice == START:
            layer("engine.core.results").write_choice(self, choice, None)
        elif choice != END:
            self.next += (choice,)

    def updates(self) -> tuple[dict[str, Any], ...]:
        return (*self.earlier, self.update)

    def clear_writes(self) -> None:
        self.update, self.returned = {}, None
        self.earlier = self.next = self.sends = self.arrivals = ()

    @property
    def stop(self) -> int:
        """With `step`, what a managed value is computed from."""
        return self.run.stop

    def triggers(self) -> tuple[str, ...]:
        if self.stands_in:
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
        if session := self.run.session:
            return session.ledger.name(self)
        # The parallel tasks of a subgraph may all be asking for it.
        return vars(self).setdefault("known_id", layer("engine.core.task_config").random_id())

    def scope(self) -> str:
        """Its namespace, without its own id."""
        outer = self.run.namespace() if self.failed is None else self.failed.namespace()
        return f"{outer}{NS_SEP}{self.node.name}" if outer else self.node.name

    def namespace(self) -> str:
        return f"{self.scope()}{NS_END}{self.id()}"

    def config(self) -> dict[str, Any]:
        if self.known_config is None:
            self.known_config = layer("engine.core.task_config").build_config(self)
        return self.known_config

    def runtime(self) -> Any:
        return self.config()["configurable"]["__pregel_runtime"]

    def writer(self) -> Callable[[Any], None]:
        return self.runtime().stream_writer

    def store(self) -> Any:
        return self.run.store

    def previous(self) -> None:
        """Only the functional API has a previous value."""

    def node_error(self) -> Any:
        from graphgen_runtime.values.control import NodeError

        return None if self.failed is None else NodeError(self.failed.node.name, self.failed.error)  # type: ignore[arg-type]


# CPython lays out a class's instances by the attributes that its first few were given. Any other makes a slow task.
_first = Task()
for _name in Task.__annotations__:
    setattr(_first, _name, None)
