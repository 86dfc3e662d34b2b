from typing import NamedTuple

import pytest

from tests.support.workspace import Workspace


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def project(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def graphgen(project, capfd):
    """Run the command in the project's folder."""

    def run(*arguments):
        capfd.readouterr()
        return Result(project.command(*arguments), *capfd.readouterr())

    return run


@pytest.fixture(autouse=True)
def no_other_wirings(monkeypatch):
    """The commands survey a process of their own. This one holds the wirings that other tests have imported."""
    monkeypatch.setattr("graphgen.review.survey.REGISTERED", [])
