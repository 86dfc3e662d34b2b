"""The wheel's requirements: without LangGraph and graphgen, and with what the program used to get through them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Set

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from graphgen.build import Build
from graphgen.emit.installed import Installed, applicable
from graphgen.emit.requirements import OURS, SERVER
from graphgen.wheel.archive import Archive
from graphgen_runtime.engine.supported import SUPPORTED

_REQUIRES, _PYTHON = "Requires-Dist", "Requires-Python"
_OLDEST_PYTHON = "3.11"
_MSGPACK = "msgpack>=1.0"


def rewrite(archive: Archive, build: Build, held: Set[str], saves_state: bool) -> tuple[str, ...]:
    """`held` names the distributions whose source is in the wheel. The result is what it requires with no extra."""
    name = f"{archive.info}/METADATA"
    head, *body = re.split(r"\r?\n\r?\n", archive.files[name].decode(), maxsplit=1)
    fields = re.split(r"\r?\n(?![ \t])", head.rstrip("\r\n"))
    kept = [text for text in _values(fields, _REQUIRES) if not _is_dropped(text, held)]
    own = canonicalize_name(next(_values(fields, "Name"), ""))
    required = [*kept, *_added(build, kept, {own, *held}, saves_state)]
    python = _with_oldest_python(next(_values(fields, _PYTHON), ""))
    fields = [field for field in fields if field.partition(":")[0].title() not in (_REQUIRES, _PYTHON)]
    fields += [f"{_PYTHON}: {python}", *(f"{_REQUIRES}: {text}" for text in required)]
    archive.files[name] = "\n".join([*fields, "", *body]).encode()
    return tuple(text for text in required if not _is_of_extra(text))


def bringing_langgraph(requires: Iterable[str]) -> tuple[str, ...]:
    installed = Installed()
    return tuple(sorted(set(filter(installed.needs_langgraph, map(_name_of, requires)))))


def _values(fields: list[str], wanted: str) -> Iterator[str]:
    return (" ".join(value.split()) for key, _, value in (f.partition(":") for f in fields) if key.title() == wanted)


def _name_of(text: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", text, maxsplit=1)[0])


def _is_of_extra(text: str) -> bool:
    try:
        return bool(re.search(r"\bextra\b", str(Requirement(text).marker)))
    except InvalidRequirement:  # pip will say so
        return False


def _is_dropped(text: str, held: Set[str]) -> bool:
    """An extra may still ask for LangGraph. Nothing may ask for graphgen, whose name on PyPI is someone else's."""
    name = _name_of(text)
    return name in {*OURS, *held} - {"langgraph"} or (name in (*SERVER, "langgraph") and not _is_of_extra(text))


def _added(build: Build, kept: list[str], own: Set[str], saves_state: bool) -> Iterator[str]:
    """Each from the traced release on. An exact pin would keep two wheels out of one environment."""
    installed, needs = Installed(), build.requirements
    declared = {_name_of(text) for text in kept if not _is_of_extra(text)}
    imported = {each.name for each in needs.distributions}
    # All that a held dependency declares, since its own metadata is not installed.
    inherited = applicable(build.project.dependencies) if len(own) > 1 else ()
    wanted = {_name_of(each.name): each for each in (*inherited, *map(Requirement, needs.libraries))}
    brought = installed.with_dependencies(declared)
    for name, requirement in sorted(wanted.items()):
        if name in {*own, *OURS, *SERVER, *build.project.local_names}:
            continue
        _, oldest, too_new = SUPPORTED.get(name, ("", "", ""))
        if name in declared or (name in brought and name not in imported):
            if too_new:
                yield f"{name}>={oldest},<{too_new}".replace(">=0,", "")
        elif requirement.url or not installed.get(name):
            yield str(requirement)
        else:
            extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
            yield f"{name}{extras}>={Version(installed.version(name)).public}{f',<{too_new}' if too_new else ''}"
    if saves_state and "msgpack" not in {*declared, *wanted}:
        yield _MSGPACK


def _with_oldest_python(declared: str) -> str:
    try:
        allows_older = any(f"3.{minor}.99" in SpecifierSet(declared) for minor in range(11))
    except InvalidSpecifier:
        return declared
    return ",".join(filter(None, (declared, f">={_OLDEST_PYTHON}"))) if allows_older else declared
