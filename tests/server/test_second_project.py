"""A project of another make, through each method of the Python SDK and of RemoteGraph."""

import asyncio
import itertools
import re
from pathlib import Path

import pytest
from langgraph.pregel.remote import RemoteException, RemoteGraph
from langgraph.types import Command
from langgraph_sdk import errors, get_client, get_sync_client

from graphgen import compile_program
from tests.support.served import SERVER, served, until

pytestmark = pytest.mark.slow
YOUNG, OLD = {"patient": {"name": "Al"}}, {"patient": {"name": "Bo", "age": 70, "born": "1950-01-02"}}


@pytest.fixture(scope="session")
def clinic_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic") / "out"
    compile_program(Path(__file__).parent / "second_project" / "langgraph.json", folder)
    return folder


@pytest.fixture(scope="module")
def clinic(clinic_build, new_database):
    with served(*SERVER, clinic_build, "--database", new_database(), env={"CLINIC_NAME": "Northside"}) as server:
        server.connect = lambda badge: get_sync_client(url=server.url, api_key=None, headers={"X-Staff": badge})
        yield server
        assert re.findall(r"ERROR (?!Run \S+ failed).*", server.output()) == [], server.output()


@pytest.fixture
def client(clinic, unique):
    """Its name and its ward are both `unique`."""
    return clinic.connect(f"{unique}@{unique}")


def test_pydantic_state_and_context(client, thread, unique):
    (pause,) = client.runs.wait(thread, "intake", input=OLD, context={"doctor": "Who"})["__interrupt__"]
    assert pause["value"] == {"patient": OLD["patient"], "urgency": "high"}
    assert client.threads.count(status="interrupted", values={"urgency": "high"}) == 1
    billed = client.runs.wait(thread, "intake", command={"resume": "yes"}, headers={"X-Ward": "east"})
    assert (billed["fee"], billed["notes"]) == (12.5, ["Who", "yes", "Northside", "east"])
    assert client.store.get_item([unique, "bills"], "Bo")["value"] == {"desk": f"{unique}-desk"}
    for wrong in {"input": {"patient": {"age": -1}}}, {"input": OLD, "context": {"limit": "x"}}:
        assert client.runs.wait(None, "intake", **wrong, raise_error=False)["__error__"]["error"] == "ValidationError"


def test_a_user_object_keeps_its_methods_in_handlers_and_in_nodes(clinic, client, unique):
    assert client.threads.create()["metadata"] == {"staff": unique, "desk": f"{unique}-desk"}
    visitor = clinic.connect(f"visitor{unique}@a")
    with pytest.raises(errors.PermissionDeniedError, match="Visitors open no files"):
        visitor.threads.create()
    assert "may not write" in visitor.runs.wait(None, "intake", input=YOUNG)["notes"]
    assert clinic.http.post("/threads").json() == {"detail": "Show your badge"}


def test_an_agent_from_a_factory_streams_and_asks(client, thread, unique):
    nurse = client.assistants.create("nurse", context={"greeting": "Yo", "room": 4})["assistant_id"]
    (pause,) = client.runs.wait(thread, nurse, input={"messages": "book Monday"})["__interrupt__"]
    assert pause["value"]["action_requests"][0]["args"] == {"day": "Monday"}
    approval = {"resume": {"decisions": [{"type": "approve"}]}}
    _, *parts = client.runs.stream(thread, nurse, command=approval, stream_mode="messages-tuple", version="v2")
    said = [(part["data"][1]["langgraph_node"], part["data"][0]["content"]) for part in parts]
    assert [each for each in said if each[1]] == [
        ("tools", "Monday in room 4"),
        ("model", "Yo:"),
        ("model", " Monday in room 4"),
    ]
    assert client.store.list_namespaces([unique])["namespaces"] == [[unique, "visits"]]
    assert [item["value"] for item in client.store.search_items([unique])["items"]] == [{"room": 4}]


def test_subgraphs_that_pause_at_once_are_answered_by_id(client, thread):
    parts = client.runs.stream(
        thread, "rounds", input={"beds": ["a", "b"]}, stream_mode="custom", stream_subgraphs=True
    )
    assert sorted(part.data["at"] for part in parts if part.event.startswith("custom|visit:")) == ["a", "b"]
    state = client.threads.get_state(thread, subgraphs=True)
    assert [task["state"]["values"]["bed"] for task in state["tasks"]] == ["A", "B"]
    inside = client.threads.get_history(thread, checkpoint=client.threads.get_state(thread)["tasks"][0]["checkpoint"])
    assert [each["next"] for each in inside] == [["sign"], ["examine"], ["__start__"]]
    first, second = (pause["id"] for pause in state["interrupts"])
    (left,) = client.runs.wait(thread, "rounds", command={"resume": {first: "well"}})["__interrupt__"]
    assert left["id"] == second
    assert client.runs.wait(thread, "rounds", command={"resume": {second: "ill"}})["charts"] == ["A: well", "B: ill"]


