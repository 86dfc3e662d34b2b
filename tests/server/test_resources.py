"""Threads and their state, assistants, the store, and the project's own app."""

import uuid

import pytest
from langgraph_sdk import errors


def test_a_thread_is_made_changed_and_deleted(client):
    made = client.threads.create(metadata={"a": 1, "b": 1})
    thread = made["thread_id"]
    assert (made["status"], made["values"], client.threads.get_history(thread)) == ("idle", None, [])
    assert client.threads.get_state(thread)["checkpoint"] is None
    with pytest.raises(errors.ConflictError):
        client.threads.create(thread_id=thread)
    assert client.threads.create(thread_id=thread.upper(), if_exists="do_nothing") == made
    assert client.threads.update(thread, metadata={"b": 2})["metadata"] == {"a": 1, "b": 2}
    client.threads.delete(thread)
    with pytest.raises(errors.NotFoundError):
        client.threads.delete(thread)


def test_threads_are_searched(client, unique):
    metadata = [{"n": 1, "in": {"a": [1, 2], "b": 2}}, {"n": True, "it's \"%?": "\\u0000"}, {"n": "1", "nul": "a\0"}]
    ids = [client.threads.create(metadata={"tag": unique, **each})["thread_id"] for each in metadata]
    client.runs.wait(ids[0], "upper", input={"text": "a"}, interrupt_before=["shout"])

    def found(wanted=None, **query):
        return [
            ids.index(each["thread_id"])
            for each in client.threads.search(metadata={"tag": unique, **(wanted or {})}, **query)
        ]

    assert [found(), found(limit=1, offset=1), found(sort_order="asc"), found(sort_by="updated_at")] == [
        [2, 1, 0],
        [1],
        [0, 1, 2],
        [0, 2, 1],
    ]
    assert [found(each) for each in metadata] == [found({"n": each["n"]}) for each in metadata] == [[0], [1], [2]]
    assert [found({"in": {"a": [2]}}), found({"in": {"a": [3]}}), found({"b": 2}), found({"missing": None})] == [
        [0],
        [],
        [],
        [],
    ]
    assert [found(status="interrupted"), found(values={"log": ["check"]}), found(ids=ids[1:])] == [[0], [0], [2, 1]]
    assert client.threads.count(metadata={"tag": unique}, status="idle") == 2
    picked = client.threads.search(
        ids=ids[:1], select=["status"], extract={"last": "values.log[-1]", "no": "metadata.x[0]"}
    )
    assert picked == [{"status": "interrupted", "extracted": {"last": "check", "no": None}}]


def test_history_and_earlier_states(client, thread):
    client.runs.wait(thread, "upper", input={"text": "a"})
    history = client.threads.get_history(thread)
    assert [state["next"] for state in history] == [[], ["shout"], ["check"], ["__start__"]]
    assert [state["parent_checkpoint"] for state in history] == [state["checkpoint"] for state in history[1:]] + [None]
    place = history[1]["checkpoint"]
    for before in place, place["checkpoint_id"], {"configurable": place}:
        assert client.threads.get_history(thread, before=before, limit=1) == history[2:3]
    assert client.threads.get_history(thread, metadata={"step": 1}, select=["next", "values.log"]) == [
        {"next": ["shout"], "values": {"log": ["check"]}}
    ]
    assert client.threads.get_state(thread, place)["values"] == history[1]["values"]
    assert client.threads.get_state(thread, checkpoint_id=place["checkpoint_id"])["next"] == ["shout"]
    fork = client.threads.update_state(thread, {"text": "b"}, checkpoint=place)["checkpoint"]
    assert client.threads.get(thread)["status"] == "interrupted"
    assert client.runs.wait(thread, "upper", checkpoint=fork) == {"text": "B", "log": ["check", "shout"]}


def test_an_unknown_checkpoint_is_not_taken_for_an_empty_one(client, thread):
    client.runs.wait(thread, "upper", input={"text": "a"})
    unknown = str(uuid.uuid4())
    for call in (
        lambda: client.threads.get_state(thread, checkpoint_id=unknown),
        lambda: client.threads.update_state(thread, {"text": "b"}, checkpoint_id=unknown),
        lambda: client.runs.create(thread, "upper", input={}, checkpoint_id=unknown),
    ):
        with pytest.raises(errors.NotFoundError, match="Checkpoint"):
            call()


def test_a_paused_subgraph_is_edited(client, thread):
    (pause,) = client.runs.wait(thread, "outer", input={"text": "a"})["__interrupt__"]
    (task,) = client.threads.get_state(thread)["tasks"]
    assert client.threads.get(thread)["interrupts"] == {task["id"]: [pause]}
    assert client.threads.get_state(thread, task["checkpoint"])["next"] == ["confirm"]
    client.threads.update_state(thread, {"text": "edited"}, as_node="confirm", checkpoint=task["checkpoint"])
    assert client.runs.wait(thread, "outer")["text"] == "EDITED"


