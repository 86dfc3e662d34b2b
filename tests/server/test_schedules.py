"""Crons and webhooks. Each webhook goes to a listener that the test opens, or to the server itself."""

import json
import queue
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from langgraph_sdk import errors

from tests.support.served import until


@pytest.fixture
def listener():
    """Answers with each of `statuses` in turn, and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.put(
                (self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            )
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.send_header("Location", "/moved")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.statuses, server.url = queue.Queue(), [], f"http://localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def test_a_webhook_gets_the_run_and_is_tried_again(client, thread, listener):
    listener.statuses.append(503)
    run = client.runs.create(thread, "upper", input={"text": "a"}, webhook=f"{listener.url}/done?k=1")
    for _ in range(2):
        path, headers, body = listener.calls.get(timeout=60)
        assert (path, headers["X-Token"], f"http://{headers['Host']}") == ("/done?k=1", "sesame", listener.url)
        assert (body["run_id"], body["status"], body["values"]["text"]) == (run["run_id"], "success", "A")
        assert body["created_at"] < body["run_started_at"] < body["run_ended_at"] < body["webhook_sent_at"]


def test_a_webhook_tells_of_a_failure_and_follows_no_redirect(server, client, listener):
    listener.statuses.append(307)
    run = client.runs.create(None, "upper", input={"text": "bad"}, webhook=listener.url)["run_id"]
    until(lambda: f"run {run} was not delivered, in 1 tries: the answer was 307" in server.output())
    assert (listener.calls.get_nowait()[2]["error"]["message"], listener.calls.qsize()) == ("bad text", 0)


def test_a_webhook_to_the_projects_own_path(client):
    run = client.runs.create(None, "upper", input={}, webhook="/hook")["run_id"]
    assert until(lambda: client.store.get_item(["hooks"], run))["value"] == {"status": "success"}


def test_a_cron_is_made_changed_and_deleted(client, thread):
    made = client.crons.create_for_thread(
        thread, "upper", schedule="30 9 1 1 *", input={"text": "a"}, timezone="Asia/Tokyo"
    )
    assert made["next_run_date"][4:] == "-01-01T00:30:00+00:00"
    changed = client.crons.update(made["cron_id"], end_time=datetime(2001, 1, 1, tzinfo=UTC), metadata={"m": 1})
    assert (changed["next_run_date"], changed["payload"]["input"]) == (None, {"text": "a"})
    changed = client.crons.update(made["cron_id"], end_time=None, enabled=False, input={"text": "b"})
    assert (changed["next_run_date"], changed["payload"]["input"]) == (made["next_run_date"], {"text": "b"})
    assert client.crons.search(thread_id=thread, assistant_id="upper", enabled=False, metadata={"m": 1}) == [changed]
    client.threads.delete(thread)
    with pytest.raises(errors.NotFoundError):
        client.crons.delete(made["cron_id"])


@pytest.mark.parametrize("wrong", [{"schedule": "soon"}, {"schedule": "0 0 31 2 *"}, {"timezone": "../Mars"}])
def test_a_cron_that_could_never_fire_is_refused(client, wrong):
    with pytest.raises(errors.UnprocessableEntityError, match="schedule|time zone"):
        client.crons.create("upper", **{"schedule": "0 0 1 1 *", **wrong})


def test_a_cron_fires_as_its_user_once_for_each_time(server, unique):
    user = server.connect(unique)
    made = user.crons.create("probe", schedule="* * * * * *", input={}, on_run_completed="keep")
    try:
        until(lambda: user.threads.count(status="idle") >= 2)
    finally:
        user.crons.delete(made["cron_id"])
    found = user.threads.search(limit=1000, sort_order="asc")
    keys = next(thread for thread in found if thread["values"])["values"]["keys"]
    assert (keys["cron_id"], keys["langgraph_auth_user_id"]) == (made["cron_id"], unique)
    # Each firing moves the cron to the next whole second.
    first, last = (datetime.fromisoformat(thread["created_at"]).timestamp() for thread in (found[0], found[-1]))
    assert len(found) <= int(last) - int(first) + 2
