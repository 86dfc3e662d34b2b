"""A save reuses work on messages that have not changed. LangGraph reuses none, and must write the same bytes."""

import enum
import os
import random
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from langchain_core import messages as lc

from graphgen_runtime.engine.storage.messages import recent, shortcuts
from tests.storage.samples import Box
from tests.storage.test_messages import EVERYDAY, UNUSUAL, everything_in, ours, real
from tests.support.environment import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")


class Colour(enum.StrEnum):
    RED = "red"


def turn(name):
    call = {"name": "find", "args": {"n": 1, "x": 0.0, "colour": "red", "raw": "b"}, "id": f"{name}-call"}
    usage = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
    return [
        lc.HumanMessage([{"type": "text", "text": "hi", "notes": [{"at": 1}]}], id=f"{name}-0"),
        lc.AIMessage("", tool_calls=[call], additional_kwargs={"a": {"b": [1]}, "c": 2}, id=f"{name}-1"),
        lc.ToolMessage("42", tool_call_id=call["id"], artifact={"rows": [1]}, id=f"{name}-2"),
        lc.AIMessage("done", usage_metadata=usage, id=f"{name}-3"),
    ]


def chat_of(turns, name="m"):
    return [message for number in range(turns) for message in turn(f"{name}{number}")]


def checkpoint_of(chat):
    return {"v": 4, "channel_values": {"n": Box(1), "messages": chat, "more": chat[1:]}, "id": "1"}


def assert_as_on_langgraph(chat):
    for value in chat, checkpoint_of(chat):
        assert ours.dumps_typed(value)[1] == stored_afresh(value)
    stored = ours.dumps_typed(chat)
    assert stored == real.dumps_typed(chat)
    assert_loads_as_on_langgraph(stored)


def assert_loads_as_on_langgraph(stored):
    assert repr(list(map(everything_sorted, ours.loads_typed(stored)))) == repr(
        list(map(everything_sorted, real.loads_typed(stored)))
    )


def everything_sorted(message):
    return [sorted(part) if isinstance(part, set) else part for part in everything_in(message)]


def stored_afresh(value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recent, "SHORTEST_CHAT", sys.maxsize)
        return ours.dumps_typed(value)[1]


@pytest.fixture(autouse=True)
def forgotten():
    ours.loads_typed(ours.dumps_typed(turn("first")))  # the shortcuts load with the first message of each kind
    recent.RECENT.clear()


def arguments(chat):
    return chat[5].tool_calls[0]["args"]


