"""The ways in which a user's text enters generated code: as a literal, an identifier or a comment.

Each gives the same characters on every Python version, so they consult the frozen Unicode 3.2 tables.
"""

from __future__ import annotations

import builtins
import keyword
import re
import zlib
from collections.abc import Iterable
from unicodedata import ucd_3_2_0 as unicode

from graphgen_runtime.constants import END, START

_LONGEST_IDENTIFIER = 60
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def comment(text: str) -> str:
    """The text on one line, with whatever a reader could not see escaped."""
    if text.isascii() and text.isprintable() and "\\" not in text:
        return text
    return "".join(map(_visible, text))


def _visible(character: str) -> str:
    if character == " " or (character not in _ESCAPES and unicode.category(character)[0] in "LMNPS"):
        return character
    return _ESCAPES.get(character) or ascii(character)[1:-1]


def literal(value: object) -> str:
    """Python source for a string, a number, a bool, None, or a tuple of those."""
    if isinstance(value, tuple):
        items = ", ".join(map(literal, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    if not isinstance(value, str):
        return repr(value)
    quote = "'" if value.count('"') > value.count("'") else '"'
    return quote + comment(value).replace(quote, "\\" + quote) + quote


class Names:
    """The one allocator of a module's generated globals."""

    def __init__(self, reserved: Iterable[str]) -> None:
        # Python compares identifiers in NFKC, and ours are ASCII.
        self.taken = {unicode.normalize("NFKC", name) for name in reserved}
        self.taken |= {*keyword.kwlist, *keyword.softkwlist, *dir(builtins)}

    @classmethod
    def for_attributes(cls) -> Names:
        """An attribute may have the name of a builtin."""
        names = cls(())
        names.taken = set(keyword.kwlist)
        return names

    def allocate(self, wanted: str) -> str:
        """An unused ASCII identifier like `wanted`. A clash is settled by the text, not by a count that would shift."""
        stem = re.sub(r"\W", "_", unicode.normalize("NFKD", wanted).encode("ascii", "ignore").decode(), flags=re.A)
        name = stem = ("_" if not stem or stem[0].isdigit() else "") + stem[:_LONGEST_IDENTIFIER]
        if name in self.taken or not wanted.isascii():
            name = f"{stem}_{zlib.crc32(ascii(wanted).encode()) & 0xFFFF:04x}"
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name


def node_label(name: str) -> str:
    return {START: "START", END: "END"}.get(name) or comment(name)
