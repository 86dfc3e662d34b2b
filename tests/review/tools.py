"""The outside programs that these tests use. .ci/install-tools installs them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.environment import ROOT, require

HERE = Path(__file__).parent
_INSTALL = "(.ci/install-tools)"


def graphviz():
    return require(shutil.which("dot"), f"Graphviz {_INSTALL}")


def actionlint():
    found = shutil.which("actionlint") or shutil.which(ROOT / ".venv-actionlint" / "bin" / "actionlint")
    return require(found, f"actionlint {_INSTALL}")


def pre_commit():
    return require(shutil.which("pre-commit", path=Path(sys.executable).parent), "pre-commit (tests/requirements.txt)")


def parse_mermaid(*diagrams):
    node = require((HERE / "node_modules" / "mermaid").is_dir() and shutil.which("node"), f"Mermaid {_INSTALL}")
    done = subprocess.run([node, HERE / "parse_mermaid.js"], input=json.dumps(diagrams).encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    return json.loads(done.stdout)


def git(folder, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    command = [require(shutil.which("git"), "git"), *settings, *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder):
    """Commit everything, in a new repository if need be, and return the commit's id."""
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "-m", "A version")
    return git(folder, "rev-parse", "HEAD")
