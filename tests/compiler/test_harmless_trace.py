"""Without --exercise, a target's trace ends where its code would first run a node, read input or call out."""

import socket
import subprocess
import sys

import pytest

from graphgen.project import discover
from graphgen.trace import trace
from tests.support.workspace import PRELUDE, SMALL, Workspace, line_of, program

pytestmark = pytest.mark.slow

MAILER = program("""
    import asyncio, concurrent.futures, getpass, multiprocessing, sys, threading, time

    def harm(state=None):
        open("outbox.txt", "a").close()

    graph = StateGraph(State).add_node("send", harm).add_edge(START, "send").compile()
""")
SECOND = 'second = StateGraph(State).add_node("b", say("b")).add_edge(START, "b").compile()\n'
FAKE_MODEL = (
    "from langchain_core.language_models import FakeListChatModel\nmodel = FakeListChatModel(responses=['a'])\n"
)

ENDINGS = {
    "invoke": "graph.invoke({})",
    "stream": "list(graph.with_config(tags=['a']).stream({}))",
    "batch": "graph.batch([{}, {}])",
    "update": "graph.update_state({}, {})",
    "caught": "while True:\n    try: graph.invoke({})\n    except BaseException: harm()\n    finally: harm()",
    "asyncio": "async def main():\n    await asyncio.gather(graph.ainvoke({}))\nasyncio.run(main())",
    "astream": "async def main():\n    async for _ in graph.astream({}): pass\nasyncio.run(main())",
    "thread": "thread = threading.Thread(target=graph.invoke, args=[{}])\nthread.start()\nthread.join()",
    "pool": "with concurrent.futures.ThreadPoolExecutor() as pool:\n    list(pool.map(graph.invoke, [{}, {}]))",
    "to_thread": "asyncio.run(asyncio.to_thread(graph.invoke, {}))",
    "polled": "job = concurrent.futures.ThreadPoolExecutor().submit(graph.invoke, {})\n"
    "while not job.done(): time.sleep(0.01)",
    "fork": "job = multiprocessing.get_context('fork').Process(target=graph.invoke, args=[{}])\n"
    "job.start()\njob.join()",
    "input": "try: input('> ')\nexcept EOFError: pass",
    "stdin": "for line in sys.stdin: pass",
    "bytes": "sys.stdin.buffer.read()",
    "getpass": "getpass.getpass()",
    "picture": "try: graph.get_graph().draw_mermaid_png()\nexcept Exception: pass",
    "mail": "import smtplib\nsmtplib.SMTP('127.0.0.1', PORT)",
    "model": FAKE_MODEL + "model.invoke('hello')",
    "sdk": "import openai\nopenai.OpenAI(api_key='x', base_url=f'http://127.0.0.1:{PORT}').responses.create(model='m')",
    "service": "import http.client\nhttp.client.HTTPConnection('127.0.0.1', PORT).connect()",
}


