"""Runs the probe on a folder of packed libraries, in a new process each time."""

from __future__ import annotations

import marshal
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from graphgen.build import Build
from graphgen.diagnostics import refusal
from graphgen.pack import probe
from graphgen.pack.loader.store import SWITCH
from graphgen.processes import wait_and_stop

_SETS_PYTHON_UP = re.compile("PYTHON(?!HOME$)").match
_SLOWER_THAN_TRACE = 10  # the probe looks into everything that it imports
_TAIL_LINES = 12
_COMMAND = """\
import sys
from importlib.util import module_from_spec, spec_from_file_location
spec = spec_from_file_location("graphgen_probe", sys.argv.pop(1))
sys.modules[spec.name] = module_from_spec(spec)
__import__("graphgen_probe.main").main.main(*sys.argv[1:])
"""


class Trial:
    def __init__(self, scratch: Path, build: Build, timeout: float) -> None:
        self.scratch, self.folder, self.build = scratch, scratch / "packed", build
        self.timeout = timeout * _SLOWER_THAN_TRACE
        # From the scratch folder, `load_dotenv()` would not find the files that it found in the trace.
        from_files = [each for file in sorted(build.trace.env_files) for each in dotenv_values(file).items()]
        given = [*from_files, *build.project.env.items(), *os.environ.items()]
        self.env = {name: value for name, value in given if value is not None and not _SETS_PYTHON_UP(name)}

    def place(self, files: Mapping[str, bytes], executable: Set[str] = frozenset()) -> None:
        for name, data in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).touch(0o777 if name in executable else 0o666)
            (self.folder / name).write_bytes(data)

    def ask(self, job: str, *, waits: bool = False, **details: Any) -> dict[str, Any]:
        request, answer, printed = (self.scratch / name for name in ("request", "answer", "printed"))
        setup = {"alias": self.build.setup.alias, "real_storage": self.build.setup.real_storage}
        request.write_bytes(marshal.dumps({"job": job, "folder": str(self.folder), **setup, **details}))
        answer.unlink(missing_ok=True)
        env = {**self.env, "PYTHONHASHSEED": "0", SWITCH: "on" if waits else "off"}
        command = [sys.executable, *"-S -s -P -B -u -c".split(), _COMMAND, probe.__file__, str(request), str(answer)]
        with printed.open("wb") as output:
            child = subprocess.Popen(
                command,
                cwd=self.build.project.working_folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        status = wait_and_stop(child, self.timeout)
        if child.returncode or not answer.exists():
            timed_out = f"was still running after {self.timeout:g} s"
            how = timed_out if status is None else f"ended with exit status {status}"
            lines = printed.read_text(errors="replace").splitlines()[-_TAIL_LINES:]
            remedy = "Keep the library at fault as it is with --eager PACKAGE, or give it longer with --timeout."
            message = f"a process that imported the packed libraries {how}"
            raise refusal(message, remedy="\n".join([remedy, *(f"    | {line}" for line in lines)]))
        return marshal.loads(answer.read_bytes())