def test_a_copy_has_the_question_and_goes_its_own_way(client, thread):
    client.runs.wait(thread, "outer", input={"text": "a"})
    copy = client.threads.copy(thread)
    assert (copy["status"], copy["values"]["text"]) == ("interrupted", "a")
    assert client.runs.wait(copy["thread_id"], "outer", command={"resume": "b"})["text"] == "AB"
    assert client.runs.wait(thread, "outer", command={"resume": "c"})["text"] == "AC"


def test_a_new_thread_is_filled_by_supersteps_or_not_made(client):
    steps = [
        {"updates": [{"values": {"text": "a", "log": [node]}, "as_node": node}]} for node in ("__start__", "check")
    ]
    made = client.threads.create(graph_id="upper", supersteps=steps)
    assert made["values"] == {"text": "a", "log": ["__start__", "check"]}
    assert client.runs.wait(made["thread_id"], "upper")["text"] == "A"
    by_command = {"values": None, "command": {"update": {"text": "b"}, "goto": "check"}, "as_node": "shout"}
    made = client.threads.create(graph_id="upper", supersteps=[{"updates": [by_command]}])
    assert (made["values"]["text"], client.threads.get_state(made["thread_id"])["next"]) == ("b", ["check"])
    thread = str(uuid.uuid4())
    with pytest.raises(errors.BadRequestError, match="check"):
        client.threads.create(thread_id=thread, graph_id="steps", supersteps=steps)
    assert client.threads.search(ids=[thread]) == []


def test_each_graph_has_an_assistant_that_describes_it(client):
    found = client.assistants.get("upper")
    assert found["assistant_id"] == str(uuid.uuid5(uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8"), "upper"))
    assert (found["name"], found["description"], found["metadata"]) == ("upper", "Shouts", {"created_by": "system"})
    assert [node["id"] for node in client.assistants.get_graph("by_runtime")["nodes"]] == [
        "__start__",
        "say",
        "__end__",
    ]
    schemas = client.assistants.get_schemas("narrow")
    assert [list(schemas[f"{part}_schema"]["properties"]) for part in ("state", "output")] == [
        ["text", "log", "asides"],
        ["text"],
    ]
    assert client.assistants.get_schemas("probe")["context_schema"]["properties"]["tone"]["default"] == "plain"
    assert list(client.assistants.get_subgraphs("outer")["inner"]["input_schema"]["properties"]) == ["text"]
    assert schemas["state_schema"]["properties"]["asides"]["items"]["type"] == "integer"
    assert None not in [client.assistants.get_schemas("chat")[f"{part}_schema"] for part in ("input", "state")]


def test_an_assistants_versions(client, unique):
    made = client.assistants.create("by_config", context={"word": "one"}, name=f"A{unique}")["assistant_id"]
    assert client.assistants.update(made, config={"configurable": {"word": "two"}})["context"] == {"word": "two"}
    assert client.runs.wait(None, made, input={})["log"] == ["two"]
    assert client.assistants.set_latest(made, 1)["version"] == 1
    assert client.assistants.update(made, metadata={"m": 1})["version"] == 3
    assert [each["context"]["word"] for each in client.assistants.get_versions(made)] == ["one", "two", "one"]
    assert [client.assistants.count(name=name) for name in (unique[3:].upper(), f"%{unique}")] == [1, 0]
    thread = client.threads.create()["thread_id"]
    assert client.runs.wait(thread, made, input={})["log"] == ["one"]
    client.assistants.delete(made, delete_threads=True)
    assert client.threads.search(ids=[thread]) == []
    with pytest.raises(errors.NotFoundError):
        client.assistants.get_versions(made)


def test_a_list_says_where_its_next_page_is(client):
    assert client.assistants.search(limit=2, offset=1, response_format="object")["next"] == "3"
    assert client.assistants.search(graph_id="chat", response_format="object")["next"] is None


def test_the_store(client, unique):
    client.store.put_item([unique, "a"], "cat", {"text": "a cat", "n": 1, "ignored": "dog dog dog dog"})
    client.store.put_item([unique, "b"], "dog", {"text": "a dog", "n": 2})
    client.store.put_item([f"{unique}x"], "neighbour", {"text": "a dog"})
    assert client.store.get_item([unique, "b"], "dog")["value"] == {"text": "a dog", "n": 2}
    assert [item["key"] for item in client.store.search_items([unique], filter={"n": {"$gt": 1}})["items"]] == ["dog"]
    scores = [
        (item["key"], round(item["score"], 1)) for item in client.store.search_items([unique], query="dog")["items"]
    ]
    assert scores == [("dog", 1), ("cat", 0)]
    assert client.store.list_namespaces([unique], suffix=["b"])["namespaces"] == [[unique, "b"]]
    client.store.delete_item([unique, "b"], "dog")
    assert client.store.get_item([unique, "b"], "dog") is None
    assert [item["key"] for item in client.store.search_items([unique], query="dog")["items"]] == ["cat"]


def test_the_projects_app_comes_first_and_wraps_the_api(http):
    assert http.get("/about").json() == {"graphs": 12, "user": None}
    assert http.get("/info").json() == {"own": True}
    assert http.post("/threads/count").headers["x-shop"] == "open"
    assert list(http.get("/openapi.json").json()["paths"]) == ["/about", "/info", "/hook"]
