"""Where the wiring goes, and which modules import it."""

import shutil

import pytest

from tests.support.workspace import SMALL, Workspace

pytestmark = pytest.mark.slow

ON_THE_STAND_IN = SMALL.replace('builder.add_edge("a", END)', 'for end in [END]:\n    builder.add_edge("a", end)')


def wirings(build):
    return [name for name in build.files if name.endswith("_wiring.py")]


@pytest.mark.parametrize("init", ["", "from shop.flow import graph", "def __getattr__(name): return {}[name]"])
@pytest.mark.parametrize("source", [SMALL, ON_THE_STAND_IN], ids=["plain", "stand-in"])
def test_a_package_runs_with_nothing_else_of_the_output(tmp_path, source, init):
    space = Workspace(tmp_path, {"src/shop/__init__.py": init, "src/shop/flow.py": source})
    assert wirings(space.compile("src/shop/flow.py")) == ["shop/shop_wiring.py"]
    space.out = shutil.copytree(space.out / "shop", tmp_path / "site" / "shop").parent
    assert space.run("from importlib import import_module as m; print(m('shop.flow').graph.invoke({}))") == (
        "{'log': ['a']}"
    )


def test_two_distributions_of_one_namespace_each_keep_their_own(tmp_path):
    files = {f"{name}/src/acme/{name}/__init__.py": SMALL.replace('"a"', repr(name)) for name in ("one", "two")}
    space = Workspace(tmp_path, files | {"one/pyproject.toml": "", "two/pyproject.toml": ""})
    for name in ("one", "two"):
        build = space.compile(f"{name}/src/acme/{name}/__init__.py", space.out / name)
        assert wirings(build) == [f"acme/{name}/{name}_wiring.py"]
    code = "sys.path += ['one', 'two']; from acme import one, two; print(one.graph.invoke({}), two.graph.invoke({}))"
    assert space.run(code) == "{'log': ['one']} {'log': ['two']}"


def test_a_package_with_no_init_has_one_wiring_for_all_that_it_holds(tmp_path):
    space = Workspace(tmp_path, {"shop/main.py": "import shop.tools\n" + SMALL, "shop/tools/__init__.py": SMALL})
    assert wirings(space.compile("shop/main.py")) == ["shop/main_wiring.py"]
    assert space.log_of("shop.tools") == "a"


def test_a_script_s_wiring_does_not_import_a_package_early(tmp_path):
    main = "import os\nos.environ['SHOP_MODE'] = 'set'\nimport shop\n" + SMALL
    space = Workspace(tmp_path, {"main.py": main, "shop/__init__.py": "import os\nos.environ['SHOP_MODE']\n" + SMALL})
    assert wirings(space.compile(["main.py", "shop:graph"])) == ["main_wiring.py", "shop/shop_wiring.py"]
    assert space.log_of("main") == "a"


def test_only_modules_that_need_the_wiring_import_it(tmp_path, monkeypatch):
    files = {
        "shop/__init__.py": "",
        "shop/flow.py": "from shop import agents, prices, routes\n" + SMALL,
        "shop/agents.py": "import facade\n",
        "shop/prices.py": "import msgpack\n",
        "shop/routes.py": "from langgraph.types import Send\n",
        ".venv/facade.py": "import kit\n",
        ".venv/kit.py": "from langgraph.types import Send\n",
    }
    space = Workspace(tmp_path, files)
    monkeypatch.setenv("PYTHONPATH", str(space.source / ".venv"))
    build = space.compile("shop/flow.py")
    assert [name for name, data in build.files.items() if b"import shop_wiring" in data] == [
        "shop/agents.py",
        "shop/flow.py",
    ]
    assert space.run("from shop import agents, routes; print(agents.facade.kit.Send is routes.Send)") == "True"
