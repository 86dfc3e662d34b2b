"""examples/chat, used by its own page in Chromium and by the JavaScript SDK's `useStream`."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.deploy.tools import chromium, run
from tests.support.environment import ROOT, require
from tests.support.served import SERVE, served

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
ASKED = "Refund <i>1042</i>"
QUESTION = "refund {'order': 1042}"
FIRST_HALF, SECOND_HALF = ["It is ", "<b>done</b>"], [" <img src=x onerror=boom()>"]


class Model(BaseHTTPRequestHandler):
    """An OpenAI endpoint. After a refund it stops in mid-answer, until a GET lets it go on."""

    go_on = threading.Semaphore(0)

    def do_GET(self):
        self.go_on.release()
        self.send_response(204)
        self.end_headers()

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for delta in self.answer(messages[-1]["content"]):
            chunk = {"id": f"reply-{len(messages)}", "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def answer(self, last):
        if last.startswith("Refund"):
            function = {"name": "refund", "arguments": '{"order": 1042}'}
            yield {"tool_calls": [{"index": 0, "id": "call", "type": "function", "function": function}]}
        elif "refunded" in last:
            yield from ({"content": piece} for piece in FIRST_HALF)
            self.go_on.acquire(timeout=100)
            yield from ({"content": piece} for piece in SECOND_HALF)
        else:
            yield {"content": f"Heard: {last}"}

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    shutil.copy(ROOT / "examples" / "approval_agent.py", folder)
    return shutil.copytree(ROOT / "examples" / "chat", folder / "chat", ignore=shutil.ignore_patterns(".graphgen"))


@pytest.fixture(scope="module")
def urls(example):
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        model_url = f"http://127.0.0.1:{model.server_port}/"
        try:
            with served(*SERVE, cwd=example, env={"OPENAI_BASE_URL": model_url}) as server:
                yield server.url, model_url
        finally:
            model.shutdown()


@pytest.fixture
def node():
    require((HERE / "node_modules").is_dir(), "its packages (npm install --prefix tests/serving)")
    return require(shutil.which("node"), "Node")


HALFWAY = [ASKED, "order 1042 is refunded", "".join(FIRST_HALF)]
FINISHED = [*HALFWAY[:2], "".join(FIRST_HALF + SECOND_HALF)]


def test_the_page_streams_asks_for_approval_and_survives_reloads(node, urls, tmp_path):
    seen = json.loads(run(node, HERE / "chat_page.js", chromium(), *urls, tmp_path / "page.png"))

    def page(status, lines, question=False):
        named = [f"refund: {line}" if line in (HALFWAY[1], "a person rejected this") else line for line in lines]
        return {"status": status, "lines": named, "question": question}

    assert seen["paused"] == seen["pausedAfterReload"] == page("Waiting for you", [ASKED], QUESTION)
    assert seen["halfway"] == seen["halfwayAfterReload"] == page("Working…", HALFWAY)
    assert seen["finished"] == page("Ready", FINISHED)
    assert seen["rejected"] == page("Ready", ["Refund 1042", "a person rejected this", "Heard: a person rejected this"])
    assert (seen["elements"], seen["problems"]) == (0, [])


def test_use_stream_resumes_reconnects_and_branches(node, urls):
    seen = json.loads(run(node, HERE / "use_stream.js", *urls))
    assert seen["errors"] == []
    assert seen["paused"] == {"loading": False, "lines": [ASKED], "question": [QUESTION]}
    assert seen["halfway"] == seen["halfwayAfterReload"] == {"loading": True, "lines": HALFWAY, "question": None}
    assert seen["finished"] == {"loading": False, "lines": FINISHED, "question": None}
    assert seen["history"] == ["__start__", "agent", "approval", "tools", "agent", ""]
    assert seen["edited"]["lines"] == [*FINISHED, "Goodbye", "Heard: Goodbye"]
    assert seen["otherBranch"]["lines"] == [*FINISHED, "Hello", "Heard: Hello"]


def test_with_no_model_the_scripted_one_streams_words(example):
    with served(*SERVE, "--database", "scripted.db", cwd=example) as server:
        runs = f"/threads/{server.http.post('/threads', json={}).json()['thread_id']}/runs"
        asked = {"assistant_id": "refunds", "input": {"messages": "Please refund order 1042"}}
        body = {"stream_mode": "messages-tuple", **asked}
        assert "look_up" in server.http.post(f"{runs}/stream", json=body).text
        text = server.http.post(f"{runs}/stream", json=body | {"input": None, "command": {"resume": "approve"}}).text
    frames = [json.loads(line[5:]) for line in text.splitlines() if line.startswith("data:")]
    words = [frame[0]["content"] for frame in frames[1:] if frame[0]["type"] == "AIMessageChunk"]
    assert list(filter(None, words)) == ["Result: ", "order ", "1042 ", "is ", "refunded."]
