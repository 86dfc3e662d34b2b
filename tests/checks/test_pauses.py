"""The checks on `interrupt()`, and on what `compile()` must be given."""

import pytest

from tests.checks.harness import Mistake, each_edit

ASKS = '{"text": interrupt("?")}'
COMPILE = "graph = b.compile()"
PARENT = 'graph = StateGraph(State).add_node("inner", {}).add_edge(START, "inner").compile({})'
NO_CHECKPOINTER = Mistake(
    "no-checkpointer",
    f"""
    def ask(state):
        return {ASKS}
    b = StateGraph(State).add_node(ask).add_edge(START, "ask")
    {COMPILE}  # <-
    """,
    "run() and error(resume) and '__interrupt__' in next(iter(reversed([*graph.stream({}, THREAD)])))",
    warns={
        "a breakpoint": (ASKS, "{}", "compile()", 'compile(interrupt_before=["ask"])'),
        "its builder is also a subgraph's": (COMPILE, PARENT.format("b.compile()", "InMemorySaver()") + "\n" + COMPILE),
        "None": ("compile()", "compile(checkpointer=None)"),
        "in a helper": (ASKS, "confirm()", "def ask", f"def confirm():\n    return {ASKS}\ndef ask"),
        "in a subgraph": (COMPILE, "inner = b.compile()\n" + PARENT.format("inner", "")),
    },
    harmless={
        "it has one": ("compile()", "compile(InMemorySaver())"),
        "no pause": (ASKS, "{}"),
        "another interrupt()": ("def ask", "def interrupt(question):\n    return question\ndef ask"),
        "assigned later": (COMPILE, COMPILE + "\ngraph.checkpointer = InMemorySaver()"),
        "a subgraph": (COMPILE, "inner = b.compile()\n" + PARENT.format("inner", "InMemorySaver()")),
        "called by a node": (
            COMPILE,
            "inner = b.compile()\n" + PARENT.format("lambda s: inner.invoke(s)", "InMemorySaver()"),
        ),
    },
    unsure={
        "an expression": (COMPILE, "saver = None\ngraph = b.compile(checkpointer=saver)"),
        "keywords": ("compile()", "compile(**{})"),
        "not compiled": (COMPILE, "graph = b"),
        "assigned by a function": ("def ask", "def start(saver):\n    graph.checkpointer = saver\ndef ask"),
        "a parent that is built later": ("def ask", "def build():\n    " + PARENT.format("graph", "") + "\ndef ask"),
    },
)

HANDLER = 'except Exception as error:\n        return {"text": str(error)}'
CAUGHT_INTERRUPT = Mistake(
    "caught-interrupt",
    """
    def ask(state):
        try:
            return {"text": interrupt("?")}  # <-
        except Exception as error:
            return {"text": str(error)}
    graph = StateGraph(State).add_node(ask).add_edge(START, "ask").compile(InMemorySaver())
    """,
    'error() or "__interrupt__" not in run()',
    warns={
        "a bare except": (HANDLER, "except:\n        pass"),
        "in a tuple": ("Exception as", "(KeyError, BaseException) as"),
        "after a narrow one": ("except Exception", "except KeyError:\n        raise\n    except Exception"),
        "logged": ('return {"text": str(error)}', 'logging.getLogger().debug("failed: %s", error)'),
        "another error is raised": ('return {"text": str(error)}', 'raise RuntimeError("failed") from error'),
        "in a helper": (
            'return {"text": interrupt("?")}  # <-',
            "return confirm()",
            "def ask",
            'def confirm():\n    return {"text": interrupt("?")}  # <-\ndef ask',
        ),
    },
    harmless={
        "raised again": ('return {"text": str(error)}', "raise"),
        "raised by name": ('return {"text": str(error)}', "raise error"),
        "let through first": ("except Exception", "except GraphInterrupt:\n        raise\n    except Exception"),
        "let through by a test": (
            'return {"text": str',
            'if isinstance(error, GraphInterrupt):\n            raise\n        return {"text": str',
        ),
        "raised by a helper": ("str(error)", "fail(error)", "def ask", "def fail(error):\n    raise error\ndef ask"),
        "the handler asks again": ("str(error)", 'interrupt("?")'),
        "a narrow except": ("Exception", "ValueError"),
        "in the else": (
            'return {"text": interrupt("?")}',
            "pass",
            HANDLER,
            HANDLER + '\n    else:\n        interrupt("?")',
        ),
        "in the handler": ('return {"text": interrupt("?")}', "1 / 0", "str(error)", 'interrupt("?")'),
    },
    unsure={"caught on purpose": ("Exception", "GraphInterrupt")},
)

