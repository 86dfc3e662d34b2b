"""The pre-commit hooks and the GitHub Actions example."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.review import tools
from tests.review.versions import source
from tests.support.environment import ROOT

WORKFLOW = ROOT / "examples" / "github_actions" / "graph-review.yml"


def run(command, folder, **env):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(command, cwd=folder, env={**os.environ, "PATH": path, **env}, capture_output=True, text=True)


def write_graph(project, path):
    settings = json.dumps({"graphs": {"agent": "./app.py:graph"}})
    project.write({"langgraph.json": settings, "app.py": source(f"graph = build({path!r}).compile()")})


def test_actionlint_accepts_the_workflow():
    done = run([tools.actionlint(), WORKFLOW], ROOT)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.slow
def test_the_workflows_graphgen_steps_run(project):
    workflow = yaml.safe_load(WORKFLOW.read_text())
    scripts = [step["run"] for step in workflow["jobs"]["review"]["steps"] if "graphgen " in step.get("run", "")]
    write_graph(project, "START a")
    project.compile("langgraph.json", "compiled")
    tools.commit(project.source)
    write_graph(project, "START b")
    tools.commit(project.source)
    files = {name: project.top / name for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
    env = {**workflow["env"], **files, "RUNNER_TEMP": project.top}

    assert [run(["bash", "-ec", script], project.source, **env).returncode for script in scripts] == [0, 1, 0]
    assert "node `a` is renamed to `b`" in files["GITHUB_STEP_SUMMARY"].read_text()
    assert files["GITHUB_OUTPUT"].read_text() == "status=1\n"


@pytest.mark.slow
def test_the_hooks_stop_a_stale_output_and_a_mistake(project):
    hooks = project.top / "hooks"
    hooks.mkdir()
    (hooks / ".pre-commit-hooks.yaml").write_bytes((ROOT / ".pre-commit-hooks.yaml").read_bytes())
    used = [{"id": "graphgen-compile-check"}, {"id": "graphgen-check"}]
    config = {"repos": [{"repo": str(hooks), "rev": tools.commit(hooks), "hooks": used}]}
    project.write({".pre-commit-config.yaml": json.dumps(config)})
    write_graph(project, "START a")
    project.compile("langgraph.json", "compiled")
    tools.commit(project.source)

    def verdicts():
        done = run([tools.pre_commit(), "run"], project.source, PRE_COMMIT_HOME=project.top / "cache")
        return [line.rpartition(".")[2] for line in done.stdout.splitlines() if "....." in line], done.stdout

    assert verdicts()[0] == ["Passed", "Passed"]
    write_graph(project, "START a, b")
    tools.git(project.source, "add", "app.py")
    results, printed = verdicts()
    assert results == ["Failed", "Failed"]
    assert "compiled is stale" in printed and "[unreachable]" in printed
