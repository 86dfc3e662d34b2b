"""Where the tests find the checkout, and the programs that only some machines have."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def require(found, what):
    """Return `found`, or skip the test for lack of `what`. Under GRAPHGEN_NO_SKIP, as in CI, fail it."""
    if not found:
        (pytest.fail if os.environ.get("GRAPHGEN_NO_SKIP") else pytest.skip)(f"needs {what}")
    return found


def second_oracle():
    """The Python that has LangGraph 1.3.6 and graphgen."""
    python = ROOT / ".venv-oracle2" / "bin" / "python"
    return require(python.exists() and str(python), "LangGraph 1.3.6 (make .venv-oracle2)")