def test_an_entrypoint_pauses_and_remembers(client, thread):
    for number in 1, 2:
        paused = client.runs.wait(thread, "letter", input={"topics": ["rest", "diet"]})
        assert [pause["value"] for pause in paused["__interrupt__"]] == ["Signed by?"]
        letter = client.runs.wait(thread, "letter", command={"resume": "Who"})
        assert letter == {"text": "About rest. About diet. Who", "number": number}


def test_threads(client, thread):
    client.runs.wait(thread, "intake", input=OLD)
    paused = client.threads.get_state(thread)
    assert client.threads.update(thread, metadata={"bed": 3}, return_minimal=True) is None
    edit = client.threads.update_state(thread, {"notes": ["by phone"]}, as_node="consent")
    assert client.threads.get_state(thread, edit["checkpoint"], select=["next"]) == {"next": ["bill"]}
    assert client.threads.get_state(thread, checkpoint_id=paused["checkpoint_id"])["next"] == ["consent"]
    (earlier,) = client.threads.get_history(thread, limit=1, before=edit["checkpoint"])
    assert (earlier["checkpoint"], earlier["metadata"]["thread_id"]) == (paused["checkpoint"], thread)
    twin = client.threads.copy(thread)["thread_id"]
    assert client.runs.wait(twin, "intake")["notes"][1:3] == ["by phone", "Northside"]
    found = client.threads.search(metadata={"bed": 3}, select=["status"], extract={"who": "values.patient.name"})
    assert found == [{"status": status, "extracted": {"who": "Bo"}} for status in ("idle", "interrupted")]
    client.threads.delete(thread)
    assert client.threads.count() == 1 and client.threads.get(twin, include=["ttl"])["values"]["fee"] == 12.5


def test_runs(client, thread):
    run = client.runs.create(thread, "intake", input=YOUNG, stream_mode="updates", stream_resumable=True)["run_id"]
    assert client.runs.join(thread, run)["fee"] == 12.5
    replayed = [part.data for part in client.runs.join_stream(thread, run, last_event_id="-1")]
    assert [list(data) for data in replayed[1:]] == [["triage"], ["bill"]]
    assert [
        part.data for part in itertools.islice(client.threads.join_stream(thread, last_event_id="-"), 3)
    ] == replayed
    later = {"assistant_id": "intake", "thread_id": thread, "input": YOUNG, "after_seconds": 3600}
    kept, undone, _ = (each["run_id"] for each in client.runs.create_batch([later] * 3))
    client.runs.cancel(thread, kept, wait=True)
    client.runs.cancel_many(thread_id=thread, run_ids=[undone], action="rollback")
    client.runs.delete(thread, run)
    assert client.runs.list(thread, select=["status"]) == [{"status": "pending"}, {"status": "interrupted"}]
    client.runs.cancel_many(status="pending")
    assert client.runs.list(thread, status="pending") == [] and client.runs.get(thread, kept)["run_id"] == kept


def test_assistants_are_shared_within_a_ward(clinic, client, unique):
    made = client.assistants.create("nurse", {"configurable": {"greeting": "Yo"}}, name="Nights")["assistant_id"]
    colleague, stranger = clinic.connect(f"colleague@{unique}"), clinic.connect("stranger@elsewhere")

    def greeting(caller):
        return caller.runs.wait(None, made, input={"messages": "a"})["messages"][-1]["content"]

    assert client.assistants.update(made, config={"recursion_limit": 9})["context"] == {"greeting": "Yo"}
    assert greeting(colleague) == "Yo: a"
    client.assistants.update(made, context={"greeting": "Hi"})
    assert greeting(colleague) == "Hi: a" and client.assistants.set_latest(made, 1)["config"]["configurable"]
    assert [each["version"] for each in colleague.assistants.get_versions(made)] == [3, 2, 1]
    assert colleague.assistants.search(select=["name"]) == [{"name": "Nights"}] and stranger.assistants.count() == 0
    for refused in lambda: stranger.assistants.get(made), lambda: colleague.assistants.delete(made):
        with pytest.raises(errors.NotFoundError):
            refused()
    client.assistants.delete(made)
    assert colleague.assistants.count() == 0


