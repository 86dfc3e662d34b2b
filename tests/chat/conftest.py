import os

import pytest


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """A developer's own settings must not send a test's traces or prompts anywhere."""
    for name in list(os.environ):
        if name.startswith(("LANGSMITH_", "LANGCHAIN_", "OPENAI_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
