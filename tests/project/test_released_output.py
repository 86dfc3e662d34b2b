"""What a release generated or stored is never written again here, and must work on every later runtime.

Each release's folder was made by that release, on Python 3.11, from `tests/fixtures/generated/sources`:

    graphgen compile NAME.py -o ../VERSION/NAME.py       for agent, cached and stand_in, and with --jit for jit
    graphgen compile langgraph.json -o ../../VERSION/shop    in shop/
    graphgen bundle shout.py -o ../VERSION/shout.pyz
    graphgen bundle shout.py -o ../VERSION/shout         of which only 0.1.0's manifest is kept

`cached.db` is the SqliteCache that `logs()` of the compiled `cached.py` filled. 0.1.0 also has `surface.py`,
whose source is not kept.
"""

import asyncio
import json
import runpy
import shutil
import subprocess
import sys

import pytest

from graphgen import Command, InMemorySaver, InMemoryStore
from graphgen.bundle import bundle_program
from tests.support.environment import ROOT
from tests.support.graphs import thread
from tests.support.workspace import Workspace, contents, printed

GENERATED = ROOT / "tests" / "fixtures" / "generated"
RELEASES = sorted(GENERATED.glob("v*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def module():
    return runpy.run_path(str(RELEASES[0] / "surface.py"))


@pytest.fixture
def workspace(release, tmp_path):
    """The sources, with the release's output already in the output folder."""
    workspace = Workspace(tmp_path, contents(GENERATED / "sources"))
    shutil.copytree(release, workspace.out)
    return workspace


def test_the_fixture_uses_all_that_v1_lists():
    import graphgen_runtime.v1

    listed = graphgen_runtime.v1.__doc__.partition("members:")[2].partition("Their node")[0].replace(",", " ").split()
    code = (RELEASES[0] / "surface.py").read_text(encoding="utf-8")
    members = [name for name in listed if name.islower() and name != "__call__"]
    assert len(members) > 25
    assert [name for name in members if f".{name}" not in code] == []


def test_it_runs_pauses_and_resumes(module):
    graph = module["graph"].copy({"checkpointer": InMemorySaver(), "store": InMemoryStore()})
    paused = asyncio.run(graph.ainvoke({"log": []}, thread()))
    assert [pause.value for pause in paused["__interrupt__"]] == ["last word?"]
    log = asyncio.run(graph.ainvoke(Command(resume="bye"), thread()))["log"]
    assert log == ["first", "second", "handled risky", "thread 1", "echo", "joined", "bye"]


def test_its_bare_and_model_graphs_run(module):
    assert module["bare"].invoke("hello") == "HELLO"
    assert module["counter"].invoke({"n": 0}) == {"n": 3}


@pytest.mark.parametrize("name", ["graph", "prebuilt"])
def test_a_library_runs_on_its_alias(workspace, name):
    code = f"""
        from agent import {name} as graph
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.types import Command

        graph.checkpointer, config = InMemorySaver(), {thread()}
        print(graph.invoke({{"messages": ["2 + 3"]}}, config)["__interrupt__"][0].value)
        print([message.content for message in graph.invoke(Command(resume="kg"), config)["messages"]])
    """
    assert workspace.run(code).splitlines() == ["unit?", "['2 + 3', 'adding', '5 kg', 'done']"]


def test_with_jit_a_new_shape_runs_and_an_invalid_one_is_refused(workspace):
    code = """
        from jit import chain, graph

        print(*graph.invoke({"log": []})["log"])
        print(*chain("x", "y", "z").invoke({"log": []})["log"])
        try:
            chain("x", last="nowhere")
        except ValueError as error:
            print("nowhere" in str(error))
    """
    assert workspace.run(code, blocked=("langgraph",)).splitlines() == ["a b", "x y z", "True"]


def test_builders_on_the_stand_in_find_their_wiring(workspace):
    code = """
        import asyncio, json
        from graphgen_runtime.checkpoint.memory import InMemorySaver
        from graphgen_runtime.types import Command
        from stand_in import Step, build, desk, graph

        given, config = {"log": []}, {"recursion_limit": 20, "configurable": {"thread_id": "1"}}
        swapped = build({"again": "left_side", "fine": Step.DRAFT}, checkpointer=InMemorySaver())
        desk.checkpointer = InMemorySaver()
        print(json.dumps({
            "sync": graph.invoke(given, config),
            "async": asyncio.run(graph.ainvoke(given, config)),
            "swapped": swapped.invoke(given, config)["log"],
            "channels": list(swapped.checkpointer.get(config)["channel_versions"]),
            "pause": desk.invoke(given, config)["__interrupt__"][0].value,
            "resumed": desk.invoke(Command(resume="Ada"), config),
        }))
    """
    seen = json.loads(workspace.run(code))
    sides = ["left_side", "right_side", "further", "joined"]
    rest = [*sides, "risky was down", "last", "x", "y"]
    log = ["draft", "hint 0, 18 left", "draft", "hint 2, 16 left", *rest]
    assert seen["sync"] == seen["async"] == {"log": log, "news": sides}
    assert seen["swapped"] == ["draft", "hint 0, 18 left", *rest]
    assert {"branch:to:Step.DRAFT", "join:left_side+further:joined", "hint", "news"} < set(seen["channels"])
    assert (seen["pause"], seen["resumed"]) == ("who?", {"log": ["asked Ada"]})


TOTALS = """
    import sys
    sys.path.insert(0, "shop")
    from shop.orders import graph

    print(*(graph.invoke({"items": items})["total"] for items in (["tea"], ["tea", "cake"])))
"""


def test_a_folder_runs_through_its_forwarders(workspace):
    assert workspace.run(TOTALS) == "3 6"


def assert_holds_only_its_manifests_files(folder):
    listed = json.loads((folder / "graphgen-manifest.json").read_bytes())["files"]
    assert sorted(contents(folder)) == sorted([*listed, "graphgen-manifest.json"])


def test_compile_replaces_its_folder(workspace):
    workspace.write({"shop/data/prices.json": '{"tea": 1, "cake": 9}'})
    workspace.compile("shop/langgraph.json", workspace.out / "shop")
    assert workspace.run(TOTALS) == "1 9"
    assert_holds_only_its_manifests_files(workspace.out / "shop")


def test_compile_replaces_its_module(workspace):
    workspace.write({"jit.py": (workspace.source / "jit.py").read_text().replace('"a", "b"', '"c", "d"')})
    workspace.compile("jit.py", workspace.out / "jit.py")
    assert workspace.log_of("jit") == "c d"


def run_bundle(bundle):
    return printed(subprocess.run([sys.executable, "-B", "-I", "-S", bundle], capture_output=True, text=True))


def test_its_archive_runs_and_bundle_replaces_it(workspace):
    archive, source = workspace.out / "shout.pyz", workspace.source / "shout.py"
    assert run_bundle(archive) == "HELLO"
    source.write_text(source.read_text().replace("upper", "title"))
    bundle_program(source, archive)
    assert run_bundle(archive) == "Hello"


@pytest.mark.parametrize("release", RELEASES[:1], ids=["v0.1.0"])  # later manifests would tell these files from theirs
def test_bundle_replaces_its_folder_and_leaves_none_of_the_old_runtime(workspace):
    folder = workspace.out / "shout"
    for name in json.loads((folder / "graphgen-manifest.json").read_bytes())["files"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("raise SystemExit('the old bundle')")
    bundle_program(workspace.source / "shout.py", folder)
    assert run_bundle(folder) == "HELLO"
    assert_holds_only_its_manifests_files(folder)


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="a cache key covers the node's bytecode")
@pytest.mark.parametrize("compiled_again", [False, True], ids=["its module", "compiled again"])
def test_its_cache_entries_are_found(workspace, compiled_again):
    if compiled_again:
        workspace.compile("cached.py", workspace.out / "cached.py")
    code = """
        import json
        from graphgen_runtime.cache.sqlite import SqliteCache
        from cached import logs, ran

        print(json.dumps([logs(SqliteCache(path="cached.db")), ran]))
    """
    (plain, nested, *on_stand_in), ran = json.loads(workspace.run(code))
    assert ran == []
    assert plain == ["fork", "left", "right", "by_dict", "by_list", "by_hint", "anywhere", 1, 2, "go", "last"]
    assert nested == ["deep", "deeper"]
    assert on_stand_in == [["by_live_map", "by_live_list", "end"]] * 3
