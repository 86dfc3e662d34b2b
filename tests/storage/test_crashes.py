"""Compiled code that is killed with SIGKILL at any point resumes from what it had saved."""

import json
import os

import pytest

from tests.storage.players import compiled
from tests.support.environment import require

LOG = "first left in1 in2 right joined last sent0 sent1 sent2".split()
STEPS = [{"first"}, {"left", "in1", "in2"}, {"right"}, {"joined"}, {"sent0", "sent1", "sent2", "last"}]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    require(hasattr(os, "fork"), "fork")
    return compiled(tmp_path_factory.mktemp("killed"), "killed.py")


@pytest.mark.parametrize(("stride", "kills"), [(199, 5), pytest.param(23, 40, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("durability", "mode"),
    [("sync", "sync"), ("sync", "async"), ("async", "sync"), ("async", "async"), ("exit", "sync")],
)
def test_a_killed_run_resumes_and_repeats_no_saved_node(workspace, durability, mode, stride, kills):
    printed = workspace.run(f"import killed; killed.main({durability!r}, {mode!r}, {stride}, {kills})")
    reports = [json.loads(line) for line in printed.splitlines()]
    for report in reports:
        assert (report["integrity"], report["log"]) == ("ok", LOG), report
        assert {*report["before"], *report["after"]} == set(LOG), report
        assert len(report["after"]) == len(set(report["after"])), report
        assert not {*report["saved"]} & {*report["after"]}, report
        if durability == "sync":
            assert any({*report["before"]} & {*report["after"]} <= step for step in STEPS), report
    if durability != "exit":
        assert len({len(report["after"]) for report in reports}) >= 4, "the kills must fall all over the run"
