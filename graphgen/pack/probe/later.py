"""What the functions of the loaded modules would import, such as the resources of an SDK's client."""

from __future__ import annotations

import dis
import sys
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from importlib.util import resolve_name
from types import CodeType

_IMPORT = dis.opmap["IMPORT_NAME"]


def imported_in_functions(modules: Iterable[str], libraries: Container[str]) -> list[str]:
    """Of `libraries`, the modules that are not loaded yet."""
    found: dict[str, None] = {}
    for name in modules:
        spec = getattr(sys.modules.get(name), "__dict__", {}).get("__spec__")
        if spec is not None and spec.name == name and hasattr(spec.loader, "own_code"):
            with suppress(ImportError):  # a relative import that leads nowhere
                found |= dict.fromkeys(_imports(spec.loader.own_code(), spec.parent, is_top=True))
    return [name for name in found if name in libraries and name not in sys.modules and not name.endswith("__main__")]


def _imports(code: CodeType, package: str, is_top: bool = False) -> Iterator[str]:
    if not is_top and _IMPORT in code.co_code[::2]:
        steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opcode == _IMPORT and type(level.argval) is int:
                yield (source := resolve_name("." * level.argval + step.argval, package))
                yield from (f"{source}.{name}" for name in names.argval) if type(names.argval) is tuple else ()
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _imports(inner, package)
