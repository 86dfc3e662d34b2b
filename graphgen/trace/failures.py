"""From an exception of the traced program to the line that is at fault, and a remedy."""

from __future__ import annotations

import errno
import re
import socket
import traceback
from collections.abc import Callable

from graphgen.diagnostics import CompileError, Diagnostic, Site
from graphgen.link.imports import UNSERVED_REMEDY
from graphgen_runtime import aliases

UNDER_MAIN = 'Tracing imports the program: move what only a run should do under `if __name__ == "__main__":`.'

_PLACEHOLDER = (
    "If a key or setting is missing, a placeholder will do: set it in the environment or with --env-file. "
    "The output reads the real one when it runs."
)
_ABOUT_A_KEY = re.compile(r"api[ _-]?key|credential|\benv(ironment)?[ _]var|_(KEY|TOKEN|SECRET)\b|\.env\b", re.I)
_IN_LIBRARY = re.compile(r".*(?:site|dist)-packages[/\\](.*)")
_UNREACHABLE = (errno.ECONNREFUSED, errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EADDRNOTAVAIL, errno.ETIMEDOUT)
# These connect in C or in the background, so their errors have no OSError behind them.
_DRIVERS = frozenset(("psycopg", "psycopg2", "psycopg_pool", "MySQLdb", "pymongo"))
_NO_CONNECTION = re.compile(r"connect|resolve|host name|pool initialization", re.I)
_MESSAGE_CHARACTERS = 1500
_CALLERS = 5


def explain(error: BaseException, own_file: Callable[[str], str | None], fallback: Site) -> tuple[Diagnostic, ...]:
    if isinstance(error, CompileError):
        return error.diagnostics
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    text = str(error)
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno or 0))
        text = error.msg
    own = dict.fromkeys(Site(file, line) for name, line in reversed(frames) if (file := own_file(name)))
    site, *callers = own or [fallback]

    if isinstance(error, ValueError) and isinstance(problems := getattr(error, "problems", None), list):
        return tuple(Diagnostic(each.message, Site(*(each.site or site)), each.remedy) for each in problems)
    if isinstance(error, SystemExit):
        message = f"the program called exit({error.code!r}) while it was traced"
    else:
        message = f"{type(error).__name__}: {text[:_MESSAGE_CHARACTERS]}".removesuffix(": ").replace("\n", "\n  ")
    raised_in = frames[-1][0] if frames else ""
    libraries = (f"{found[1]}:{line}" for name, line in reversed(frames) if (found := _IN_LIBRARY.search(name)))
    if not own_file(raised_in) and aliases.RUNTIME not in raised_in and (library := next(libraries, None)):
        message += f"\n  (raised in {library})"
    return (Diagnostic(message, site, _remedy(error, raised_in, site), callers=tuple(callers[:_CALLERS])),)


def is_service_down(error: BaseException | None) -> bool:
    """Whether a connection could not be made, however the client has wrapped that."""
    seen = []
    while error is not None and error not in seen:
        seen.append(error)
        if isinstance(error, socket.gaierror) or (isinstance(error, OSError) and error.errno in _UNREACHABLE):
            return True
        driver = type(error).__module__.partition(".")[0]
        if driver in _DRIVERS and _NO_CONNECTION.search(str(error)):
            return True
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__
    return False


def _remedy(error: BaseException, raised_in: str, site: Site) -> str:
    if isinstance(error, SyntaxError):
        return "Python cannot read this file. Fix it, and compile again."
    if isinstance(error, ImportError) and error.name:
        return _import_remedy(error)
    is_unset = isinstance(error, KeyError) and raised_in.endswith(("<frozen os>", "os.py"))
    # pydantic-settings, and `os.environ["A"] = os.getenv("A")`
    is_setting = type(error).__name__ == "ValidationError" and "Field required" in str(error)
    if is_unset or is_setting or _ABOUT_A_KEY.search(str(error)) or re.search(r"getenv|environ|getpass", site.source()):
        return _PLACEHOLDER
    if aliases.RUNTIME in raised_in:
        return "Correct this call, and compile again."
    return UNDER_MAIN if isinstance(error, SystemExit | EOFError) else f"The program must import cleanly. {UNDER_MAIN}"


def _import_remedy(error: ImportError) -> str:
    package, _, path = (error.name or "").partition(".")
    if package not in ("langgraph", aliases.RUNTIME):
        if isinstance(error, ModuleNotFoundError):
            return "Install the project's dependencies in the environment that graphgen runs in."
        return "Correct the import, or install the version that the project needs."
    top, *below = path.split(".")
    if isinstance(error, ModuleNotFoundError) and top not in aliases.ENGINE:
        if top == "prebuilt" and not below:
            return "Install langgraph-prebuilt. It does not need LangGraph."
        if top in aliases.STORAGE and len(below) == 1:
            return f"Install the distribution that supplies it, which is usually langgraph-checkpoint-{below[0]}."
    return UNSERVED_REMEDY
