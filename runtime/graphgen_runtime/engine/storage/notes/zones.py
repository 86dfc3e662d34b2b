"""What the ISO 8601 text of a datetime leaves out: its zone, and which of two equal clock times it is."""

import sys
from datetime import datetime, timezone
from typing import Any

from graphgen_runtime.engine.storage.format import warn_of_loss, warn_once


def notes_on(moment: datetime) -> dict[str, Any]:
    zone: Any = moment.tzinfo
    zone_class: Any = getattr(sys.modules.get("zoneinfo"), "ZoneInfo", ())
    notes: dict[str, Any] = {"fold": 1} if moment.fold else {}
    if type(zone) is timezone:
        if (name := zone.tzname(None)) != timezone(zone.utcoffset(None)).tzname(None):
            notes["offset_name"] = name
    elif isinstance(zone, zone_class) and zone.key:
        notes["zone"] = zone.key
    elif zone is not None and _varies(zone):
        warn_of_loss(type(zone), "its datetimes load at a fixed offset. Use zoneinfo.ZoneInfo(key).")
    return notes


def _varies(zone: Any) -> bool:
    try:
        return zone.utcoffset(None) is None
    except (AttributeError, TypeError):  # it needs a date to tell
        return True


def restore(moment: datetime, notes: dict[str, Any]) -> datetime:
    moment, offset = moment.replace(fold=notes.get("fold", 0)), moment.utcoffset()
    if offset is not None and "offset_name" in notes:
        return moment.replace(tzinfo=timezone(offset, notes["offset_name"]))
    if offset is None or "zone" not in notes:
        return moment
    from zoneinfo import ZoneInfo

    try:
        zone = ZoneInfo(notes["zone"])
    except (KeyError, ValueError, OSError):
        warn_once(f"A stored datetime was loaded at a fixed offset: the zone {notes['zone']!r} is unknown here")
        return moment
    local = moment.replace(tzinfo=zone)
    return local if local.utcoffset() == offset else moment.astimezone(zone)  # the zone's rules have changed
