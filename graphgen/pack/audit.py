"""Compares the libraries as they are once all that waited has loaded with how ordinary imports leave them."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from graphgen.diagnostics import CompileError, Diagnostic
from graphgen.pack.layout import LOADER
from graphgen.pack.probe.describe import VALUE

Descriptions = Mapping[str, Mapping[str, str]]  # by module, then by name
Answer = Mapping[str, Any]  # of the probe

_FAILS = "fails when imports wait ({})"
_COUNTED = (VALUE, "module ")  # what a loop over `sys.modules` leaves in its variables
_MOST_AUDITS = 8
_MOST_ERRORS = 5


class Expected:
    def __init__(self, first: Answer, second: Answer, counters: Container[str]) -> None:
        """From two ordinary runs. The modules in `counters` look at what is loaded."""
        self.names, self.schemas = (_steady(first[kind], second[kind]) for kind in ("names", "schemas"))
        self.counters = counters

    def wrong_names(self, found: Answer) -> Iterator[tuple[str, str]]:
        """Each module at fault, with why."""
        for module, error in found["failures"].items():
            yield module, _FAILS.format(error)
        for module, names in found["names"].items():
            for name, word in self.names.get(module, {}).items():
                now = names.get(name, "nothing")
                may_differ = module in self.counters and word.startswith(_COUNTED) and now.startswith(_COUNTED)
                if now != word and not may_differ and LOADER not in now:  # the loader wraps a few functions
                    yield module, f"has {now} as {name} when imports wait, and otherwise {word}"
                    break

    def wrong_schemas(self, found: Answer) -> Iterator[tuple[str, str]]:
        for module, schemas in found["schemas"].items():
            for name, digest in self.schemas.get(module, {}).items():
                # One that is absent has a reference that pydantic resolves on first use, packed or not.
                if schemas.get(name, digest) != digest:
                    yield module, f"gives {name} another schema when that is built later"
                    break


def _steady(first: Descriptions, second: Descriptions) -> dict[str, dict[str, str]]:
    """What two ordinary runs agree on. A time or a process id cannot be compared."""
    return {
        module: {name: word for name, word in names.items() if second.get(module, {}).get(name) == word}
        for module, names in first.items()
    }


@dataclass
class Faults:
    """What the audits so far have taken out of waiting, each with why."""

    modules: dict[str, str] = field(default_factory=dict)
    schemas: dict[str, str] = field(default_factory=dict)  # by module
    libraries: dict[str, str] = field(default_factory=dict)  # where taking a module out did not help
    audits: int = 0

    def accept(self, expected: Expected, found: Answer, excused: Container[str]) -> bool:
        """Whether the audit found nothing. Otherwise its findings are taken out of waiting, for another try."""
        wrong = {name: why for name, why in expected.wrong_names(found) if name not in excused}
        unlike = {name: why for name, why in expected.wrong_schemas(found) if name not in excused}
        if not (findings := unlike | wrong):
            return True
        self.audits += 1
        if self.audits == _MOST_AUDITS:
            raise CompileError(*[_cannot_wait(*each) for each in findings.items()][:_MOST_ERRORS])
        # One module's error spreads to all that import it, so the others get a second chance.
        culprits = {name: why for name, why in found["culprits"].items() if name not in self.modules}
        if culprits and self.audits <= _MOST_AUDITS // 2:
            self.modules |= {name: _FAILS.format(why) for name, why in culprits.items()}
            return False
        if wrong.keys() <= self.modules.keys() and unlike.keys() <= self.schemas.keys():
            for name, why in findings.items():
                self.libraries.setdefault(name.partition(".")[0], f"and all in it, since {name} {why}")
        self.modules, self.schemas = wrong | self.modules, unlike | self.schemas
        return False


def _cannot_wait(module: str, why: str) -> Diagnostic:
    remedy = f"Keep its library as it is, with: --eager {module.partition('.')[0]}"
    return Diagnostic(f"{module} {why}", None, remedy)