def test_descriptions_of_graphs(client):
    assert client.assistants.get("nurse")["description"] == "Books visits"
    assert {"model", "tools"} < {node["id"] for node in client.assistants.get_graph("nurse")["nodes"]}
    schemas = client.assistants.get_schemas("intake")
    assert schemas["state_schema"]["title"] == "IntakeState"
    assert list(schemas["input_schema"]["properties"]) == ["patient", "urgency", "fee", "notes"]
    assert schemas["context_schema"]["properties"]["limit"]["default"] == 65
    assert list(client.assistants.get_subgraphs("rounds", "visit")["visit"]["output_schema"]["properties"]) == [
        "charts"
    ]


def test_crons(clinic, client, thread, unique):
    yearly = client.crons.create("intake", schedule="0 0 1 1 *", input=YOUNG, timezone="Asia/Tokyo")
    assert yearly["next_run_date"].endswith("-12-31T15:00:00+00:00")
    cron = client.crons.create_for_thread(thread, "intake", schedule="0 0 1 1 *", input=YOUNG)["cron_id"]
    client.crons.update(cron, schedule="* * * * * *")
    assert until(lambda: client.store.get_item([unique, "bills"], "Al"))["value"] == {"desk": f"{unique}-desk"}
    assert (client.crons.count(), clinic.connect("stranger@elsewhere").crons.count()) == (2, 0)
    client.crons.delete(cron)
    assert client.crons.search() == [yearly]


@pytest.mark.parametrize("other", ["{}", "{}_", "{}%", "{}a", "{}?", "{}*", "{}[a]", "{}Ab"])
def test_a_like_name_shares_no_items(clinic, unique, other):
    owner, name = clinic.connect(f"{unique}ab@a"), other.format(unique + "a" * (other[-1] in "_?"))
    owner.store.put_item([f"{unique}ab", "diary"], "key", {"text": "private"})
    store = clinic.connect(f"{name}@a").store
    assert (store.search_items([name])["items"], store.list_namespaces([name])["namespaces"]) == ([], [])
    for call in store.search_items, store.list_namespaces:
        with pytest.raises(errors.PermissionDeniedError):
            call([])
    store.delete_item([name, "diary"], "key")
    assert owner.store.get_item([f"{unique}ab", "diary"], "key")["value"] == {"text": "private"}


def test_remote_graph(clinic, client, thread, unique):
    config, headers = {"configurable": {"thread_id": thread}}, {"X-Staff": f"{unique}@a"}
    remote = RemoteGraph("intake", sync_client=client)
    assert [list(update) for update in remote.stream(OLD, config)] == [["triage"], ["__interrupt__"]]
    assert remote.get_state(remote.update_state(config, {"notes": ["a"]}, "consent")).next == ("bill",)
    assert remote.invoke(None, config)["fee"] == 12.5 and remote.invoke(OLD, config)["__interrupt__"]
    assert remote.invoke(Command(resume="b"), config)["notes"][-3] == "b"
    assert len(list(remote.get_state_history(config, filter={"source": "update"}))) == 1
    assert "triage -.-> consent" in remote.get_graph().draw_mermaid()
    with pytest.raises(RemoteException, match="ValidationError"):
        remote.invoke({"patient": {}})

    async def asynchronously():
        async with get_client(url=clinic.url, api_key=None, headers=headers) as connected:
            remote = RemoteGraph("nurse", client=connected)
            config = {"configurable": {"thread_id": (await connected.threads.create())["thread_id"], "greeting": "Yo"}}
            tokens = remote.astream({"messages": "a"}, config, stream_mode="messages")
            assert "".join([token["content"] async for token, _ in tokens]) == "Yo: a"
            await remote.aupdate_state(config, {"messages": [{"role": "user", "content": "b"}]}, "__start__")
            assert (await remote.ainvoke(None, config))["messages"][-1]["content"] == "Yo: b"
            assert [each async for each in remote.aget_state_history(config, limit=1)] == [
                await remote.aget_state(config)
            ]
            assert "tools" in (await remote.aget_graph(xray=True)).nodes

    asyncio.run(asynchronously())


def test_the_projects_routes_and_middleware(clinic):
    response = clinic.http.post("/desk/walkin", json={"name": "Cy"}, headers={"Origin": "http://localhost:3000"})
    assert (response.json()["notes"], response.headers["x-clinic"]) == (["Northside", "no ward"], "Northside")
    assert response.headers.get_list("access-control-allow-origin") == ["http://localhost:3000"]
    assert clinic.http.get("/").json() == {"ok": True}
