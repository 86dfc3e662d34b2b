"""The commands of the manual's recipes, run by a shell on the examples. They install from the package index."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.deploy.tools import isolated, run
from tests.review.tools import commit
from tests.support.environment import ROOT

pytestmark = pytest.mark.slow

ANSWER = "Sent to billing"
LIBRARIES = {"annotated_types", "msgpack", "pydantic", "pydantic_core", "typing_extensions", "typing_inspection"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.M | re.S)


class Machine:
    """A copy of an example, and a folder that stands for the absolute paths of a page."""

    def __init__(self, folder, example="packaged"):
        self.root, self.project = folder, folder / "project"
        shutil.copytree(ROOT / "examples" / example, self.project, ignore=shutil.ignore_patterns("__pycache__"))
        self.env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
        self.env |= {"UV_PYTHON_DOWNLOADS": "never", "PIP_NO_COMPILE": "0"}  # pip reads that 0 as "do not compile"
        self.activate(Path(sys.executable).parent)

    def activate(self, scripts):
        self.env["PATH"] = f"{scripts}{os.pathsep}{self.env['PATH']}"

    def shell(self, *scripts, status=0):
        script = re.sub(r"(?<!\S)/(?=(srv|app|wheels)\b)", f"{self.root}/", "\n".join(scripts))
        script = re.sub(r"^(aws|docker) .*", "", script, flags=re.M)
        done = subprocess.run(["bash", "-ec", script], cwd=self.project, env=self.env, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout.strip()

    def installed(self, environment):
        found = (self.root / environment).glob("lib/*/site-packages/*.dist-info")
        return {each.name.partition("-")[0] for each in found} - {"pip", "setuptools"}

    def with_graphgen_source(self):
        """A copy, since installing from a folder writes into it."""
        copy = self.root / "graphgen-source"
        for name in ("graphgen", "runtime", "server", "templates"):
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", "build"))
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, copy)
        self.env["GRAPHGEN"] = str(copy)
        return self


def test_settings(tmp_path):
    machine = Machine(tmp_path)
    file = machine.project / "pyproject.toml"
    file.write_text(file.read_text().partition("[tool.graphgen]")[0] + blocks("settings.md", "toml")[0])
    assert "flowchart LR" in machine.shell(*blocks("settings.md", "sh"))
    assert sorted(os.listdir(machine.project / "build")) == ["pinned.txt", "triage", "triage.pyz"]


def test_a_pinned_list(tmp_path):
    machine = Machine(tmp_path).with_graphgen_source()
    compiling, *installing = blocks("projects.md", "sh")[0].splitlines()
    machine.shell(compiling)
    listed = machine.project / "build" / "pinned.txt"
    listed.write_text(listed.read_text().replace(ROOT.as_uri(), Path(machine.env["GRAPHGEN"]).as_uri()))
    assert machine.shell(*installing).endswith(ANSWER)
    assert machine.installed("srv/triage") == {*LIBRARIES, "graphgen_runtime"}


def test_a_wheel(tmp_path):
    machine = Machine(tmp_path)
    printed = machine.shell(*blocks("wheel.md", "sh"))
    assert re.match(re.sub(r"\d[\d.\\]*", r"[\\d.]+", re.escape(blocks("wheel.md", "text")[0])), printed)
    assert printed.endswith(ANSWER) and machine.installed("srv/triage") == {*LIBRARIES, "triage"}
    machine.shell("uv venv /srv/plain", "pip --python /srv/plain/bin/python install dist/*.whl")
    assert machine.shell("/srv/plain/bin/triage refund") == ANSWER
    assert machine.installed("srv/plain") == {*LIBRARIES, "triage"}


def test_a_container(tmp_path):
    machine = Machine(tmp_path).with_graphgen_source()
    # The first stage's Python. It borrows the libraries here, which saves downloading them.
    run(sys.executable, "-m", "venv", stage := tmp_path / "stage")
    (next(stage.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    machine.activate(stage / "bin")
    (dockerfile,) = blocks("container.md", "dockerfile")
    machine.shell(*re.findall(r"^RUN (.*)", dockerfile, re.M))
    for folder in (stage, tmp_path / "wheels", tmp_path / "graphgen-source", machine.project / "src"):
        shutil.rmtree(folder)
    entry = json.loads(re.search(r"^ENTRYPOINT (.*)", dockerfile, re.M)[1])
    words = re.search(r"^docker run triage (.*)", blocks("container.md", "sh")[0], re.M)[1]
    assert machine.shell(" ".join([*entry, words])) == ANSWER
    assert machine.installed("app") == {*LIBRARIES, "triage"}


def test_a_lambda_zip(tmp_path):
    machine = Machine(tmp_path, "serverless")
    machine.shell(*blocks("lambda.md", "sh"))
    with zipfile.ZipFile(machine.project / "build" / "lambda.zip") as archive:
        archive.extractall(task := tmp_path / "task")

    def call(event):
        code = f"""
import importlib.machinery, sys
sys.path.insert(0, {str(task)!r})
importlib.machinery.SourceFileLoader.source_to_code = lambda _, data, path: (
    sys.exit(path + " has no bytecode") if path.startswith(sys.path[0]) else compile(data, path, "exec")
)
import handler, msgpack
print(handler.handler({event!r}, None)["status"], msgpack.Packer.__module__)
"""
        return run(*isolated(), "-B", "-c", code, env={"STATE_DB": str(tmp_path / "claims.sqlite")})

    assert call({"claim": "c1", "items": [{"what": "hotel", "cost": 340}]}) == "waiting msgpack._cmsgpack"
    assert call({"claim": "c1", "approved": True}) == "paid 340 msgpack._cmsgpack"


def test_uv(tmp_path):
    machine = Machine(tmp_path).with_graphgen_source()
    assert machine.shell(*blocks("uv.md", "sh")).endswith(ANSWER)
    assert machine.installed("srv/triage") == {*LIBRARIES, "triage"}


def test_staying_on_langgraph(tmp_path):
    machine, (commands,) = Machine(tmp_path), blocks("on-langgraph.md", "sh")
    (machine.project / "pyproject.toml").unlink()
    (machine.project / "langgraph.json").write_text('{"graphs": {"triage": "./src/triage/graph.py:graph"}}')
    commit(machine.project)
    source = machine.project / "src" / "triage" / "graph.py"
    source.write_text(source.read_text().replace('"support"', '"help"'))
    printed = machine.shell(commands, status=1)
    assert printed.startswith("No findings") and '"support" is renamed to "help"' in printed
    assert machine.shell("git status --short").split() == ["M", "src/triage/graph.py", "??", "graph.mmd"]
