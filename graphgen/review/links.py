"""Sharing a file or folder of the project with a temporary copy of it."""

from __future__ import annotations

import shutil
from pathlib import Path

from graphgen import limits
from graphgen.diagnostics import refusal

_ALLOW_LINKS = "Allow symbolic links, as Windows does in Developer Mode"


def link_or_copy(link: Path, real: Path, other_remedy: str) -> None:
    """Windows lets few users make symbolic links, and some file systems have none."""
    try:
        link.symlink_to(real, real.is_dir())
    except OSError:
        _copy(real, link, f"{_ALLOW_LINKS}, or {other_remedy}.")


def _copy(real: Path, copy: Path, remedy: str) -> None:
    entries, size = [real], 0
    try:
        for entry in entries:
            if entry.is_file():
                size += entry.stat().st_size
            elif entry.is_dir() and (entry == real or not entry.is_symlink()):
                entries += entry.iterdir()
            if len(entries) > limits.FILES or size > limits.COPIED_BYTES:
                raise refusal("this cannot be linked, and is too large to copy", real, remedy)
        for entry in entries:
            if entry.is_dir():
                (copy / entry.relative_to(real)).mkdir()
            elif entry.is_file():
                shutil.copy(entry, copy / entry.relative_to(real))
    except OSError as error:
        raise refusal(f"this can be neither linked nor copied: {error.strerror}", real, remedy) from None
