"""Every version opens the files that earlier versions wrote. If this fails, fix the code and keep the file."""

import json
import shutil
import subprocess
import sys

import pytest

from graphgen_runtime.cache.sqlite import SqliteCache
from graphgen_runtime.checkpoint.sqlite import SqliteSaver
from tests.storage.samples import config
from tests.storage.write_fixture import CACHE_KEY, CACHED, FIXTURES, encrypting


@pytest.fixture(params=["0.1.0"])
def original(request):
    return FIXTURES / f"threads-{request.param}.db"


@pytest.fixture
def file(original, tmp_path):
    return str(shutil.copy(original, tmp_path))


def test_paused_threads_run_to_their_end(ours, original, file):
    expected = json.loads(original.with_suffix(".json").read_text())
    assert {scenario: [ours(file, scenario, turn) for turn in (1, 2)] for scenario in expected} == expected


def test_the_cache_and_an_encrypted_thread_open(file):
    assert SqliteCache(path=file).get([CACHE_KEY]) == {CACHE_KEY: CACHED}
    with SqliteSaver.from_conn_string(file) as saver:
        assert encrypting(saver).get(config("encrypted"))["channel_values"] == {"pin": 1234}


@pytest.mark.parametrize(
    ("module", "name"),
    [("store.base.ops", "Item"), ("store.base.ops", "PutOp"), ("checkpoint.records", "CheckpointTuple")],
)
def test_a_class_that_has_moved_is_pickled_and_found_under_its_first_name(module, name):
    first = f"cgraphgen_runtime.{module}\n{name}\n".encode()
    program = f"import pickle; assert pickle.dumps(pickle.loads({first!r} + b'.'), 0).startswith({first!r})"
    subprocess.run([sys.executable, "-c", program], check=True)
