"""The outside programs that these tests use. `.ci/install-tools` installs them."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.support.environment import ROOT, require

HERE = Path(__file__).parent
PROGRAMS = HERE / "programs"
# Nothing of the developer's: no tracing, no proxy, no PYTHONPATH.
ENV = {name: os.environ[name] for name in ("PATH", "HOME", "LANG", "TMPDIR") if name in os.environ}


def attempt(*command, env=None, **options):
    command = [str(part) for part in command]
    return subprocess.run(
        command, env={**ENV, **(env or {})}, capture_output=True, encoding="utf-8", timeout=120, **options
    )


def run(*command, **options):
    """What the command prints. It must succeed."""
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def isolated(python=sys.executable):
    """A Python that sees only its standard library."""
    return python, "-I", "-S"


def importing(bundle, code):
    """Arguments that run `code` with the bundle on sys.path, as a host does."""
    return "-c", f"import sys; sys.path.insert(0, {str(bundle)!r})\n{code}"


@cache
def _find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    candidates = [
        *pyenv.glob(f"versions/{version}.*/bin/python"),
        *ROOT.glob(f".venv-python{version}/bin/python"),
        shutil.which(f"python{version}"),
    ]
    return next((each for each in candidates if each and attempt(each, "-c", "").returncode == 0), None)


def python_of(version):
    return require(_find_python(version), f"Python {version}")


def compiler_on(version):
    """That version of Python, with this checkout of graphgen installed."""
    python = ROOT / f".venv-graphgen{version}" / "bin" / "python"
    return require(python.exists() and python, f"graphgen on Python {version} (.ci/install-tools)")


def oldest(age):
    """The Python that has graphgen and the libraries of `oldest-AGE.txt`."""
    python = ROOT / f".venv-oldest{age}" / "bin" / "python"
    return require(python.exists() and python, f"the libraries of oldest-{age}.txt (.ci/install-tools)")


def node_with(*packages):
    node = require(shutil.which("node"), "Node")
    for package in packages:
        require((HERE / "node_modules" / package).is_dir(), f"{package} (npm install --prefix tests/deploy)")
    return node


def chromium():
    return require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
