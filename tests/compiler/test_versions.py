"""What compile says about the installed libraries. tests/deploy/test_old_libraries.py runs the real old ones."""

import pytest

from graphgen import versions
from graphgen_runtime.engine.supported import complaint
from tests.support.workspace import SMALL, Workspace, line_of

pytestmark = pytest.mark.slow

CHAIN = f"{SMALL}from langchain_core.runnables import RunnableLambda\n"


def passing_for(name, version):
    folder = f"{name.replace('-', '_')}-{version}.dist-info"
    return {f"{folder}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"}


@pytest.mark.parametrize(
    "version, wanted",
    [
        ("0.2.43", "0.3.23 or later"),
        ("0.3.9", "0.3.23 or later"),
        ("0.3.23", None),
        ("1.0.0a1", None),
        ("1.10.2.dev3+local", None),
        ("2.0.0rc1", "a release before 2.0"),
    ],
)
def test_the_range_is_compared_by_number(version, wanted):
    found = complaint("langchain-core", version)
    assert (found and found[0].partition("needs ")[2]) == wanted


@pytest.mark.parametrize("version", ["0.2.43", "2.0.0"])
def test_a_release_out_of_range_is_refused_only_if_the_program_uses_it(tmp_path, version):
    space = Workspace(tmp_path, {"app.py": CHAIN, "plain.py": SMALL, **passing_for("langchain-core", version)})
    text = space.refusal()
    assert f"langchain-core {version} is installed" in text
    assert "pip install 'langchain-core>=0.3.23,<2'" in text
    space.compile("plain.py")
    assert space.log_of("plain") == "a"


def test_an_import_that_fails_beside_such_a_release_names_it(tmp_path):
    source = f"{SMALL}from langchain_core.runnables import NotThereYet\n"
    text = Workspace(tmp_path, {"app.py": source, **passing_for("langchain-core", "0.1.0")}).refusal()
    assert "NotThereYet" in text and "langchain-core 0.1.0 is installed" in text


def test_a_langchain_core_that_a_patch_has_broken_is_refused(tmp_path):
    patch = "from langchain_core.callbacks import CallbackManager\nCallbackManager.configure = lambda handlers: None\n"
    assert "cannot start a run" in Workspace(tmp_path, {"app.py": CHAIN + patch}).refusal()


def test_a_deployment_with_such_a_release_is_told(tmp_path):
    space = Workspace(tmp_path, {"app.py": CHAIN})
    space.compile()
    code = "import langchain_core as core, app; core.__version__ = '0.2.1'; app.graph.invoke({}, {'callbacks': [1]})"
    assert "ImportError: langchain-core 0.2.1 is installed" in space.attempt(code).stderr


def test_a_stream_that_an_old_langchain_core_cannot_give_is_named(tmp_path, monkeypatch):
    source = f"""{SMALL}
def later(client):
    client.list(version="v3")
    graph.stream_events({{}}, version="v3")
    graph.stream({{}}, stream_mode=["values", "tools"])
"""
    space = Workspace(tmp_path, {"app.py": source})
    assert space.compile().warnings == ()
    monkeypatch.setattr(versions, "installed", {"langchain-core": "1.2.28"}.get)
    warnings = space.compile().warnings
    assert [each.site.line for each in warnings] == [line_of(source, "stream_events"), line_of(source, "stream_mode")]
    assert "needs langchain-core 1.4 or later, and 1.2.28 is installed" in warnings[0].message


@pytest.mark.parametrize(
    "version, said, unsaid",
    [("0.3.21", "__interrupt__", "later releases"), ("1.0.5", "not 25", "resumable"), ("1.3.6", "later", "not 25")],
)
def test_another_langgraph_is_named_with_what_differs(monkeypatch, version, said, unsaid):
    monkeypatch.setattr(versions, "installed", {"langgraph": version}.get)
    (note,) = map(str, versions.other_langgraph())
    assert f"note: LangGraph {version} is installed" in note
    assert said in note and unsaid not in note


@pytest.mark.parametrize("found", [{}, {"langgraph": "1.2.9"}])
def test_nothing_is_said_of_1_2_9_or_of_none(monkeypatch, found):
    monkeypatch.setattr(versions, "installed", found.get)
    assert list(versions.other_langgraph()) == []
