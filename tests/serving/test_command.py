"""`graphgen serve`, up to where the server takes over."""

import json
import signal

import pytest

from graphgen.cli import main, serve
from tests.support.served import SERVE, served

APP = """
import os, sys
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    seen: dict

def look(state):
    loaded = [name for name in ("graphgen", "libcst", "black", "jinja2") if name in sys.modules]
    variables = [os.environ["FROM_FILE"], os.environ["FROM_BOTH"]]
    return {"seen": {"pid": os.getpid(), "loaded": loaded, "env": variables, "file": __file__, "cwd": os.getcwd()}}

graph = StateGraph(State).add_node(look).add_edge(START, "look").compile()
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    (folder / "app.py").write_text(APP)
    (folder / ".env").write_text("FROM_FILE=file\nFROM_BOTH=file\n")
    (folder / "langgraph.json").write_text(json.dumps({"graphs": {"app": "./app.py:graph"}, "env": ".env"}))
    return folder


def test_it_becomes_a_server_of_the_output_with_the_projects_env_and_no_compiler(project):
    with served(*SERVE, "my project/langgraph.json", cwd=project.parent, env={"FROM_BOTH": "shell"}) as server:
        assert server.http.post("/runs/wait", json={"assistant_id": "app", "input": {}}).json()["seen"] == {
            "pid": server.process.pid,
            "loaded": [],
            "env": ["file", "shell"],
            "file": str(project / ".graphgen" / "build" / "app.py"),
            "cwd": str(project),
        }
        server.process.terminate()
        assert server.process.wait(60) in (0, -signal.SIGTERM)
    assert (project / ".graphgen" / "server.db").is_file()
    assert (project / ".graphgen" / ".gitignore").read_text() == "*\n"


@pytest.mark.parametrize("reads, is_noted", [("", False), ("open('../beside.txt').close()", True)])
def test_it_says_which_paths_find_a_file_that_was_not_copied(project, monkeypatch, capsys, reads, is_noted):
    (project.parent / "beside.txt").touch()
    (project / "app.py").write_text(APP + reads)
    monkeypatch.chdir(project)
    monkeypatch.setattr(serve, "_become", lambda command, env: 0)
    assert main(["serve"]) == 0
    assert ("from __file__ starts in .graphgen/build" in capsys.readouterr().err) == is_noted


@pytest.mark.parametrize(
    "missing, options, extras",
    [("uvicorn", [], "serve"), ("procrastinate", ["--database", "postgresql:///absent"], "serve,postgres")],
)
def test_a_missing_extra_is_named_before_anything_is_compiled(project, monkeypatch, capsys, missing, options, extras):
    monkeypatch.setattr(serve, "find_spec", lambda name: None if name == missing else name)
    assert main(["serve", str(project), *options]) == 2
    message = capsys.readouterr().err
    assert f"not installed: {missing}\n" in message and f'pip install ".[{extras}]"' in message
    assert not (project / ".graphgen").exists()


def test_with_no_langgraph_json_it_says_what_to_write(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["serve"]) == 2
    assert '{"graphs":' in capsys.readouterr().err
