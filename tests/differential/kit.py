"""What the random programs call to report what their nodes saw. It imports neither engine."""

import asyncio
import contextvars
import threading
import zlib

MOST_VISITS = 150
LONGEST_STATE = 3000
TOGETHER = "several calls of tasks at once"

mark = contextvars.ContextVar("mark", default="caller")
visits, places = [], []
caller_task = None  # under an async call
call_number, call_text = 0, ""


class Runaway(Exception):
    """The program loops or doubles its state for longer than is worth comparing."""


def begin(number, call):
    global call_number, call_text, caller_task
    call_number, call_text, caller_task = number, call, None
    visits.clear()
    places.clear()


def whereabouts():
    """The main thread makes the calls, and runs the event loop of the async ones."""
    if threading.current_thread() is not threading.main_thread():
        return "on another thread"
    if caller_task is None:
        return "on the caller's thread"
    return "in the caller's task" if asyncio.current_task() is caller_task else "in another task"


def has_run_away():
    return len(visits) > MOST_VISITS or any(len(visit) > LONGEST_STATE for visit in visits)


def visit(name, state):
    """Record a call, and return a number that depends on all of the state."""
    context = "" if "_after_" in name else f" in {mark.get()}"  # a router shares its node's context
    visits.append(f"{name}{context}: {state!r}")
    places.append(f"{name} {whereabouts()}")
    mark.set(name)  # the next node must not see it
    if len(visits) > MOST_VISITS or len(visits[-1]) > LONGEST_STATE:
        raise Runaway
    return zlib.crc32(repr(state).encode()) % 97


def hear(answer):
    visits.append(f"answer {answer}")
    return answer


def read(state, key):
    return state.get(key) if isinstance(state, dict) else getattr(state, key, None)


def turn(state):
    return (read(state, "n") or 0) + 1


def again(state):
    """Whether a cycle goes round once more. Each call allows a few more turns."""
    return turn(state) < 5 + 2 * call_number


def during(*call_numbers):
    return call_number in call_numbers


def is_editing():
    return "update_state" in call_text


def place(config):
    return [config["metadata"][f"langgraph_{key}"] for key in ("step", "node", "triggers", "path")]


def join(left, right):
    return f"{left}+{right}"[-24:]


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


def larger(left, right):
    return max(left, right)


def together(*futures):
    visits.append(TOGETHER)
    return futures


class Flaky:
    def __init__(self):
        self.failed = set()

    def fail_once(self, place):
        if (call_number, place) not in self.failed:
            self.failed.add((call_number, place))
            raise KeyError(place)
