import pytest

from graphgen_runtime.engine.storage.format import warn_once
from tests.storage.players import compiled_player


@pytest.fixture(autouse=True)
def fresh_settings(monkeypatch):
    """Warnings are given once a process, and a developer's own settings must not decide a test."""
    warn_once.cache_clear()
    monkeypatch.delenv("LANGGRAPH_STRICT_MSGPACK", raising=False)
    monkeypatch.delenv("LANGGRAPH_AES_KEY", raising=False)


@pytest.fixture(scope="package")
def ours(tmp_path_factory):
    """Takes a turn of programs/threads.py on compiled code."""
    with compiled_player(tmp_path_factory.mktemp("threads")) as take_turn:
        yield take_turn
