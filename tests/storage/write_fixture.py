"""`python -m tests.storage.write_fixture` adds this version's file to tests/fixtures. Run it when the format grows."""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from graphgen_runtime import __version__
from graphgen_runtime.cache.sqlite import SqliteCache
from graphgen_runtime.checkpoint.serde.encrypted import EncryptedSerializer
from graphgen_runtime.checkpoint.sqlite import SqliteSaver
from graphgen_runtime.types import Send
from tests.storage.players import SCENARIOS, TURNS, compiled_player
from tests.storage.samples import config, save
from tests.support.environment import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
CACHE_KEY = ("writes", "app.node", "a,b"), "key"
CACHED = [["log", ["é"]], ["__pregel_tasks", Send("node", {1})]]


def encrypting(saver):
    saver.serde = EncryptedSerializer.from_pycryptodome_aes(key=b"a key for tests.")
    return saver


def write(target):
    """The threads at their first pause, and beside them the outcomes of their later turns."""
    with tempfile.TemporaryDirectory() as folder, compiled_player(Path(folder)) as take_turn:
        file = f"{folder}/threads.db"
        for scenario in SCENARIOS:
            take_turn(file, scenario, 0)
        SqliteCache(path=file).set({CACHE_KEY: (CACHED, None)})
        with SqliteSaver.from_conn_string(file) as saver:
            save(encrypting(saver), config("encrypted"), "1", pin=1234)
        with closing(sqlite3.connect(file)) as conn:
            conn.execute("VACUUM INTO ?", [str(target)])  # which refuses to replace a file
        outcomes = {scenario: [take_turn(file, scenario, turn) for turn in TURNS[1:]] for scenario in SCENARIOS}
    target.with_suffix(".json").write_text(json.dumps(outcomes, indent=1) + "\n")


if __name__ == "__main__":
    write(FIXTURES / f"threads-{__version__}.db")
