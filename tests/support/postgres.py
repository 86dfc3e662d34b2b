"""A Postgres server of the tests' own, on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.environment import require

NOBODY = 65534


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, folder, fsync):
        # Debian keeps these programs off the PATH.
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        self.binaries = Path(require(found, "a Postgres server")).resolve().parent
        self.folder, self.port, self.numbers = Path(folder), free_port(), itertools.count()
        self.settings = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync={fsync}"
        self.owner = {"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {}  # it refuses to run as root
        if self.owner:
            os.chown(folder, NOBODY, NOBODY)
        self.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")

    def run(self, program, *arguments):
        command = [self.binaries / program, "-D", "data", *arguments]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=120, **self.owner)
        assert result.returncode == 0, result.stderr

    def start(self):
        self.run("pg_ctl", "-o", self.settings, "-l", "log", "-w", "start")

    def stop(self):
        """As a crash does."""
        self.run("pg_ctl", "-m", "immediate", "-w", "stop")

    @property
    def pid(self):
        return int((self.folder / "data" / "postmaster.pid").read_text().split()[0])

    def url(self, name="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        import psycopg

        name = f"test_{next(self.numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextmanager
def postgres(fsync=False):
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(folder, fsync)
        cluster.start()
        try:
            yield cluster
        finally:
            if (cluster.folder / "data" / "postmaster.pid").exists():
                cluster.stop()
