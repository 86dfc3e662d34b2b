"""The packed messages of recent chats, kept so that the next save or load of a chat costs less.

Nothing tells of a change in place. So each save takes every message's *print* anew, which is all its fields as bytes,
and reuses the rest of the work if that is as it was. Unlike `==`, a print tells 1 from True, and minds the order of
keys. Messages are kept in stretches of plain bytes: with an entry for each, the processor's cache misses undo the gain.

A load that meets a stretch's first message expects the others. Each that is stored as expected is made from its print.
"""

import gc
import marshal
import os
from collections.abc import Callable
from operator import attrgetter
from types import NoneType
from typing import Any, NamedTuple

from msgpack import Packer, unpackb

from graphgen_runtime.engine.storage.messages.shortcuts import BY_CLASS, NOT_PLAIN, is_settled

Pack = Callable[[Any], bytes]
Expected = list[tuple[bytes | None, Callable[[Any], Any], Any]]  # a payload, and how to make it of which fields

MOST_BYTES = 4 * 2**20  # that all the entries take. Then they are dropped.
MOST_BYTES_OF_A_CHAT = MOST_BYTES // 4
LARGEST_PRINT = 16384  # a larger message is mostly text, which is copied as quickly as it is compared
SHORTEST_CHAT = 8
LONGEST_STRETCH = 48  # a change to one message costs its stretch

_BYTES_PER_ENTRY, _BYTES_PER_MESSAGE = 400, 50
_DEEPEST = 32
_PLAIN = frozenset((NoneType, bool, int, float, str, list, dict))
# Without its C extension msgpack is too slow for prints.
_IS_MSGPACK_SLOW = Packer.__module__ == "msgpack.fallback"
_PLACEHOLDER = os.urandom(12).hex()  # stands for a chat while its checkpoint is packed, and is never stored
_fields_of, _extras_of = attrgetter("__dict__"), attrgetter("__pydantic_extra__")


class Stretch(NamedTuple):
    classes: list[type]
    prints: bytes
    packed: bytes
    payloads: list[bytes | None]  # of each in `packed`; None for one that a load has to validate

    @property
    def size(self) -> int:
        return len(self.prints) + 2 * len(self.packed) + _BYTES_PER_MESSAGE * len(self.classes) + _BYTES_PER_ENTRY


