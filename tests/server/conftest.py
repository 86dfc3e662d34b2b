import json
import re
import shutil
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from graphgen import compile_program
from tests.support.postgres import postgres
from tests.support.served import SERVER, served, until

ENV = {"LG_WEBHOOK_TOKEN": "sesame"}


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "out"
    compile_program(str(Path(__file__).parent / "project" / "langgraph.json"), folder)
    return folder


@pytest.fixture(scope="session", params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def new_database(request, tmp_path_factory):
    """Makes an empty database, and gives its path or URL."""
    if request.param == "sqlite":
        yield lambda: str(tmp_path_factory.mktemp("database") / "server.db")
    else:
        with postgres() as cluster:
            yield cluster.new_database


@pytest.fixture(scope="session")
def start():
    """Starts a server, which has `connect(user=None)` for a client."""

    @contextmanager
    def serving(folder, database, *flags, **options):
        with served(*SERVER, folder, "--database", database, *flags, env=ENV, **options) as server:

            def connect(user=None):
                headers = {"Authorization": f"Bearer {user}.s3cret"} if user else None
                return get_sync_client(url=server.url, api_key=None, headers=headers, timeout=60)

            server.connect, server.database = connect, database
            yield server

    return serving


@pytest.fixture(scope="session")
def server(start, build, new_database):
    database = new_database()
    with start(build, database, "--workers", 2 if "://" in database else 1) as running:
        yield running
        # A run may fail. The server may not.
        assert re.findall(r"ERROR (?!Run \S+ failed).*", running.output()) == [], running.output()


@pytest.fixture(scope="session")
def client(server):
    return server.connect()


@pytest.fixture(scope="session")
def http(server):
    return server.http


@pytest.fixture
def variant(build, tmp_path):
    """The build, as if langgraph.json had these entries. None leaves one out."""

    def make(**entries):
        folder = Path(shutil.copytree(build, tmp_path / uuid.uuid4().hex))
        manifest = json.loads((folder / "graphgen-manifest.json").read_text())
        manifest["server"] = {key: value for key, value in (manifest["server"] | entries).items() if value is not None}
        (folder / "graphgen-manifest.json").write_text(json.dumps(manifest))
        return folder

    return make


@pytest.fixture
def thread(client):
    return client.threads.create()["thread_id"]


@pytest.fixture
def unique():
    return uuid.uuid4().hex


@pytest.fixture
def gate(tmp_path):
    """A run of `steps` waits for this file."""
    yield tmp_path / "gate"
    (tmp_path / "gate").touch()


@pytest.fixture
def hold(gate):
    """Starts a run that saves the step "a3" and then waits at the gate."""

    def held(client, thread, **options):
        run = client.runs.create(thread, "steps", input={"text": "a", "left": 3, "gate": str(gate)}, **options)
        until(lambda: "a3" in client.threads.get_state(thread)["values"].get("log", ()))
        return run["run_id"]

    return held
