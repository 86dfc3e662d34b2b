"""Old spellings keep working, and warn with the class that LangGraph uses for them."""

from __future__ import annotations

import warnings
from typing import Any

from graphgen_runtime.warnings import (
    LangGraphDeprecatedSinceV05,
    LangGraphDeprecatedSinceV10,
    LangGraphDeprecatedSinceV11,
)

_CATEGORIES: dict[str, type[Warning]] = {
    "input": LangGraphDeprecatedSinceV05,
    "output": LangGraphDeprecatedSinceV05,
    "retry": LangGraphDeprecatedSinceV05,
    "GraphOutput[key]": LangGraphDeprecatedSinceV11,
}


def warn_replaced(old: str, new: str, stacklevel: int = 3) -> None:
    category = _CATEGORIES.get(old, LangGraphDeprecatedSinceV10)
    warnings.warn(f"`{old}` is deprecated: use `{new}`", category, stacklevel=stacklevel)


def renamed_keywords(call: str, given: dict[str, Any], new_names: dict[str, str], stacklevel: int) -> dict[str, Any]:
    """The old keywords among `given`, under their new names. LangGraph drops unknown ones, so those only warn."""
    renamed = {}
    for old, value in given.items():
        if old in new_names:
            warn_replaced(old, new_names[old], stacklevel=stacklevel + 1)
            renamed[new_names[old]] = value
        else:
            warnings.warn(f"{call}() has no argument {old!r}, so it has no effect. Remove it.", stacklevel=stacklevel)
    return renamed
