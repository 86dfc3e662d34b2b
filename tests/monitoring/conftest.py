import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from graphgen_runtime.aliases import ENGINE
from tests.chat.conftest import offline  # noqa: F401
from tests.support.environment import ROOT


@pytest.fixture(scope="session")
def site_without_langgraph(tmp_path_factory):
    """This environment's packages, less the `langgraph` distribution: its engine and its metadata."""
    site, installed = tmp_path_factory.mktemp("site"), Path(sysconfig.get_path("purelib"))
    (site / "langgraph").mkdir()
    for each in installed.iterdir():
        if each.name != "langgraph" and not each.name.startswith("langgraph-"):
            (site / each.name).symlink_to(each)
    for each in (installed / "langgraph").iterdir():
        if each.stem not in ENGINE:
            (site / "langgraph" / each.name).symlink_to(each)
    return site


@pytest.fixture
def deployed(site_without_langgraph):
    """Runs Python where the runtime and the libraries are installed, but neither LangGraph nor the compiler."""

    def run(*arguments):
        path = os.pathsep.join(map(str, (ROOT / "runtime", site_without_langgraph)))
        command = [sys.executable, "-S", "-P", *map(str, arguments)]
        ran = subprocess.run(command, env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout.strip()

    return run
