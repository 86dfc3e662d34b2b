"""Fresh environments: graphgen as users install it, and its output as they deploy it. These need a package index."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.environment import ROOT, require
from tests.support.workspace import Workspace, printed, python

pytestmark = pytest.mark.slow

HELPDESK = (Path(__file__).with_name("golden") / "helpdesk.py").read_bytes()
ANSWERS = "['read', 'drafted', 'no order found', 'sent']\n['read']"
RUN_HELPDESK = "import runpy; runpy.run_module('helpdesk', run_name='__main__')"


def run(*command, cwd=None, **env):
    env = {**os.environ, "PYTHONPATH": "", **env}
    return printed(subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True))


class Environment:
    """uv does the installs that are only set-up, where there is one, as it is much quicker."""

    def __init__(self, folder, interpreter=sys.executable, with_pip=False):
        self.bin, self.python = folder / "bin", folder / "bin" / "python"
        self.uv = shutil.which("uv")
        run(interpreter, "-m", "venv", *(["--without-pip"] if self.uv else []), folder)
        if self.uv and with_pip:
            self.install("pip")

    def install(self, *arguments):
        if self.uv:
            run(self.uv, "pip", "install", "--python", self.python, *arguments)
        else:
            run(self.python, "-m", "pip", "install", *arguments)

    def shell(self, line, cwd=None, **env):
        return run("sh", "-c", line, cwd=cwd, PATH=f"{self.bin}{os.pathsep}{os.environ['PATH']}", **env)

    def distributions(self):
        return set(
            run(
                self.python, "-I", "-c", "import importlib.metadata as m; [print(d.name) for d in m.distributions()]"
            ).split()
        )


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as a repository of its own, so that no build leaves files in the checkout."""
    folder = tmp_path_factory.mktemp("clone")
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info", "build")
    for name in ("graphgen", "templates", "runtime", "server"):
        shutil.copytree(ROOT / name, folder / name, ignore=litter)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    git = (require(shutil.which("git"), "git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run(*git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    Environment(folder / "env", with_pip=True).shell(f"pip wheel --no-deps -w dist git+{clone.as_uri()}", folder)
    (file,) = (folder / "dist").iterdir()
    return file


def test_a_wheel_compiles_and_the_runtime_alone_runs_the_output(tmp_path, clone, wheel):
    space = Workspace(tmp_path, {"helpdesk.py": HELPDESK})
    compiler, deployment = Environment(tmp_path / "compiler"), Environment(tmp_path / "deployment")
    compiler.install(wheel)
    compiler.shell("graphgen compile helpdesk.py -o ../out/helpdesk.py", space.source)
    deployment.install(clone / "runtime")
    assert deployment.distributions() - {"pip", "setuptools"} == {"graphgen-runtime", "msgpack"}
    assert printed(python(RUN_HELPDESK, space.out, executable=deployment.python)) == ANSWERS


AGENT = {
    "langgraph.json": '{"dependencies": ["."], "graphs": {"agent": "./src/shop/agent.py:agent"}}',
    "src/shop/model.py": """
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage

        class Scripted(GenericFakeChatModel):
            def bind_tools(self, tools, **options):
                return self

        call = {"name": "refund", "args": {"amount": 5}, "id": "1"}
        model = Scripted(messages=iter([AIMessage("", tool_calls=[call]), "Done."]))
    """,
    "src/shop/agent.py": '''
        from langchain.agents import create_agent
        from langchain.agents.middleware import HumanInTheLoopMiddleware
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.types import Command

        from shop.model import model

        def refund(amount: int) -> str:
            """Pay money back."""
            return f"Paid {amount}."

        approval = HumanInTheLoopMiddleware({"refund": True})
        agent = create_agent(model, [refund], middleware=[approval], checkpointer=InMemorySaver())

        if __name__ == "__main__":
            thread = {"configurable": {"thread_id": "1"}}
            (question,) = agent.invoke({"messages": "It broke."}, thread)["__interrupt__"]
            print(question.value["action_requests"][0]["name"])
            result = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread)
            print([message.content for message in result["messages"]])
    ''',
}


def test_installed_from_git_its_advice_deploys_an_agent_without_langgraph(tmp_path, clone):
    space = Workspace(tmp_path, AGENT)
    compiler, deployment = Environment(tmp_path / "compiler"), Environment(tmp_path / "deployment", with_pip=True)
    lines = (ROOT / "tests" / "requirements.txt").read_text().splitlines()
    pins = [line for line in lines if line.startswith(("langchain==", "langchain-core==", "langgraph=="))]
    compiler.install(f"git+{clone.as_uri()}", *pins)
    report = compiler.shell("graphgen compile langgraph.json -o ../out", space.source)
    shutil.rmtree(space.source)

    advice = [line for line in report.splitlines() if line.startswith("  pip install ")]
    assert "#subdirectory=runtime" in advice[0] and "--no-deps langchain==" in advice[1]
    for line in advice:
        deployment.shell(line, PIP_NO_COMPILE="0")  # pip reads "0" as: do not write bytecode
    assert deployment.distributions().isdisjoint({"langgraph", "graphgen", "libcst", "black"})
    assert deployment.shell("python -m shop.agent", space.out) == "refund\n['It broke.', '', 'Paid 5.', 'Done.']"


def interpreter(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = [*pyenv.glob(f"versions/{version}.*/bin/python"), *filter(None, [shutil.which(f"python{version}")])]
    working = (each for each in found if not subprocess.run([each, "-V"], capture_output=True).returncode)
    return require(next(working, None), f"Python {version}")


# What Pythons disagree on: the line of a call that spans lines, comprehension frames, f-strings, and new characters.
VERSIONED = """
    import enum
    from langgraph.graph import END, START, StateGraph
    from helpdesk import Ticket, triage

    Step = enum.Enum("Step", {"DRAFT": "draft"}, type=str)

    def spread():
        builder = StateGraph(Ticket)
        for name in {"type", "PythonFinalizationError", "\\U0001fae8", "\\U0002ebf0", Step.DRAFT}:
            builder.add_node(name, triage).add_edge(START, name)
        return builder.compile()

    chained = [
        StateGraph(
            Ticket
        )
        .add_node(f"{str(1)}", triage)
        .add_edge(START, "1")
        .add_edge("1", END)
        .compile()
        for _ in range(2)
    ]
"""


@pytest.mark.parametrize("version, seed", [("3.11", "1"), ("3.12", "2"), ("3.13", "3")])
def test_check_gives_the_same_answer_on_any_python_and_hash_seed(tmp_path, wheel, version, seed):
    other = Environment(tmp_path / "env", interpreter(version))
    other.install(wheel)
    space = Workspace(tmp_path, {"helpdesk.py": HELPDESK, "app.py": VERSIONED})
    assert len(space.compile("app.py:spread").plans) == 3
    moved = space.source.rename(tmp_path / "elsewhere")
    assert "up to date" in other.shell("graphgen compile app.py:spread -o ../out --check", moved, PYTHONHASHSEED=seed)
    assert printed(python(RUN_HELPDESK, space.out, executable=other.python)) == ANSWERS
