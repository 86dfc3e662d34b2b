"""Runs: what they are given and give, cancelling, and a second run on a busy thread."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langgraph_sdk import errors

from tests.support.served import until

NEXT = {"text": "b", "left": 1}


def test_a_thread_keeps_its_state_and_lists_its_runs(client, thread):
    assert client.runs.wait(thread, "upper", input={"text": "a"}) == {"text": "A", "log": ["check", "shout"]}
    second = client.runs.create(thread, "upper", input={"text": "b"}, metadata={"n": 2})
    assert second["status"] == "pending"
    assert client.runs.join(thread, second["run_id"]) == {"text": "B", "log": ["check", "shout"] * 2}
    newest, oldest = client.runs.list(thread)
    assert (newest["metadata"]["n"], newest["status"], oldest["kwargs"]["input"]) == (2, "success", {"text": "a"})
    assert client.runs.join(thread, oldest["run_id"])["text"] == "A"
    assert client.runs.list(thread, offset=1, select=["run_id"]) == [{"run_id": oldest["run_id"]}]
    client.runs.delete(thread, oldest["run_id"])
    assert client.runs.list(thread) == [newest]
    found = client.threads.get(thread)
    assert (found["status"], found["values"]["text"], found["metadata"]["graph_id"]) == ("idle", "B", "upper")


def test_a_borrowed_thread_goes_but_its_result_can_be_fetched(client, http):
    run = client.runs.create(None, "upper", input={"text": "a"})
    assert client.runs.join(run["thread_id"], run["run_id"])["text"] == "A"
    assert http.get(f"/runs/{run['run_id']}/join").json()["text"] == "A"
    assert http.get(f"/threads/{run['thread_id']}").status_code == 404
    assert client.threads.search(ids=[run["thread_id"]]) == []
    kept = client.runs.wait(None, "probe", input={}, on_completion="keep", metadata={"m": 1})["keys"]["thread_id"]
    assert client.threads.get(kept)["metadata"]["m"] == 1


def test_a_run_makes_its_thread_only_if_asked_to(client):
    new = str(uuid.uuid4())
    with pytest.raises(errors.NotFoundError):
        client.runs.create(new, "upper", input={})
    client.runs.wait(new, "upper", input={"text": "a"}, if_not_exists="create")
    assert client.threads.get(new)["values"]["text"] == "A"


def test_the_output_schema_limits_a_result_and_a_stream(client, thread):
    assert client.runs.wait(thread, "narrow", input={"text": "a"}) == {"text": "A"}
    *_, update = client.runs.stream(thread, "narrow", input={"text": "b"}, stream_mode="updates")
    assert update.data == {"shout": {"text": "B"}}
    assert client.threads.get(thread)["values"]["log"] == ["shout", "shout"]


def test_an_entrypoint_is_served(http, thread):
    results = [http.post(f"/threads/{thread}/runs/wait", json={"assistant_id": "task", "input": 2}) for _ in range(2)]
    assert [result.json() for result in results] == [4, 8]


def test_a_failure_marks_the_run_and_the_thread_until_the_next(client, thread):
    failure = {"error": "ValueError", "message": "bad text"}
    assert client.runs.wait(thread, "upper", input={"text": "bad"}, raise_error=False) == {"__error__": failure}
    found = client.threads.get(thread)
    assert (client.runs.list(thread)[0]["status"], found["status"], found["error"]) == ("error", "error", failure)
    assert "bad text" in client.threads.get_state(thread)["tasks"][0]["error"]
    client.runs.wait(thread, "upper", input={"text": "good"})
    assert (client.threads.get(thread)["status"], client.threads.get(thread)["error"]) == ("idle", None)


@pytest.mark.parametrize("trick", ["exit", "cancel itself"])
def test_a_node_that_would_end_the_process_ends_its_run(client, thread, trick):
    assert "__error__" in client.runs.wait(thread, "trick", input={"do": trick}, raise_error=False)
    assert client.runs.list(thread)[0]["status"] == "error"


def test_what_a_graph_is_given(client, thread):
    made = client.assistants.create("probe", context={"tone": "dry", "a": 1, "b": 1}, metadata={"m": 1, "n": 1})
    headers = {"X-Region": "north", "X-Private": "p", "Other": "o"}
    seen = client.runs.wait(
        thread, made["assistant_id"], input={}, config={"configurable": {"b": 2}}, metadata={"n": 2}, headers=headers
    )
    run_id = client.runs.list(thread)[0]["run_id"]
    ids = {"thread_id": thread, "run_id": run_id, "graph_id": "probe", "assistant_id": made["assistant_id"]}
    assert {**ids, "a": 1, "b": 2, "user_id": "admin", "x-region": "north"}.items() <= seen["keys"].items()
    assert seen["keys"].keys().isdisjoint({"x-private", "other"})
    assert {**ids, "m": 1, "n": 2, "run_attempt": 1}.items() <= seen["metadata"].items()
    assert (seen["tone"], seen["team"]) == ("dry", "staff")
    assert client.runs.wait(None, "probe", input={})["tone"] == "plain"


def test_a_runs_metadata_lies_over_its_threads_and_its_assistants(client):
    made = client.assistants.create("probe", metadata=dict.fromkeys("abcd", "assistant"))["assistant_id"]
    thread = client.threads.create(metadata=dict.fromkeys("bcd", "thread"))["thread_id"]
    config = {"metadata": dict.fromkeys("cd", "config")}
    seen = client.runs.wait(thread, made, input={}, config=config, metadata={"d": "run"})
    for metadata in seen["metadata"], client.runs.list(thread)[0]["metadata"]:
        assert [metadata[key] for key in "abcd"] == ["assistant", "thread", "config", "run"]


def test_a_context_may_have_a_field_that_configurable_reserves(client, thread):
    seen = client.runs.wait(thread, "probe", input={}, context={"tone": "in ", "thread_id": "mine"})
    assert (seen["tone"], seen["keys"]["thread_id"]) == ("in mine", thread)


def test_a_factory_has_the_ambient_config_and_the_headers_of_each_request(client, thread):
    assert client.runs.wait(thread, "by_config", input={}, context={"word": "ambient"})["log"] == ["by_config None"]
    for read, name in (client.threads.get_state, thread), (client.assistants.get_graph, "by_config"):
        with pytest.raises(errors.BadRequestError, match="no such word"):
            read(name, headers={"X-Word": "broken"})


def test_a_factory_is_called_for_each_run_and_fails_only_its_own(client, thread):
    assert client.runs.wait(thread, "by_config", input={}, context={"word": "hi"})["log"] == ["hi"]
    failed = client.runs.wait(thread, "by_config", input={}, context={"word": "broken"}, raise_error=False)
    assert failed == {"__error__": {"error": "LookupError", "message": "no such word"}}
    assert client.threads.get_state(thread)["values"]["log"] == ["hi"]
    assert client.runs.wait(thread, "by_config", input={})["log"] == ["hi", "hello"]  # on the server's saver


def test_a_factory_is_told_why_it_is_called_and_is_closed(client, thread):
    assert client.runs.wait(thread, "by_runtime", input={}, context={"tone": "dry"})["log"] == [
        "threads.create_run",
        "dry",
    ]
    client.threads.get_state(thread)
    client.threads.update_state(thread, {"text": "a"})
    closed = {item["key"]: item["value"]["by"] for item in client.store.search_items(["closed", thread])["items"]}
    assert closed == dict.fromkeys(["threads.create_run", "threads.read", "threads.update"], "admin")


def test_a_node_calls_its_own_server(client):
    assert client.runs.wait(None, "trick", input={"do": "call back", "given": "a"})["result"] == ["a", "a", "A"]
    assert (
        client.runs.wait(None, "trick", input={"do": "call back from a thread", "given": "a"})["result"]["text"] == "A"
    )


def test_sync_calls_on_the_event_loop(client, unique):
    assert client.runs.wait(None, "trick", input={"do": "sync store", "given": unique})["result"] == [{"text": "cat"}]
    assert client.runs.wait(None, "trick", input={"do": "sync subgraph", "given": "a"})["result"] == "A"


@pytest.mark.parametrize("how", ["sync threads", "a loop of its own"])
def test_a_subgraph_that_uses_the_store_needs_no_turn_of_the_servers_loop(client, unique, how):
    assert client.runs.wait(None, "trick", input={"do": how, "given": unique})["result"] == 5


def test_sync_calls_from_a_plain_node(client, unique):
    assert client.runs.wait(None, "trick", input={"do": "subgraph from a thread", "given": unique})["result"] == {
        "text": "DOG"
    }


def test_a_breakpoint_is_edited_and_passed_with_a_nul(client, thread):
    client.runs.wait(thread, "upper", input={"text": "a\0"}, interrupt_before=["shout"])
    client.threads.update_state(thread, {"text": "b\0"})
    assert client.threads.get(thread)["values"]["text"] == "b\ufffd"
    assert client.runs.wait(thread, "upper") == {"text": "B\0", "log": ["check", "shout"]}


def test_new_input_at_an_earlier_checkpoint_forks(client, thread):
    client.runs.wait(thread, "steps", input={"text": "a", "left": 1})
    fork = client.threads.get_state(thread)["checkpoint"]
    client.runs.wait(thread, "steps", input={"text": "b", "left": 1})
    assert client.runs.wait(thread, "steps", input={"text": "c", "left": 1}, checkpoint=fork)["log"] == ["a1", "c1"]


def test_going_to_the_end_leaves_the_question_open(client, thread):
    client.runs.wait(thread, "asks", input={"text": "a"})
    assert client.runs.wait(thread, "asks", input={}, command={"goto": "__end__"})["log"] == []
    assert client.threads.get_state(thread)["next"] == ["ask"]


def test_a_command_updates_and_goes(client, thread):
    client.runs.wait(thread, "upper", input={"text": "a"})
    command = {"update": [["log", ["edit"]]], "goto": {"node": "shout", "input": {"text": "sent"}}}
    assert client.runs.wait(thread, "upper", command=command) == {
        "text": "SENT",
        "log": ["check", "shout", "edit", "shout"],
    }


def test_cancel_keeps_the_saved_steps_and_the_thread_can_go_on(client, thread, hold, gate):
    run = hold(client, thread)
    assert (client.runs.get(thread, run)["status"], client.threads.get(thread)["status"]) == ("running", "busy")
    with pytest.raises(errors.ConflictError):
        client.runs.delete(thread, run)
    client.runs.cancel(thread, run, wait=True, params={"reason": "bored"})
    assert [client.runs.get(thread, run)[key] for key in ("status", "cancel_reason")] == ["interrupted", "bored"]
    assert client.threads.get(thread)["values"]["log"] == client.runs.join(thread, run)["log"] == ["a3"]
    gate.touch()
    assert client.runs.wait(thread, "steps")["log"] == ["a3", "a2", "a1"]


def test_a_plain_node_that_is_cancelled_writes_nothing_later(client, thread, gate):
    run = client.runs.create(thread, "trick", input={"do": "block", "given": str(gate)})["run_id"]
    until(Path(f"{gate}.waiting").exists)
    client.runs.cancel(thread, run, wait=True)
    gate.touch()
    until(Path(f"{gate}.passed").exists)
    state = client.threads.get_state(thread)
    assert ("result" in state["values"], state["next"]) == (False, ["in_a_thread"])


def test_rollback_takes_back_an_answer(client, thread, gate):
    client.runs.wait(thread, "asks", input={"text": "a", "gate": str(gate)})
    assert client.runs.wait(thread, "asks", command={"resume": "one"})["__interrupt__"][0]["value"] == "second?"
    before = client.threads.get_history(thread), client.threads.get(thread)["interrupts"]
    run = client.runs.create(thread, "asks", command={"resume": "wrong"})["run_id"]
    until(lambda: client.threads.get_state(thread)["next"] == ["step"])
    client.runs.cancel(thread, run, wait=True, action="rollback")
    assert (client.threads.get_history(thread), client.threads.get(thread)["interrupts"]) == before
    assert (client.threads.get(thread)["status"], len(client.runs.list(thread))) == ("interrupted", 2)
    gate.touch()
    assert client.runs.wait(thread, "asks", command={"resume": "two"})["log"] == ["one", "two", "a2"]


def test_a_busy_thread_queues_by_default_and_refuses_edits(client, thread, hold, gate):
    hold(client, thread)
    with pytest.raises(errors.ConflictError):
        client.runs.create(thread, "steps", input=NEXT, multitask_strategy="reject")
    with pytest.raises(errors.ConflictError):
        client.threads.update_state(thread, {"left": 1})
    queued = [client.runs.create(thread, "steps", input={"text": name, "left": 1})["run_id"] for name in "bcd"]
    client.runs.cancel(thread, queued[1])
    assert [run["status"] for run in client.runs.list(thread)] == ["pending", "interrupted", "pending", "running"]
    gate.touch()
    assert client.runs.join(thread, queued[2])["log"] == ["a3", "a2", "a1", "b1", "d1"]


@pytest.mark.parametrize(
    ("strategy", "log", "statuses"),
    [("interrupt", ["a3", "b1"], ["success", "interrupted", "interrupted"]), ("rollback", ["b1"], ["success"])],
)
def test_a_new_run_may_stop_all_earlier_ones(client, thread, hold, strategy, log, statuses):
    hold(client, thread)
    client.runs.create(thread, "steps", input={"text": "queued", "left": 1})
    assert client.runs.wait(thread, "steps", input=NEXT, multitask_strategy=strategy)["log"] == log
    assert [run["status"] for run in client.runs.list(thread)] == statuses


def test_runs_that_arrive_together_go_in_the_order_of_their_rows(client, thread):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: client.runs.wait(thread, "steps", input={"text": name, "left": 2}), "abcdefgh"))
    order = [run["kwargs"]["input"]["text"] for run in reversed(client.runs.list(thread))]
    assert client.threads.get_state(thread)["values"]["log"] == [f"{name}{n}" for name in order for n in (2, 1)]


def test_a_delayed_run_holds_up_no_one(client, thread):
    never, soon = (client.runs.create(thread, "steps", input=NEXT, after_seconds=delay) for delay in (3600, 0.3))
    assert client.runs.join(thread, soon["run_id"])["log"] == ["b1"]
    assert client.runs.wait(thread, "steps", input=NEXT, multitask_strategy="reject")["log"] == ["b1", "b1"]
    assert (client.runs.get(thread, never["run_id"])["status"], client.threads.get(thread)["status"]) == (
        "pending",
        "idle",
    )
    client.runs.cancel_many(thread_id=thread, run_ids=[never["run_id"]])
    assert client.runs.get(thread, never["run_id"])["status"] == "interrupted"


def test_a_batch_is_made_whole_or_not_at_all(client, thread):
    batch = [{"thread_id": thread, "assistant_id": "steps", "input": {"text": name, "left": 1}} for name in "ab"]
    with pytest.raises(errors.NotFoundError):
        client.runs.create_batch([*batch, {"thread_id": "f" * 32, "assistant_id": "steps"}])
    assert client.runs.list(thread) == []
    assert client.runs.join(thread, client.runs.create_batch(batch)[1]["run_id"])["log"] == ["a1", "b1"]


def test_deleting_a_busy_thread_ends_its_run_and_leaves_nothing(client, http, thread, hold, gate):
    with http.stream("GET", f"/threads/{thread}/runs/{hold(client, thread)}/join") as joined:
        client.threads.delete(thread)
        assert b"RunDeleted" in joined.read()
    gate.touch()
    client.threads.create(thread_id=thread)
    assert client.runs.wait(thread, "steps", input=NEXT)["log"] == ["b1"]