APPEND = 'with open(LOG, "a") as file:\n        file.write("x")'
ASK = 'answer = interrupt("?")'
SERVER = (
    "def ask",
    'import httpx, requests, urllib.request\nURL = os.environ["CHECKS_URL"]\nsession = requests.Session()\ndef ask',
)
EFFECT_BEFORE_INTERRUPT = Mistake(
    "effect-before-interrupt",
    """
    import pathlib
    LOG = pathlib.Path(__file__).with_name("effects")
    def ask(state):
        with open(LOG, "a") as file:
            file.write("x")  # <-
        answer = interrupt("?")
        return {"text": answer}
    graph = StateGraph(State).add_node(ask).add_edge(START, "ask").compile(InMemorySaver())
    """,
    'run() and resume() and LOG.exists() and LOG.read_text().count("x") > 1',
    warns={
        "Path.open": ('open(LOG, "a")', 'LOG.open(mode="a")'),
        "print": ('file.write("x")', 'print("x", file=file)'),
        "a subprocess": (APPEND, 'subprocess.run(["sh", "-c", \'echo x >> "$0"\', LOG])'),
        "requests": (APPEND, "requests.post(URL)", *SERVER),
        "a session": (APPEND, 'session.request("POST", URL)', *SERVER),
        "urllib": (APPEND, 'urllib.request.urlopen(urllib.request.Request(URL, data=b"1")).close()', *SERVER),
        "httpx": (
            APPEND,
            "async with httpx.AsyncClient() as client:\n        await client.post(URL)",
            *SERVER,
            "def ask",
            "async def ask",
        ),
        "before a conditional pause": (ASK, 'answer = interrupt("?") if state["n"] else ""'),
    },
    harmless={
        "after it": (ASK, "", "with open", ASK + "\n    with open"),
        "opened before, written after": (ASK, "", 'file.write("x")', ASK + '\n        file.write("x")'),
        "written anew": ('"a"', '"w"'),
        "only the first time": ('file.write("x")', 'if not LOG.read_text():\n            file.write("x")'),
        "short-circuited": ('file.write("x")', 'LOG.read_text() or file.write("x")'),
        "a GET": (APPEND, 'requests.get(URL + "/status")', *SERVER),
        "print and logging": (APPEND, 'print("x")\n    logging.getLogger().debug("x")'),
        "some other post()": (APPEND, "Board().post()", "def ask", "class Board:\n    post = print\ndef ask"),
    },
)

UNUSED_CACHE = Mistake(
    "unused-cache",
    f"""
    calls = []
    b = StateGraph(State).add_node("slow", lambda state: calls.append(1) or {{"n": 2}}, cache_policy=CachePolicy())
    b.add_edge(START, "slow")
    {COMPILE}  # <-
    """,
    "run() and run() and len(calls) > 1",
    warns={"a default": (", cache_policy=CachePolicy())", ").set_node_defaults(cache_policy=CachePolicy())")},
    harmless={
        "it has one": ("compile()", "compile(cache=InMemoryCache())"),
    },
    unsure={
        "a subgraph": (COMPILE, "inner = b.compile()\n" + PARENT.format("inner", "cache=InMemoryCache()")),
        "no policy": (", cache_policy=CachePolicy()", ""),
        "an expression": ("compile()", "compile(cache=calls or None)"),
    },
)


@pytest.fixture
def server(edit, tmp_path, monkeypatch):
    """A server on the loopback address that notes each POST in the file of effects."""
    if SERVER[1] not in edit:
        yield
        return
    from tests.support.chat import loopback_server

    def respond(path, body):
        with (tmp_path / "effects").open("a") as file:
            file.write("x" if path == "/effect" else "")
        return "text/plain", "done"

    with loopback_server(respond) as url:
        monkeypatch.setenv("CHECKS_URL", f"{url}/effect")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield


@each_edit(NO_CHECKPOINTER, CAUGHT_INTERRUPT, EFFECT_BEFORE_INTERRUPT, UNUSED_CACHE)
def test_check(mistake, kind, edit, tmp_path, server):
    mistake.confirm(kind, edit, tmp_path)
