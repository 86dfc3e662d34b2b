"""What differs between two versions of a graph's state: keys, reducers, types and classes."""

from __future__ import annotations

from collections.abc import Iterator

from graphgen.review import kinds
from graphgen.review.hazards import Change, Hazard
from graphgen.review.outline import LAMBDA, Function, Key, printable, quoted
from graphgen.review.pairing import Pair

DELTA = "DeltaChannel"


def state_changes(pair: Pair) -> list[Change]:
    return [*_key_changes(pair), *_class_changes(pair)]


def _key_changes(pair: Pair) -> Iterator[Change]:
    new_keys, kept = {key.name: key for key in pair.new.keys}, set(pair.keys.values())
    for old in pair.old.keys:
        if old.name not in pair.keys:
            yield Change("-", _declared(old), None if old.holder == "managed" else Hazard.KEY_GONE)
    for new in pair.new.keys:
        if new.name not in kept:
            yield Change("+", _declared(new), Hazard.KEY_REQUIRED if new.is_required else None)
    for old in pair.old.keys:
        if old.name in pair.keys:
            yield from _changes_of_key(old, new_keys[pair.keys[old.name]], pair.is_bound)


def _declared(key: Key) -> str:
    traits = [key.type, "required" * key.is_required, _holder(key) if key.holder != "value" else ""]
    said = printable(", ".join(filter(None, traits)))
    return f"key {quoted(key.name)}" + (f" ({said})" if said else "")


def _holder(key: Key) -> str:
    if key.holder == "value":
        return "no reducer"
    if key.holder == "reducer":
        return f"reducer {key.reducer}" if key.reducer and key.reducer.name != LAMBDA else "a reducer"
    named = key.channel or f"a {key.holder.replace('managed', 'managed value')}"
    return f"{named}({key.reducer})" if key.reducer else named


def _changes_of_key(old: Key, new: Key, is_bound: bool) -> Iterator[Change]:
    subject, is_stored = f"key {quoted(new.name)}", old.holder != "managed"
    if old.name != new.name:
        yield Change(
            "~", f"key {quoted(old.name)} is renamed to {quoted(new.name)}", Hazard.KEY_GONE if is_stored else None
        )
    if old.holder != new.holder or (is_bound and old.channel != new.channel):
        yield Change("~", f"{subject} has {_holder(new)}; it had {_holder(old)}", channel_hazard(old, new))
    elif old.reducer and new.reducer and _is_other_reducer(old.reducer, new.reducer):
        is_renamed = old.reducer.name != new.reducer.name
        yield Change(
            "~",
            f"{subject} has the reducer {new.reducer}, not {old.reducer}"
            if is_renamed
            else f"{subject} has another lambda as its reducer",
        )
    if is_bound and old.kind != new.kind:
        said = f"has the type {new.type}, not {old.type}" if old.type != new.type else f"has another {new.type}"
        yield Change("~", f"{subject} {printable(said)}", type_hazard(old, new))
    if is_bound and old.is_required != new.is_required:
        hazard = Hazard.KEY_REQUIRED if new.is_required else None
        yield Change("~", f"{subject} is {'now' if new.is_required else 'no longer'} required", hazard)
    for schema, was, now in (("input", old.is_input, new.is_input), ("output", old.is_output, new.is_output)):
        if was != now:
            yield Change("~", f"{subject} is {'now' if now else 'no longer'} in the {schema} schema")


def _is_other_reducer(old: Function, new: Function) -> bool:
    """A lambda has only its code to go by."""
    return old.digest != new.digest if old.name == new.name == LAMBDA else old.is_replaced_by(new)


def channel_hazard(old: Key, new: Key) -> Hazard | None:
    if old.holder == "managed" or (old.holder, old.channel) == (new.holder, new.channel):
        return None
    if old.channel == DELTA:
        return Hazard.DELTA_UNREAD
    is_safe = old.holder != "channel" and (new.holder in ("value", "reducer") or new.channel == DELTA)
    return None if is_safe else Hazard.CHANNEL_MISREAD


def type_hazard(old: Key, new: Key) -> Hazard | None:
    if old.kind == new.kind or kinds.always_fits(old.kind, new.kind, new.is_validated):
        return None
    return Hazard.TYPE_REFUSED if new.is_validated else Hazard.TYPE_MIXED


def _class_changes(pair: Pair) -> Iterator[Change]:
    for module, name in pair.old.classes if pair.is_bound else ():
        if (module, name) in pair.lost_classes:
            yield Change(
                "-", f"class {module}.{name}, which the state held: renamed, moved or removed", Hazard.CLASS_GONE
            )
