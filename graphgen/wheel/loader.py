"""Goes into each wheel as its `_graphgen_NAME` package, which makes `graphgen_runtime` importable.

Each wheel has a copy of the runtime in this folder, so installing or removing one touches no other's files. A process
has one runtime, and generated code runs on any later one. So the first wheel to be imported picks the newest there is.
"""

from __future__ import annotations

import os
import sys

RUNTIME, LIBRARIES = "runtime", "libraries"  # its folders

_NAME = "graphgen_runtime"
_HERE = os.path.dirname(os.path.abspath(__file__))


def _numbers(version: str) -> list[int]:
    return [int(part) if part.isdigit() else 0 for part in version.split(".")[:3]]


def _version_of(top_module: str) -> str:
    return top_module.partition('\n__version__ = "')[2].partition('"')[0]


def _version_in(folder: str) -> str:
    try:
        return _version_of(__spec__.loader.get_data(os.path.join(folder, _NAME, "__init__.py")).decode())  # type: ignore[union-attr]
    except OSError:
        return ""


def _installed_version() -> str:
    """Of the runtime that an import would find. That of a bundle does not count, since it lacks layers."""
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec") and (spec := finder.find_spec(_NAME, None)):
            source = hasattr(spec.loader, "get_source") and spec.loader.get_source(_NAME) or ""  # type: ignore[union-attr]
            return "" if "_bundle.install(" in source else _version_of(source)
    return ""


def _other_wheels() -> list[str]:
    found = []
    for entry in sys.path:
        try:
            names = sorted(name for name in os.listdir(entry or ".") if name.startswith("_graphgen_"))
        except (OSError, TypeError):
            continue
        found += [os.path.abspath(os.path.join(entry, name, RUNTIME)) for name in names]
    return found


def _install() -> None:
    if os.path.isdir(libraries := os.path.join(_HERE, LIBRARIES)):
        sys.path.insert(1, libraries)  # ahead of an uncompiled copy; a program may take the first for its own folder
    own = os.path.join(_HERE, RUNTIME)
    if _NAME not in sys.modules:
        newest = max([own, *_other_wheels()], key=lambda folder: _numbers(_version_in(folder)))
        if not (installed := _installed_version()) or _numbers(_version_in(newest)) > _numbers(installed):
            sys.path.insert(0, newest)
            try:
                __import__(_NAME)
            finally:
                sys.path.remove(newest)
            sys.path.append(newest)  # for the processes that `multiprocessing` starts
    loaded, needed = __import__(_NAME).__version__, _version_in(own)
    if _numbers(loaded) < _numbers(needed):
        raise ImportError(
            f"This package was compiled by graphgen {needed}, and the runtime of {loaded} is already loaded. "
            f"Import {__name__} first, or upgrade what brought the older one."
        )


if __name__.startswith("_graphgen_"):  # and not in the compiler, which reads the names above
    _install()
