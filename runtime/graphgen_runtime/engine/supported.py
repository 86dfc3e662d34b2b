"""The releases of other libraries that the runtime works with. The compiler checks a program against them."""

from __future__ import annotations

import re

# By distribution: its module, its oldest supported release, and the first that is too new.
SUPPORTED = {
    "langchain-core": ("langchain_core", "0.3.23", "2"),
    "langchain": ("langchain", "0", "2"),  # before 1.0 it makes no use of LangGraph
    "langgraph-prebuilt": ("langgraph.prebuilt", "1.0", "2"),
    "langgraph-checkpoint": ("langgraph.checkpoint.base", "2.0.23", "5"),
}


def release(version: str) -> tuple[int, ...]:
    """Three numbers to compare by. A release candidate counts as its release."""
    numbers = re.split(r"[^\d.]", version)[0].strip(".").split(".")
    return (*map(int, filter(None, numbers)), 0, 0, 0)[:3]


def complaint(name: str, version: str) -> tuple[str, str] | None:
    """What is wrong with this release of a library, and what to do."""
    _, oldest, too_new = SUPPORTED[name]
    if release(version) < release(oldest):
        wanted = f"{oldest} or later"
    elif release(version) >= release(too_new):
        wanted = f"a release before {too_new}.0"
    else:
        return None
    pin = f"{name}>={oldest},<{too_new}".replace(">=0,", "")
    return f"{name} {version} is installed, and graphgen needs {wanted}", f"Install one with: pip install '{pin}'"
