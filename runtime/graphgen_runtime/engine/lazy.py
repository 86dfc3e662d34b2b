"""Module attributes that load on first use, because imports decide a program's cold start."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def layer(name: str) -> Any:
    """A runtime module, imported on first use. Later calls cost a tenth of an `import` statement."""
    return __import__(f"graphgen_runtime.{name}", fromlist=["__name__"])


def lazy_exports(module: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """Make a module's `__getattr__`. `homes` maps a runtime module to the space-separated names that it supplies."""
    home_of = {name: home for home, names in homes.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        value = getattr(layer(home_of[name]), name)
        setattr(sys.modules[module], name, value)
        return value

    return load
