"""A node's or router's function as the Runnable that LangGraph would have made of it. It can still be called."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from graphgen_runtime.engine.bridge.callable import RunnableCallable, off_the_loop
from graphgen_runtime.engine.core.shape import ASYNC
from graphgen_runtime.engine.core.signatures import Action


class BoundRunnable(RunnableCallable):
    """Runs call the function directly, until an attribute of this is set: `on_change` then puts this in its place."""

    def __init__(self, action: Action, name: str | None, trace: bool, on_change: Callable[[Any], None]) -> None:
        target = action.target
        functions = (None, target) if action.kind == ASYNC else (target, partial(off_the_loop, target))
        super().__init__(*functions, name=name, trace=trace)
        vars(self).update(action=action, on_change=on_change)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return (self.func or self.afunc)(*arguments, **keywords)  # type: ignore[misc]

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if on_change := vars(self).get("on_change"):
            on_change(self)
