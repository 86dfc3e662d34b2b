"""Names of the `langgraph.*` mirror that load on first use, because imports decide a program's cold start."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any


def lazy_exports(module: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """Make a module's `__getattr__`. `homes` maps a runtime module to the space-separated names that it supplies.

    The module imports the same names under `TYPE_CHECKING`.
    """
    home_of = {name: home for home, names in homes.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        value = getattr(__import__(f"graphgen_runtime.{home_of[name]}", fromlist=[name]), name)
        setattr(sys.modules[module], name, value)
        return value

    return load
