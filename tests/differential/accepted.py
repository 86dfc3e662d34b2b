"""The differences from LangGraph that the tester lets pass."""

from tests.differential.observe import unordered


def comparable(step, notes):
    seen = dict(step["seen"])
    if "race" in notes:
        return {"raised": seen["error"] is not None} if "handled" not in notes else {}
    if "parallel" in notes:
        seen = in_any_order(seen)
        seen["visits"] = sorted(seen["visits"])
        seen["chunks"] = unordered(seen["chunks"])
    return seen


def in_any_order(value, key=None):
    if isinstance(value, dict):
        return {name: in_any_order(item, name) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [in_any_order(item, key) for item in value]
        return type(value)(unordered(items) if key in ("__interrupt__", "interrupts") else items)
    return value
