"""What `graphgen compile langgraph.json` records for a server."""

import json

import pytest

from graphgen.diagnostics import CompileError
from graphgen.project import discover
from tests.support.workspace import Workspace

APP = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    n: int

graph = StateGraph(State).add_node("step", lambda state: state).add_edge(START, "step").compile()
"""
GRAPHS = {"graphs": {"a": {"path": "./app.py:graph", "description": "The first"}, "b": "app:graph"}}


def project(tmp_path, settings, **files):
    files = {f"{name}.py": text for name, text in {"app": APP, **files}.items()}
    return Workspace(tmp_path, {"langgraph.json": json.dumps(GRAPHS | settings), **files})


def test_the_manifest_has_the_settings_and_the_output_their_modules(tmp_path):
    settings = {
        "auth": {"path": ".\\access.py:auth", "disable_studio_auth": True},
        "http": {"app": "web:app", "cors": {"allow_origins": ["https://example.com"]}},
        "store": {"index": {"dims": 3, "embed": "./vectors.py:embed"}},
        "webhooks": {"url": {"allowed_domains": ["example.com"]}},
        "env": {"WORD": "a value that stays behind"},
        "encryption": {"path": "./gone.py:cipher"},
    }
    web = "from langgraph.types import Command\nimport not_installed_here\napp = 1\n"
    space = project(tmp_path, settings, access="auth = 1\n", web=web, vectors="def embed(texts): ...\n")
    build = space.compile("langgraph.json")
    manifest = json.loads(build.files["graphgen-manifest.json"])
    assert manifest["targets"] == {"a": "app:graph", "b": "app:graph"}
    assert manifest["server"] == {
        "graphs": {
            "a": {"path": "app:graph", "description": "The first"},
            "b": {"path": "app:graph", "description": None},
        },
        "auth": {"path": "access:auth", "disable_studio_auth": True},
        "http": settings["http"],
        "store": {"index": {"dims": 3, "embed": "vectors:embed", "embed_is_code": True}},
        "webhooks": settings["webhooks"],
        "env": {"names": ["WORD"]},
        "not_served": ["encryption"],
    }
    assert {"access.py", "vectors.py"} <= build.files.keys()
    assert b"from graphgen_runtime.types import Command" in build.files["web.py"]
    assert not any(b"stays behind" in data for data in build.files.values())
    assert [each.message for each in build.warnings] == [
        '"encryption" sets up LangGraph\'s server, so it has no effect here',
        "the trace could not import this module of \"http.app\": ModuleNotFoundError: No module named 'not_installed_here'",  # noqa: E501
    ]


@pytest.mark.parametrize("embed", ["openai:text-embedding-3-small", "huggingface:org/model-v1.5", "ollama:nomic:v1"])
def test_a_providers_model_is_not_code(tmp_path, embed):
    project(tmp_path, {"store": {"index": {"embed": embed}}, "env": str(tmp_path / "my.env")})
    server = discover(next(tmp_path.rglob("langgraph.json")), served=True).server
    assert (server["store"], server["env"]) == ({"index": {"embed": embed}}, {"file": "my.env"})


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"auth": "./app.py:auth"}, '"auth" is not an object'),
        ({"auth": {"paht": "./app.py:auth"}}, '"auth.path" is missing'),
        ({"auth": {"path": "./gone.py:auth"}}, "gone.py"),
        ({"http": {"app": "./app.py"}}, '"http.app" does not name a Python object'),
        ({"http": {"app": "./app.ts:app"}}, '"http.app" does not name a Python object'),
        ({"store": {"index": [1]}}, '"store.index.embed" is missing'),
        ({"graphs": {"a": {"path": "app.py:graph", "description": 1}}}, 'description of the graph "a"'),
    ],
)
def test_faulty_settings_are_refused(tmp_path, settings, words):
    project(tmp_path, settings)
    with pytest.raises(CompileError, match=words):
        discover(next(tmp_path.rglob("langgraph.json")), served=True)


def test_where_no_server_is_made_its_settings_are_warned_of(tmp_path):
    project(tmp_path, {"auth": {"path": "./gone.py:auth"}})
    found = discover(next(tmp_path.rglob("langgraph.json")))
    assert [note.message for note in found.notes] == ['"auth" sets up the server, so it has no effect here']
    assert not found.server and len(found.targets) == 2
