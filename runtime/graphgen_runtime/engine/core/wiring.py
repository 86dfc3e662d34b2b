"""`Wiring`: one graph's generated code, as the runtime holds it whichever version of graphgen wrote it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.shape import JoinShape, Shape, fits
from graphgen_runtime.engine.core.task import Step, Task

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run

Steps = Iterator[Step]

# Every wiring that has been imported. The stand-in looks a builder's shape up here.
REGISTERED: list[Wiring] = []


class Live:
    """The program's own nodes, routers and reducers, each under the name by which the wiring calls it."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., Any]: ...


class Join:
    """An edge that waits for several nodes."""

    __slots__ = ("sources", "size", "target", "label", "channel")

    def __init__(self, sources: tuple[str, ...]) -> None:
        self.sources = sources
        self.size = len(set(sources))

    def lead_to(self, target: str, label: str, channel: str) -> Join:
        self.target, self.label, self.channel = target, label, channel
        return self

    def shape(self) -> JoinShape:
        return JoinShape(self.sources, self.target, self.channel)


class Wiring:
    """All but `name` and `functions` may be filled in as late as the first call of `shape`."""

    may_be_late = True
    checksum: str | None = None  # of the shape that it was generated for, if the stand-in looks it up

    def __init__(self, name: str) -> None:
        self.name = name
        self.functions: dict[str, Callable[[Task, Live], Any]] = {}  # by node, with START
        self.supersteps: Callable[[Run, Live], Steps] = stock_loop
        self.handlers: dict[str, str] = {}  # the node that takes each node's errors
        self.joins: list[Join] = []
        # The attributes of `Live`: by node name or `router_key`, and by state key. One that is absent has that name.
        self.call_names: dict[str, str] = {}
        self.reducer_names: dict[str, str] = {}
        self._shape: Shape | None = None

    def shape(self) -> Shape:
        if self._shape is None:
            self._shape = self._read_shape()
        return self._shape

    def __deepcopy__(self, memo: Any) -> Wiring:
        return self  # it is code

    def _read_shape(self) -> Shape:
        raise NotImplementedError


def find_wiring(shape: Shape, candidates: Sequence[Wiring]) -> Wiring | None:
    """The newest that can run a builder of this shape."""
    size = len(shape.nodes) + 1
    return next((one for one in reversed(candidates) if len(one.functions) == size and fits(shape, one.shape())), None)


def forbid_late_wiring() -> None:
    """From now on, a shape that was not compiled is an error in this process."""
    Wiring.may_be_late = False


def stock_loop(run: Run, live: Live) -> Steps:
    """What a generated loop spells out, for a wiring that has none of its own."""
    program, state = run.program, run.state
    for step in run.plan():
        yield step
        program.fold(state, step.update if step.is_simple and not program.always_merges else run.merge(step))
        if run.barriers:
            for join in run.completed_joins():
                run.trigger(join.label, when=join)
            run.defer(program.deferred)
        if run.channels:
            run.update_channels(program.channels)
