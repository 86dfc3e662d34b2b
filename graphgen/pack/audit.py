"""Compares the libraries as they are once all that waited has loaded with how ordinary imports leave them."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from typing import Any

from graphgen.pack.layout import LOADER
from graphgen.pack.probe.describe import VALUE

Descriptions = Mapping[str, Mapping[str, str]]  # by module, then by name


def steady(first: Descriptions, second: Descriptions) -> dict[str, dict[str, str]]:
    """What two ordinary runs agree on. A time or a process id cannot be compared."""
    return {
        module: {name: word for name, word in names.items() if second.get(module, {}).get(name) == word}
        for module, names in first.items()
    }


def wrong_names(
    expected: Descriptions, found: Mapping[str, Any], counters: Container[str]
) -> Iterator[tuple[str, str]]:
    """Each module at fault, with why. The plain values of `counters` depend on what is loaded, and may differ."""
    for module, error in found["failures"].items():
        yield module, f"fails when imports wait ({error})"
    for module, names in found["names"].items():
        for name, word in expected.get(module, {}).items():
            now = names.get(name, "nothing")
            may_differ = module in counters and word.startswith(VALUE) and now.startswith(VALUE)
            if now != word and not may_differ and LOADER not in now:  # the loader wraps a few functions
                yield module, f"has {now} as {name} when imports wait, and otherwise {word}"
                break


def wrong_schemas(expected: Descriptions, found: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for module, schemas in found["schemas"].items():
        for name, digest in expected.get(module, {}).items():
            # One that is absent has a reference that pydantic resolves on first use, packed or not.
            if schemas.get(name, digest) != digest:
                yield module, f"gives {name} another schema when that is built later"
                break
