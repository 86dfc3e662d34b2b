"""At each end of the supported ranges, a compiled program does what it did on the LangGraph that is installed there."""

import json
from importlib.metadata import version

import pytest

from graphgen_runtime.engine.supported import SUPPORTED, release
from tests.deploy.tools import HERE, PROGRAMS, attempt, oldest, run
from tests.support.environment import second_oracle
from tests.support.workspace import BLOCKER, SMALL, Workspace

REAL_STORAGE = "from graphgen_runtime.compat import install; install(real_storage=True)"
RUN_APP = "import runpy; runpy.run_path('app.py', run_name='__main__')"


def test_the_oldest_releases_that_are_tested_are_those_that_are_supported():
    lines = [line for file in HERE.glob("oldest-*.txt") for line in file.read_text().splitlines()]
    pins = {(name, release(pin)) for name, _, pin in (line.partition("==") for line in lines)}
    for name, (_, first, too_new) in SUPPORTED.items():
        assert (name, release("1.0" if name == "langchain" else first)) in pins
        assert release(version(name))[0] == int(too_new) - 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "age, program",
    [("0.3", "any_core"), ("1.0", "any_core"), ("1.0", "any_agent"), ("newest", "any_core"), ("newest", "any_agent")],
)
def test_the_output_does_what_the_program_did(tmp_path, age, program):
    python = second_oracle() if age == "newest" else oldest(age)
    space = Workspace(tmp_path, {"app.py": (PROGRAMS / f"{program}.py").read_bytes()})
    compiled = attempt(python, "-m", "graphgen", "compile", "app.py", "-o", space.out, cwd=space.source)
    assert compiled.returncode == 0, compiled.stderr
    assert "is installed, and the output behaves as 1.2.9 does" in compiled.stderr
    expected = json.loads(run(python, "app.py", cwd=space.source))
    assert len(expected) >= 6
    for first in ("", REAL_STORAGE) if age != "0.3" else ("",):
        code = BLOCKER.format(blocked=("langgraph", "graphgen")) + f"{first}\n{RUN_APP}"
        assert json.loads(run(python, "-c", code, cwd=space.out)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("place", ["", "def later(): "])
def test_a_langgraph_prebuilt_from_before_1_0_is_refused_by_its_version(tmp_path, place):
    space = Workspace(tmp_path, {"app.py": f"{SMALL}{place}from langgraph.prebuilt import ToolNode\n"})
    result = attempt(oldest("0.3"), "-m", "graphgen", "compile", "app.py", "-o", space.out, cwd=space.source)
    assert result.returncode == 2
    assert "langgraph-prebuilt 0.1.7 is installed, and graphgen needs 1.0 or later" in result.stderr
    assert not space.out.exists()


@pytest.mark.slow
@pytest.mark.parametrize("taken", ["checkpoint.memory import MemorySaver", "channels import DeltaChannel"])
def test_what_would_come_from_too_old_a_langgraph_checkpoint_is_refused(tmp_path, taken):
    savers = f"import langgraph.checkpoint.postgres\ndef later(): from langgraph.{taken}\n"
    space = Workspace(tmp_path, {"app.py": savers + SMALL})
    result = attempt(oldest("0.3"), "-m", "graphgen", "compile", "app.py", "-o", space.out, cwd=space.source)
    assert result.returncode == 2
    assert "app.py:2: error: " in result.stderr and "or later, and 2.0.23 is installed" in result.stderr