class Recent:
    """Threads share it with no lock: each entry is true by itself, and `size` may be rough."""

    def __init__(self) -> None:
        self.stretches: dict[str, Stretch] = {}  # by the id of the first message
        self.size = 0

    def clear(self) -> None:
        self.stretches.clear()
        self.size = 0

    def expected_after(self, id: str, size: int) -> Expected | None:
        """What followed this message when it was last saved, the next one last. The load is of `size` bytes."""
        stretch = self.stretches.get(id)
        if stretch is None or len(stretch.packed) > 2 * size:
            return None
        try:
            fields = _fields_in(stretch.prints, len(stretch.classes))
        except NOT_PLAIN:
            return None
        return [*zip(stretch.payloads, [BY_CLASS[cls].make for cls in stretch.classes], fields, strict=True)][:0:-1]

    def pack(self, value: Any, usual: Pack, plain: Pack) -> bytes:
        """The bytes of `usual(value)`. `plain` packs only msgpack's own types."""
        if _is_chat(value):
            return self._pack_chat(value, usual, plain)
        if type(value) is not dict or type(channels := value.get("channel_values")) is not dict:
            return usual(value)
        chats = {key: each for key, each in channels.copy().items() if _is_chat(each)}
        if not chats:
            return usual(value)
        around = usual({**value, "channel_values": channels | dict.fromkeys(chats, _PLACEHOLDER)})
        first, *others = around.split(plain(_PLACEHOLDER))
        parts = [first]
        for chat, other in zip(chats.values(), others, strict=True):
            parts += self._pack_chat(chat, usual, plain), other
        return b"".join(parts)

    def _pack_chat(self, chat: list[Any], usual: Pack, plain: Pack) -> bytes:
        chat = chat.copy()
        parts, at, room = [_list_header(len(chat))], 0, MOST_BYTES_OF_A_CHAT
        while at < len(chat) and room > 0:
            stretch = self._stretch_at(chat, at, plain)
            parts.append(stretch.packed if stretch else usual(chat[at]))
            at += len(stretch.classes) if stretch else 1
            room -= stretch.size if stretch else 0
        if rest := chat[at:]:
            parts.append(usual(rest)[len(_list_header(len(rest))) :])
        return b"".join(parts)

    def _stretch_at(self, chat: list[Any], at: int, plain: Pack) -> Stretch | None:
        """The one that is kept, if it still holds, with the messages added that follow. None for an unusual message."""
        if (first := _id_of(chat[at])) is None:
            return None
        kept = self.stretches.get(first)
        held = kept if kept and _holds(kept, chat[at : at + len(kept.classes)], plain) else None
        classes, prints, packed = ([*held.classes], [held.prints], [held.packed]) if held else ([], [], [])
        payloads = []
        for message in chat[at + len(classes) : at + LONGEST_STRETCH]:
            if (classes and _id_of(message) in self.stretches) or not (new := self._packed(message, plain)):
                break
            classes.append(type(message))
            prints.append(new[0])
            packed.append(new[1])
            payloads.append(new[2])
        if not payloads:
            return held
        stretch = Stretch(classes, b"".join(prints), b"".join(packed), held.payloads + payloads if held else payloads)
        self._make_room(stretch.size - (kept.size if kept else -len(first)))
        self.stretches[first] = stretch
        return stretch

    def _packed(self, message: Any, plain: Pack) -> tuple[bytes, bytes, bytes | None] | None:
        """A message's print, its stored bytes and their payload, if the first decides the others."""
        if (shortcut := BY_CLASS.get(type(message))) is None or message.__pydantic_extra__:
            return None
        fields = message.__dict__
        try:
            if len(fields["content"]) > LARGEST_PRINT or len(print_ := _prints([fields], plain)) > LARGEST_PRINT:
                return None
            if not is_settled(fields):
                return None
            stored = shortcut.stored(fields, plain)
            if _prints([fields], plain) != print_:  # another thread has changed it
                return None
        except NOT_PLAIN:
            return None
        return print_, plain(stored), stored.data if [*fields] == shortcut.fields else None

    def _make_room(self, size: int) -> None:
        if self.size + size > MOST_BYTES:
            self.clear()
        self.size += size


RECENT = Recent()


def _is_chat(value: Any) -> bool:
    if type(value) is not list or len(value) < SHORTEST_CHAT or type(value[0]) not in BY_CLASS:
        return False
    # A list or a dict in it would be packed apart from what holds it, and so could nest too deeply to load.
    return all(hasattr(cls, "model_dump") for cls in set(map(type, value)).difference(BY_CLASS))


def _id_of(message: Any) -> str | None:
    found = message.__dict__.get("id") if type(message) in BY_CLASS else None
    return found if type(found) is str else None


def _holds(stretch: Stretch, messages: list[Any], plain: Pack) -> bool:
    if list(map(type, messages)) != stretch.classes or any(map(_extras_of, messages)):
        return False
    try:
        return _prints(list(map(_fields_of, messages)), plain) == stretch.prints
    except NOT_PLAIN:
        return False


def _list_header(length: int) -> bytes:
    if length < 16:
        return bytes((0x90 + length,))
    return b"\xdc" + length.to_bytes(2) if length < 2**16 else b"\xdd" + length.to_bytes(4)


def _prints(fields: list[dict[str, Any]], plain: Pack) -> bytes:
    """It raises one of NOT_PLAIN for fields that hold more than plain data."""
    if not _IS_MSGPACK_SLOW:
        return b"".join(map(plain, fields))
    # `marshal` would write an array as it does bytes, and never get out of a value that holds itself twice.
    level: list[Any] = fields
    for _ in range(_DEEPEST):
        if not (level := gc.get_referents(*level)):
            # Later versions mind reference counts, and keep what is shared.
            return b"".join([marshal.dumps(each, 2) for each in fields])
        if len(level) > LARGEST_PRINT or not _PLAIN.issuperset(map(type, level)):
            break
    raise ValueError("not plain data")


def _fields_in(prints: bytes, count: int) -> Any:
    """New fields for each print. It raises one of NOT_PLAIN for those that a load would read in another way."""
    if _IS_MSGPACK_SLOW:
        return marshal.loads(b"[" + count.to_bytes(4, "little") + prints)
    return unpackb(_list_header(count) + prints, ext_hook=_refuse, strict_map_key=False)


def _refuse(code: int, data: bytes) -> None:
    raise ValueError("not plain data")