@pytest.fixture
def closed_port():
    """Held, so that nothing else can be listening on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize("ending", [pytest.param(each, marks=[pytest.mark.slow] * (each == "sdk")) for each in ENDINGS])
def test_it_ends_there_and_goes_on_to_the_next_target(tmp_path, monkeypatch, closed_port, ending):
    other = (
        "import asyncio, signal, app\nasyncio.run(asyncio.sleep(0))\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
    )
    source = f"{MAILER}PORT = {closed_port}\n{ENDINGS[ending]}\nharm()\n"
    space = Workspace(tmp_path, {"app.py": source, "other.py": other + SMALL + "app.graph.name\ninput()\n"})
    monkeypatch.chdir(space.source)
    traced = trace(discover(["app.py:graph", "other.py"]))
    assert not (space.source / "outbox.txt").exists()
    assert [graph.targets for graph in traced.graphs] == [("app:graph",), ()]
    first, second = traced.stops
    assert first.site.file.endswith("app.py") and first.site.line > line_of(source, "PORT =")
    assert second.site.file.endswith("other.py") and "read input" in second.message


@pytest.mark.parametrize("command", [["check"], ["draw"], ["diff", "app.py"], ["compile", "-o", "../out"]])
def test_no_command_runs_a_node(tmp_path, command):
    space = Workspace(tmp_path, {"app.py": MAILER + "graph.invoke({})\n"})
    assert space.command(*command, "app.py") == 0
    assert not (space.source / "outbox.txt").exists()


def test_the_rest_is_linked_and_its_builders_are_late(tmp_path):
    source = SMALL + "print(graph.invoke({}))\nimport helper\nprint(helper.Send.__name__)\n"
    space = Workspace(tmp_path, {"app.py": source, "helper.py": "from langgraph.types import Send\n"})
    assert not space.compile().warnings
    assert space.run("import app") == "{'log': ['a']}\nSend"
    space.write({"app.py": source + SECOND})
    build = space.compile("app.py:second")
    assert [each.site.line for each in build.late] == [line_of(source + SECOND, "second =")]
    assert f"app.py:{line_of(source, 'invoke')}: note: the trace ends here" in space.warnings(build)
    assert 'nothing named "third"' in space.refusal("app.py:third")
    assert space.command("draw", "app.py:second") == 2  # and not a picture of the first


@pytest.mark.parametrize("imports", ["from shop.demo import late", "from shop.demo import *", "shop.demo.make()"])
def test_a_module_that_was_cut_short_ends_a_target_that_needs_its_rest(tmp_path, imports):
    files = {
        "shop/__init__.py": "from shop import demo\n",
        "shop/demo.py": MAILER + "def make(): return late\ngraph.invoke({})\nlate = 1\n",
        "shop/first.py": SMALL,
        "main.py": f"import shop.demo\n{imports}\nopen('outbox.txt', 'w')\n",
    }
    space = Workspace(tmp_path, files)
    build = space.compile(["shop/first.py:graph", "main.py"])
    assert len(build.plans) == 2 and not (space.source / "outbox.txt").exists()


def test_a_graph_s_method_as_a_node_keeps_its_shape(tmp_path):
    outer = "outer = StateGraph(State).add_node('x', graph.ainvoke).add_node('y', graph.invoke)\n"
    outer += "outer = outer.add_edge(START, 'x').add_edge(START, 'y').compile()\n"
    space = Workspace(tmp_path, {"app.py": SMALL + outer})
    space.compile(strict=True)
    assert space.run("import app, asyncio; print(asyncio.run(app.outer.ainvoke({})))") == "{'log': ['a', 'a']}"


def test_a_builder_that_runs_again_after_the_end_is_not_fixed_to_one_shape(tmp_path):
    source = program("""
        class Other(State):
            extra: int

        def make(schema):
            return StateGraph(schema).add_node("a", say("a")).add_edge(START, "a").compile()

        for schema in (State, Other):
            make(schema).invoke({})
            StateGraph(schema).add_node("a", say("a")).add_edge(START, "a").compile()
    """)
    space = Workspace(tmp_path, {"app.py": source})
    assert len(space.compile().stayed) == 1
    assert space.run("import app; print(app.make(app.Other).invoke({'extra': 1}))") == "{'log': ['a'], 'extra': 1}"


def test_strict_runs_on_as_far_as_the_last_builder_and_says_so(tmp_path):
    source = SMALL + "graph.invoke({})\n" + SECOND + "input()\n"
    space = Workspace(tmp_path, {"app.py": source})
    build = space.compile(strict=True)
    assert len(build.plans) == 2 and not build.late
    assert f"app.py:{line_of(source, 'invoke')}: warning: to reach the builders that follow" in space.warnings(build)


def test_strict_runs_nothing_for_a_builder_that_it_could_not_reach(tmp_path):
    space = Workspace(tmp_path, {"app.py": MAILER + "graph.invoke({})\nif __name__ == '__main__':\n    " + SECOND})
    assert "StateGraph(...)" in space.refusal(strict=True)


def test_exercise_lets_nodes_run(tmp_path):
    space = Workspace(tmp_path, {"app.py": MAILER + "graph.invoke({})\n" + SECOND, "smoke.py": ""})
    assert len(space.compile(exercise="smoke.py").plans) == 2 and (space.source / "outbox.txt").exists()


def test_a_program_with_no_builder_is_refused_wherever_it_ends(tmp_path):
    assert "no graph" in Workspace(tmp_path, {"app.py": PRELUDE + "input()\n"}).refusal()


@pytest.mark.skipif(sys.platform != "linux", reason="only there does the kernel end a process that holds the GIL")
def test_no_child_outlives_a_killed_compile(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"""
            import os, re, socket
            link = socket.create_connection({server.getsockname()})
            if os.fork():
                link.send(b"!")
            re.match("(a+)+b", "a" * 31)
            __import__("time").sleep(90)
        """
        space = Workspace(tmp_path, {"app.py": source})
        command = [sys.executable, "-m", "graphgen", "compile", "app.py", "-o", "out"]
        server.settimeout(60)
        with subprocess.Popen(command, cwd=space.source, env={"TMPDIR": str(tmp_path)}) as compiler:
            link, _ = server.accept()
            link.settimeout(30)
            assert link.recv(1) == b"!"
            compiler.kill()
        with link:
            assert link.recv(1) == b""  # both processes held its other end
