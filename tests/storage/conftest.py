import pytest

from graphgen_runtime.checkpoint.serde.reader import warn_once


@pytest.fixture(autouse=True)
def fresh_settings(monkeypatch):
    """Warnings are given once a process, and a developer's own settings must not decide a test."""
    warn_once.cache_clear()
    monkeypatch.delenv("LANGGRAPH_STRICT_MSGPACK", raising=False)
    monkeypatch.delenv("LANGGRAPH_AES_KEY", raising=False)
