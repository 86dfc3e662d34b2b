"""What the compiler tells its user: where, what, and what to do."""

from __future__ import annotations

import linecache
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]

_QUOTED_COLUMNS = 160

# Shows what the compiler is doing for as long as the context lasts. Only the command sets it.
PROGRESS: ContextVar[Callable[[str], AbstractContextManager[object]]] = ContextVar("progress", default=nullcontext)


class Site(NamedTuple):
    """A place in the user's files. `file` is absolute, and line 0 stands for the whole file."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{shown(self.file)}:{self.line}" if self.line else shown(self.file)

    def source(self) -> str:
        """The line's text, or nothing if it cannot be read. Only Python is quoted: other files may hold secrets."""
        import tokenize

        if self.file.endswith(".ipynb"):
            return linecache.getline(self.file, self.line).strip() if self.file in linecache.cache else ""
        if not self.line or not self.file.endswith(".py"):
            return ""
        try:
            with tokenize.open(self.file) as lines:
                return next(islice(lines, self.line - 1, None), "").strip()
        except (OSError, SyntaxError, UnicodeError):
            return ""


@dataclass(frozen=True)
class Diagnostic:
    message: str
    site: Site | None = None
    remedy: str = ""
    severity: Severity = "error"
    name: str = ""  # the check that found it, if one did
    callers: tuple[Site, ...] = ()  # the lines that led to `site`, nearest first

    def __str__(self) -> str:
        name = f" [{self.name}]" if self.name else ""
        lines = [f"{self.site or 'graphgen'}: {self.severity}: {self.message}{name}"]
        if self.site and (source := self.site.source()):
            lines.append(f"    {source[:_QUOTED_COLUMNS]}{' ...' if len(source) > _QUOTED_COLUMNS else ''}")
        lines += [f"  reached from {caller}" for caller in self.callers]
        if self.remedy:
            lines.append(f"  {self.remedy}")
        return "\n".join(lines)


class CompileError(Exception):
    """The program was refused, and nothing was written. `diagnostics` has every reason that was found."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def refusal(message: str, where: Site | os.PathLike[str] | None = None, remedy: str = "") -> CompileError:
    """The error for one reason, at a line or in a whole file."""
    site = where if where is None or isinstance(where, Site) else Site(os.fspath(where))
    return CompileError(Diagnostic(message, site, remedy))


def stage(doing: str) -> AbstractContextManager[object]:
    """Around work that may take long, and that prints nothing."""
    return PROGRESS.get()(doing)


def remember_source(notebook: os.PathLike[str], source: str) -> None:
    """Make a notebook's lines those of the module that it becomes, in messages and for `inspect`."""
    name = os.fspath(notebook)
    linecache.cache[name] = (len(source), None, [f"{line}\n" for line in source.split("\n")], name)


def notebook_source(file: str) -> str | None:
    """The module that `remember_source` was given. None for a file that is not a notebook."""
    return "".join(linecache.getlines(file)) if file.endswith(".ipynb") and file in linecache.cache else None


def shown(path: str | os.PathLike[str]) -> str:
    """A path as the user would type it: relative, if it is under the working directory."""
    return os.path.abspath(path).removeprefix(os.path.join(os.getcwd(), ""))


def some_of(names: list[str], most: int = 12) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    from difflib import get_close_matches

    return "".join(f'Did you mean "{match}"?' for match in get_close_matches(word, list(choices), n=1))
