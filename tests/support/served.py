"""A server in a process group of its own, on loopback."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress

import httpx

from tests.support.postgres import free_port

SERVE = (sys.executable, "-m", "graphgen", "serve")
SERVER = (sys.executable, "-P", "-m", "graphgen_server")
# Nothing of the developer's: no tracing, no proxy, no model.
ENV = {name: os.environ[name] for name in ("PATH", "HOME", "LANG", "TMPDIR") if name in os.environ}


def until(check, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


class Served:
    def __init__(self, command, log, cwd, env):
        port = free_port()
        self.url, self.log = f"http://127.0.0.1:{port}", log
        command = [*map(str, command), "--port", str(port)]
        options = {"stdout": log, "stderr": log, "start_new_session": True}
        self.process = subprocess.Popen(command, cwd=cwd, env=ENV | env, **options)
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def output(self):
        return os.pread(self.log.fileno(), 2**24, 0).decode(errors="replace")

    def is_up(self):
        assert self.process.poll() is None, self.output()
        with suppress(httpx.TransportError):
            return self.http.get("/ok").is_success

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)


@contextmanager
def served(*command, cwd=None, env=None, wait=True):
    """Run the command with a free `--port`."""
    with tempfile.TemporaryFile("ab+") as log:
        server = Served(command, log, cwd, env or {})
        try:
            if wait:
                until(server.is_up)
            yield server
        finally:
            server.signal(signal.SIGKILL)
            server.process.wait()
            server.http.close()
