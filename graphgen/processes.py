"""Waiting for a child that runs users' code, so that nothing which it started outlives it."""

from __future__ import annotations

import os
import signal
import subprocess
from contextlib import suppress


def wait_and_stop(child: subprocess.Popen[bytes], timeout: float) -> int | None:
    """Its exit status, or None if it ran out of time. It must have been started in a session of its own."""
    try:
        return child.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if hasattr(os, "killpg"):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()
        if child.stdin:
            child.stdin.close()
