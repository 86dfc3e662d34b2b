"""The compiler's side of a trace: start the child, wait for it, and read what it left."""

from __future__ import annotations

import math
import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO

from graphgen import limits
from graphgen.diagnostics import CompileError, Diagnostic, Site, refusal, stage
from graphgen.processes import wait_and_stop
from graphgen.project import Project
from graphgen.project.files import python_file, read_bytes
from graphgen.project.model import StrPath, absolute
from graphgen.trace.results import RESULT_FILE, STACK_FILE, Refused, Request, Trace

_GRACE_SECONDS = 15  # for the child to start, and to stop itself
_LONGEST_TIMEOUT = 86_400
_TAIL_BYTES = 600
_FRAME = re.compile(r'^  File "(.*)", line (\d+) in ', re.M)


def trace(
    project: Project,
    *,
    exercise: Iterable[StrPath] = (),
    analyses: Iterable[str] = (),
    timeout: float = limits.TRACE_SECONDS,
    run_to: Iterable[Site] = (),
) -> Trace:
    """Run the project's imports, its factory targets and the `exercise` scripts. Raises CompileError.

    With no script, a target's trace ends where it would run a node, once the lines of `run_to` have been reached.
    Each of `analyses` is "module:function". The child calls it with the `LiveProgram`, and it returns JSON values.
    """
    if math.isnan(timeout) or not 0 < timeout <= _LONGEST_TIMEOUT:
        raise refusal(f"the timeout is {timeout:g}", remedy=f"Give seconds, above 0 and up to {_LONGEST_TIMEOUT}.")
    scripts = tuple(python_file(absolute(script), remedy="--exercise takes a Python script.") for script in exercise)
    for file in (*scripts, *(target.file for target in project.targets)):
        read_bytes(file)
    request = Request(project, scripts, tuple(analyses), timeout, frozenset(run_to))
    result = _run(request)
    if isinstance(result, Refused) and result.had_mixed_storage:
        result = _run(replace(request, real_storage=True))
    if isinstance(result, Refused):
        raise CompileError(*result.diagnostics)
    return result


def _run(request: Request) -> Trace | Refused:
    with stage("Importing the program"), tempfile.TemporaryDirectory(prefix="graphgen-") as scratch:
        folder = Path(scratch)
        (folder / "request").write_bytes(pickle.dumps(request))
        status, output = _run_child(request, folder / "request")
        if not (folder / RESULT_FILE).exists():
            return Refused((_without_result(request, folder / STACK_FILE, status, output),))
        result: Trace | Refused = pickle.loads((folder / RESULT_FILE).read_bytes())
    if isinstance(result, Refused) and result.wants_output and output:
        first, *others = result.diagnostics
        return replace(result, diagnostics=(replace(first, remedy=_with_output(first.remedy, output)), *others))
    return result


def _run_child(request: Request, request_file: Path) -> tuple[int | None, str]:
    """The child's exit status, or None if it had to be stopped, and the end of what it printed."""
    env = {**request.project.env, **os.environ, "PYTHONUNBUFFERED": "1"}
    if paths := env.get("PYTHONPATH"):  # the child may have another working folder
        env["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    child = subprocess.Popen(
        [sys.executable, "-P", "-c", "from graphgen.trace.child import main; main()", str(request_file)],
        cwd=request.project.working_folder,
        env=env,
        stdin=subprocess.PIPE,  # its lifeline
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    tail = bytearray()
    reader = threading.Thread(target=_keep_tail, args=(child.stdout, tail), daemon=True)
    reader.start()
    status = wait_and_stop(child, request.timeout + _GRACE_SECONDS)
    reader.join(1)
    return status, tail.decode(errors="replace").strip()


def _keep_tail(output: IO[bytes], tail: bytearray) -> None:
    with output:
        while chunk := os.read(output.fileno(), 65_536):
            tail[:] = (tail + chunk)[-_TAIL_BYTES:]


def _without_result(request: Request, stack_file: Path, status: int | None, output: str) -> Diagnostic:
    dump = stack_file.read_text("ascii", "replace") if stack_file.exists() else ""
    # faulthandler lists the main thread last, and escapes what is not ASCII.
    frames = _FRAME.findall(dump.rpartition("(most recent call first)")[2])
    sites = [Site(re.sub(r"\\(x..|u....|U.{8})", _unescape, file), int(line)) for file, line in frames]
    own = [site for site in sites if request.project.owns(site.file) or Path(site.file) in request.exercise]
    own = [site for site in own if os.path.isfile(site.file)]
    site, *callers = own or [Site(str(request.project.targets[0].file))]
    if status is None or dump.startswith("Timeout"):
        message = f"the program was still running after the time limit of {request.timeout:g} s: it seems to hang here"
        remedy = 'Move what waits or serves under `if __name__ == "__main__":`, or give it longer with --timeout.'
    else:
        how = f"was killed by signal {-status}" if status < 0 else f"ended its process, with exit status {status},"
        message = f"the program {how} while it was traced"
        remedy = _with_output("Check that Python can import it.", output)
    return Diagnostic(message, site, remedy, callers=tuple(callers[:5]))


def _unescape(escape: re.Match[str]) -> str:
    try:
        return chr(int(escape[1][1:], 16))
    except ValueError:  # a Windows path
        return escape[0]


def _with_output(remedy: str, output: str) -> str:
    lines = [line for line in output.splitlines()[-4:] if not line.startswith("Traceback")]
    return "\n".join([f"{remedy} It last printed:" if lines else remedy, *(f"    | {line}" for line in lines)])
