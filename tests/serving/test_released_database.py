"""What each release's server stored, this one serves."""

import json
import shutil

import pytest
from langgraph_sdk import get_sync_client

from graphgen import compile_program
from graphgen_server import __version__
from tests.serving.released import ASSISTANT, BUSY, FIXTURES, PAUSED, PROJECT, restore
from tests.support.served import SERVER, served

FILES = [
    pytest.param(file, id=file.name, marks=[pytest.mark.slow] * (file.suffix == ".json"))
    for file in sorted(FIXTURES.glob("server-*"))
]


def test_this_version_has_its_databases():
    assert {file.suffix for file in FIXTURES.glob(f"server-{__version__}.*")} == {".db", ".json"}


@pytest.mark.parametrize("file", FILES)
def test_its_data_is_read_and_its_runs_go_on(file, tmp_path, request):
    if file.suffix == ".db":
        database = shutil.copyfile(file, tmp_path / "server.db")
    else:
        restore(json.loads(file.read_text()), database := request.getfixturevalue("cluster").new_database())
    compile_program(PROJECT, tmp_path / "build")
    with served(*SERVER, tmp_path / "build", "--database", database) as server:
        client = get_sync_client(url=server.url, api_key=None, timeout=60)
        assert [each["context"]["tone"] for each in client.assistants.get_versions(ASSISTANT)] == ["warm", "curt"]
        assert client.store.get_item(["notes"], "key")["value"] == {"text": "é"}
        assert [(cron["schedule"], cron["enabled"]) for cron in client.crons.search()] == [("0 9 * * 1", False)]
        (paused,) = client.threads.search(metadata={"team": "sales"}, status="interrupted")
        assert [each["value"] for (each,) in paused["interrupts"].values()] == ["send?"]
        assert client.runs.wait(PAUSED, ASSISTANT, command={"resume": "yes"})["log"] == ["warm", "yes"]

        queued, cut_short = (run["run_id"] for run in client.runs.list(BUSY))
        assert client.runs.join(BUSY, queued)["log"] == ["warm", "sent", "plain", "sent"]
        assert client.runs.get(BUSY, cut_short)["status"] == "success"
