"""The command's flags, the entries of langgraph.json, and what keeps a server from starting."""

import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest
from langgraph_sdk import errors, get_sync_client

from graphgen_server.cli import main
from tests.support.served import ENV, SERVER

UPPER = {"upper": {"path": "shop.plain:upper"}}
BARE = {"graphs": UPPER, "auth": None, "http": None, "webhooks": None, "store": None}


def refusal(*arguments):
    result = subprocess.run(
        [*SERVER, *map(str, arguments), "--port", "0"], capture_output=True, text=True, env=ENV, timeout=90
    )
    assert result.returncode == 2 and "Traceback" not in result.stderr, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--workers", "2"], "need Postgres"), (["--database", "mysql://a"], "postgresql://")]
)
def test_flags_that_do_not_fit(tmp_path, capsys, flags, cause):
    assert main([str(tmp_path), *flags]) == 2 and cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_a_port_that_is_taken(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main([str(tmp_path), "--port", str(taken.getsockname()[1])]) == 2
    assert "Cannot listen" in capsys.readouterr().err


@pytest.mark.slow
def test_projects_that_cannot_be_served(variant, tmp_path):
    assert "graphgen compile" in refusal(tmp_path)
    assert "--no-auth" in refusal(variant(**BARE), "--host", "0.0.0.0")
    assert "in the clear" in refusal(variant(not_served=["encryption"]))
    assert "LG_WEBHOOK_TOKEN" in refusal(variant())
    assert "not a graph" in refusal(variant(graphs={"a": {"path": "shop.plain:END"}}))


@pytest.mark.slow
def test_databases_that_cannot_be_used(start, variant, tmp_path):
    folder, database = variant(**BARE), tmp_path / "server.db"
    with start(folder, database):
        assert "Another server" in refusal(folder, "--database", database)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE graphgen_schema SET version = version + 1")
    assert "later release" in refusal(folder, "--database", database)
    theirs, notes = tmp_path / "theirs.db", tmp_path / "notes.txt"
    with closing(sqlite3.connect(theirs)) as connection:
        connection.execute("CREATE TABLE orders (id)")
    notes.write_text("not a database" * 100)
    for file, cause in (theirs, "orders"), (notes, "not a database"):
        before = file.read_bytes()
        assert cause in refusal(folder, "--database", file) and file.read_bytes() == before


@pytest.mark.slow
def test_a_bare_project_and_the_bounds(start, variant, new_database, gate):
    folder = variant(**BARE | {"graphs": {"steps": {"path": "shop.plain:steps"}}})
    with start(folder, new_database(), "--jobs", 1, "--max-pending", 3, "--run-timeout", 1.5) as server:
        client, given = server.connect(), {"text": "a", "left": 2, "gate": str(gate)}
        assert server.http.get("/info").json()["flags"]["crons"] is True
        assert server.http.get("/nothing").json() == {"detail": "Not Found: GET /nothing"}
        with pytest.raises(errors.UnprocessableEntityError, match="disable_loopback"):
            client.runs.create(None, "steps", input=given, webhook=f"{server.url}/ok")
        batch = [{"assistant_id": "steps", "input": given}, {"assistant_id": "steps", "input": {**given, "left": 1}}]
        with pytest.raises(errors.RateLimitError):
            client.runs.create_batch(batch * 2)
        slow, quick = (
            (run["thread_id"], run["run_id"]) for run in (client.runs.create(None, **each) for each in batch)
        )
        assert client.runs.join(*quick)["log"] == ["a1"]
        assert client.runs.get(*slow)["status"] == "timeout"  # it had the one job until then
        assert client.runs.join(*slow)["__error__"]["error"] == "TimeoutError"


@pytest.mark.slow
def test_a_prefix_guarded_routes_and_disabled_groups(start, variant, tmp_path):
    http = {"app": "shop.web:app", "mount_prefix": "/api/", "enable_custom_route_auth": True, "disable_store": True}
    with start(variant(http=http), tmp_path / "server.db") as server:
        client = get_sync_client(url=f"{server.url}/api", api_key=None)
        assert (
            list(client.runs.stream(None, "trick", input={"do": "call back", "given": "a"}))[-1].data["result"][-1]
            == "A"
        )
        assert server.http.get("/api/about", headers={"Authorization": "Bearer ada.x"}).json()["user"] == "ada"
        paths = "/api/about", "/api/ok", "/about", "/api/threads/a"
        statuses = [server.http.get(path, headers={"Authorization": "Bearer a.expired"}).status_code for path in paths]
        assert statuses == [401, 200, 404, 401]
        assert server.http.post("/api/store/namespaces").status_code == 404


@pytest.mark.slow
def test_the_server_loads_neither_the_compiler_nor_langgraphs_engine(variant, tmp_path):
    (tmp_path / ".env").write_text("GREETING=hello\r\n", encoding="utf-8-sig")
    spy = """
import os, signal, sys
from contextlib import asynccontextmanager
from starlette.applications import Starlette
from shop.chat import chat as graph

@asynccontextmanager
async def lifespan(app):
    yield os.kill(os.getpid(), signal.SIGTERM)
    print(os.environ["GREETING"], *(getattr(module, "__file__", "") for module in sys.modules.copy().values()))

app = Starlette(lifespan=lifespan)
"""
    folder = variant(**BARE | {"graphs": {"a": {"path": "spy:graph"}}, "http": {"app": "spy:app"}})
    (folder / "spy.py").write_text(spy)
    command = [*SERVER, folder, "--port", "0", "--env-file", tmp_path / ".env"]
    greeting, *files = subprocess.run(
        command, capture_output=True, text=True, env=ENV, timeout=90, check=True
    ).stdout.split()
    parts = {file.partition("/langgraph/")[2].partition("/")[0] for file in files}
    assert (greeting, parts) == ("hello", {"", "checkpoint", "store", "prebuilt"})
    assert not [
        file
        for file in files
        if "/graphgen/cli/" in file or "/libcst/" in file or file.endswith("/graphgen/__init__.py")
    ]
    assert not [file for file in files if "/numpy/" in file]
    assert (folder / ".graphgen" / "server.db").exists()
