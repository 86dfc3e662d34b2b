"""Before 3.13, Python prints an uncaught error in C, which reads only source files. `traceback` asks the loader."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType, TracebackType
    from typing import Any


def show_uncaught() -> None:
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _print


def show_uncaught_in_threads(threading: ModuleType) -> None:
    if threading.excepthook is threading.__excepthook__:
        threading.excepthook = _print_for_thread  # type: ignore[attr-defined]


def _print(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
    import traceback

    if sys.stderr is not None:
        traceback.print_exception(kind, error, frames)


def _print_for_thread(failure: Any) -> None:
    if failure.exc_type is not SystemExit and sys.stderr is not None:
        print(f"Exception in thread {getattr(failure.thread, 'name', None)}:", file=sys.stderr, flush=True)
        _print(failure.exc_type, failure.exc_value, failure.exc_traceback)
