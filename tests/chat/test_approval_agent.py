"""The example, compiled: it pauses in one process and resumes in another, scripted and through a real client."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.chat import loopback_server, on_both
from tests.support.environment import ROOT

WAITING = "Waiting for --approve or --reject: refund {'order': 1042}\n"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    output = tmp_path_factory.mktemp("build") / "agent.py"
    command = [sys.executable, "-m", "graphgen", "compile", ROOT / "examples" / "approval_agent.py", "-o", output]
    subprocess.run(command, check=True, capture_output=True)
    return output


@pytest.fixture
def run(compiled, tmp_path):
    def run(*arguments, **environment):
        command = [sys.executable, compiled, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
        return done.stdout or done.stderr

    return run


@pytest.mark.slow
def test_scripted(run):
    assert run("Please refund order 1042") == WAITING
    assert "waits for --approve" in run("Hello?")
    assert run("--reject") == "Result: a person rejected this.\n"
    assert "nothing waits" in run("--approve")
    assert run() == WAITING
    assert run("--approve") == "Result: order 1042 is refunded.\n"


@pytest.mark.slow
def test_with_an_openai_compatible_endpoint(run):
    requests = []

    def respond(path, body):
        assert path == "/v1/chat/completions"
        requests.append(json.loads(body))
        if len(requests) < 3:
            function = {"name": ["look_up", "refund"][len(requests) - 1], "arguments": '{"order": 1042}'}
            reply = {"tool_calls": [{"id": f"call_{len(requests)}", "type": "function", "function": function}]}
        else:
            reply = {"content": "Your money is on its way."}
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": None, **reply}}
        return "application/json", json.dumps({"id": f"reply_{len(requests)}", "model": "fake", "choices": [choice]})

    with loopback_server(respond) as url:
        endpoint = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": "fake"}
        assert run("My kettle, order 1042, came broken", **endpoint) == WAITING
        assert len(requests) == 2
        assert run("--approve", **endpoint) == "Your money is on its way.\n"
    assert [tool["function"]["name"] for tool in requests[0]["tools"]] == ["look_up", "refund"]
    history = [(message["role"], message["content"]) for message in requests[-1]["messages"][2:]]
    assert history == [
        ("assistant", None),
        ("tool", "a kettle, 39.00 EUR, delivered broken"),
        ("assistant", None),
        ("tool", "order 1042 is refunded"),
    ]


@pytest.mark.parametrize("is_async", [False, True])
def test_tokens_stream_from_a_real_client(is_async):
    from langchain_openai import ChatOpenAI

    def respond(path, body):
        assert json.loads(body)["stream"]
        choices = [{"index": 0, "delta": {"role": "assistant", "content": token}} for token in ("On ", "its ", "way")]
        events = [json.dumps({"id": "reply", "model": "fake", "choices": [choice]}) for choice in choices]
        return "text/event-stream", "".join(f"data: {event}\n\n" for event in (*events, "[DONE]"))

    async def scenario(side, url):
        model = ChatOpenAI(model="fake", base_url=url, api_key="placeholder")

        async def awaits(state):
            return {"messages": await model.ainvoke(state["messages"])}

        node = awaits if is_async else lambda state: {"messages": model.invoke(state["messages"])}
        graph = side.StateGraph(side.MessagesState).add_node("agent", node).set_entry_point("agent").compile()
        parts = graph.astream({"messages": "Where is it?"}, stream_mode="messages")
        return [(token.content, metadata["langgraph_node"]) async for token, metadata in parts if token.content]

    with loopback_server(respond) as url:
        assert on_both(scenario, url) == [["On ", "agent"], ["its ", "agent"], ["way", "agent"]]
