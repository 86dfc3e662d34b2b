"""Run the server's acceptance tests and crash.py: on SQLite, and on Postgres with two workers.

python .ci/accept_server.py FOLDER [sqlite] [postgres]
"""

import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.postgres import free_port, postgres  # noqa: E402
from tests.support.served import ENV, SERVE, served  # noqa: E402


def accept(tests, database):
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        project = shutil.copytree(tests / "project", scratch / "project", copy_function=shutil.copyfile)
        project.chmod(0o700)
        command = list(SERVE)
        if database == "postgres":
            command += ["--database", stack.enter_context(postgres()).url(), "--workers", "2"]
        with served(*command, cwd=project) as server:
            env = ENV | {"SERVER_URL": server.url, "LANGSMITH_TRACING": "false", "PYTHONDONTWRITEBYTECODE": "1"}
            pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "not later"]
            if subprocess.call(pytest, cwd=tests, env=env):
                sys.exit(f"On {database}, the server wrote:\n{server.output()[-20_000:]}")
        port = str(free_port())
        crash = [sys.executable, tests / "crash.py", f"http://127.0.0.1:{port}", *command, "--port", port]
        if subprocess.call(crash, cwd=project, env=ENV):
            sys.exit(f"crash.py failed on {database}")


if __name__ == "__main__":
    for name in sys.argv[2:] or ("sqlite", "postgres"):
        accept(Path(sys.argv[1]).absolute(), name)