CHANGES = {
    "content": lambda chat: setattr(chat[7], "content", "dune"),
    "in a block": lambda chat: chat[4].content[0]["notes"][0].update(at=2),
    "a new block": lambda chat: chat[4].content.append("more"),
    "in additional_kwargs": lambda chat: chat[5].additional_kwargs["a"]["b"].append(2),
    "the order of keys": lambda chat: chat[5].additional_kwargs.update(a=chat[5].additional_kwargs.pop("a")),
    "in an artifact": lambda chat: chat[6].artifact["rows"].clear(),
    "an argument": lambda chat: arguments(chat).update(n=2),
    "1 to True": lambda chat: arguments(chat).update(n=True),
    "1 to 1.0": lambda chat: arguments(chat).update(n=1.0),
    "the sign of zero": lambda chat: arguments(chat).update(x=-0.0),
    "text to an equal enum": lambda chat: arguments(chat).update(colour=Colour.RED),
    "text to bytes": lambda chat: arguments(chat).update(raw=b"b"),
    "an object": lambda chat: arguments(chat).update(n=Box(1)),
    "a surrogate": lambda chat: setattr(chat[7], "content", "\ud800"),
    "a call loses its type": lambda chat: chat[5].tool_calls[0].pop("type"),
    "usage": lambda chat: chat[7].usage_metadata.update(total_tokens=4),
    "an extra field": lambda chat: setattr(chat[6], "source", "web"),
    "the first id": lambda chat: setattr(chat[0], "id", "other"),
    "an id that is not text": lambda chat: setattr(chat[0], "id", 7),
    "the class": lambda chat: object.__setattr__(chat[4], "__class__", lc.SystemMessage),
    "a swap": lambda chat: chat.insert(2, chat.pop(9)),
    "the front is cut": lambda chat: chat.pop(0),
    "the end is cut": lambda chat: chat.pop(),
    "a repeat": lambda chat: chat.extend(chat[:3]),
    "a large one": lambda chat: setattr(chat[6], "content", "x" * 50_000),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_in_place_is_saved(change):
    chat = chat_of(4)
    before = ours.dumps_typed(chat)
    assert recent.RECENT.stretches
    change(chat)
    assert ours.dumps_typed(chat) != before
    assert_as_on_langgraph(chat)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_load_gives_what_was_stored_and_not_what_was_saved_last(change):
    chat = chat_of(4)
    earlier = ours.dumps_typed(chat)
    change(chat)
    later = ours.dumps_typed(chat)
    assert_loads_as_on_langgraph(earlier)
    ours.dumps_typed(chat_of(4))
    assert_loads_as_on_langgraph(later)


def test_a_recent_message_is_not_checked_again_on_a_load(monkeypatch):
    stored, checked = ours.dumps_typed(chat_of(30)), []
    monkeypatch.setattr(shortcuts, "is_settled", lambda fields: checked.append(fields["id"]) or True)
    assert ours.loads_typed(stored) == chat_of(30)
    assert checked == ["m0-0", "m12-0", "m24-0"]


def test_bytes_that_become_an_array_are_saved_as_one():
    chat = chat_of(3)
    chat[2].artifact = b"ab"
    ours.dumps_typed(chat)
    chat[2].artifact = numpy.frombuffer(b"ab", "u1")
    assert ours.loads_typed(ours.dumps_typed(chat))[2].artifact.tolist() == [97, 98]


def test_a_message_that_comes_to_hold_itself_is_refused():
    chat = chat_of(3)
    ours.dumps_typed(chat)
    loop = chat[2].artifact["rows"]
    loop += loop, loop
    with pytest.raises(TypeError, match="Cannot store"):
        ours.dumps_typed(chat)


def test_an_unchanged_message_is_not_worked_on_again_even_after_a_load(monkeypatch):
    chat = ours.loads_typed(ours.dumps_typed(chat_of(30))) + turn("new")
    worked_on, stored = [], shortcuts.Shortcut.stored
    monkeypatch.setattr(shortcuts.Shortcut, "stored", lambda *given: worked_on.append(given[1]["id"]) or stored(*given))
    ours.dumps_typed({"channel_values": {"messages": chat}})
    assert worked_on == ["new-0", "new-1", "new-2", "new-3"]


def test_loads_of_one_chat_share_nothing():
    stored = ours.dumps_typed(chat_of(3))
    arguments(ours.loads_typed(stored))["n"] = 5
    assert arguments(ours.loads_typed(stored))["n"] == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_chat_that_grows_shrinks_and_holds_unusual_messages(seed, monkeypatch):
    monkeypatch.setattr(recent, "LONGEST_STRETCH", 5)
    monkeypatch.setattr(recent, "MOST_BYTES_OF_A_CHAT", 20_000)
    chance, chat = random.Random(seed), chat_of(3)
    others = [each for name, each in (EVERYDAY | UNUSUAL).items() if name not in ("subclass", "no id")]
    for step in range(25):
        chat += turn(f"t{step}")
        at = chance.randrange(len(chat))
        match chance.randrange(4):
            case 0:
                chat.insert(at, chance.choice(others).model_copy(update={"id": f"o{step}"}))
            case 1:
                del chat[at : at + 3]
            case 2:
                chat[at].name = f"n{step}"
        assert_as_on_langgraph(chat)


def test_threads_that_save_chats_with_the_same_ids():
    chats = [chat_of(4) for _ in range(4)]
    for number, chat in enumerate(chats):
        chat[9].name = str(number)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ours.dumps_typed, chats * 20)) == list(map(real.dumps_typed, chats)) * 20


def test_what_is_kept_is_bounded_and_holds_no_message(monkeypatch):
    monkeypatch.setattr(recent, "MOST_BYTES", 100_000)
    chat, most = chat_of(4), 0
    references = sys.getrefcount(chat[0])
    tracemalloc.start()
    try:
        for number in range(60):
            chat[0].id, chat[3].content = str(number), f"{number}" * 3000
            ours.dumps_typed(chat)
            most = max(most, tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    references -= sys.getrefcount(chat[0])
    assert 50_000 < most < 200_000 and references == 0


@pytest.mark.slow
def test_all_of_this_without_msgpacks_extension():
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not slow", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"MSGPACK_PUREPYTHON": "1"}, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
