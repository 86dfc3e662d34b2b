"""The commands that `compile` prints can be resolved, and install all that the program was seen to need."""

import pytest

from graphgen.cli import main
from tests.support.workspace import SMALL, Workspace

PROJECT = '[project]\nname = "bot"\ndependencies = ["langgraph", "orm", "driver", "unused", "absent"]'


def space_with(tmp_path, monkeypatch, source, libraries, **files):
    """Each library is installed as 2.0, with these requirements."""
    site = tmp_path / "site"
    for name, requires in libraries.items():
        (site / f"{name}-2.0.dist-info").mkdir(parents=True)
        lines = [f"Name: {name}", "Version: 2.0", *(f"Requires-Dist: {each}" for each in requires)]
        (site / f"{name}-2.0.dist-info/METADATA").write_text("\n".join(lines))
        (site / f"{name}-2.0.dist-info/top_level.txt").write_text(name)
        (site / f"{name}.py").write_text("connect = __import__")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    return Workspace(tmp_path, {"app.py": SMALL + source, **files})


@pytest.mark.parametrize(
    "libraries, whole, bare",
    [
        ({"sdk": ["wire<3"]}, "sdk wire", ""),
        ({"sdk": ["wire<2", "helper"], "helper": []}, "helper wire", "sdk"),
        ({"sdk": ["helper"], "helper": ["sdk", "wire<2"]}, "wire", "helper sdk"),
        ({"sdk": ["helper[live]"], "helper": ["wire<2; extra == 'live'"]}, "wire", "helper sdk"),
        ({"sdk": ["helper"], "helper": ["wire<2; extra == 'live'"]}, "sdk wire", ""),
    ],
)
def test_a_library_whose_requirement_is_overridden_is_installed_bare(tmp_path, monkeypatch, libraries, whole, bare):
    needs = space_with(tmp_path, monkeypatch, "import sdk, wire", {"wire": [], **libraries}).compile().requirements
    expected = [tuple(f"{name}==2.0" for name in names.split()) for names in (whole, bare) if names]
    assert [command[1:] for command in needs.commands] == expected
    assert not needs.uses_langgraph


@pytest.mark.parametrize(
    "before, installed, apart",
    [("", "driver orm", ("absent", "unused==2.0")), ("input()", "driver orm unused", ("absent",))],
    ids=["seen", "after the trace's end"],
)
def test_a_dependency_that_a_library_loads_is_installed(tmp_path, monkeypatch, before, installed, apart):
    source, libraries = f"import orm\n{before}\norm.connect('driver')", {"orm": [], "driver": [], "unused": []}
    needs = space_with(tmp_path, monkeypatch, source, libraries, **{"pyproject.toml": PROJECT}).compile().requirements
    assert needs.libraries == [f"{name}==2.0" for name in installed.split()]
    assert needs.only_declared == apart


def test_every_other_dependency_is_named_with_the_way_to_pin_them(tmp_path, monkeypatch, capsys):
    others = [f"other{number:02}" for number in range(20)]
    project = f"[project]\nname = 'bot'\ndependencies = {['langgraph', *others]}"
    space = space_with(tmp_path, monkeypatch, "import orm", {"orm": []}, **{"pyproject.toml": project})
    assert main(["compile", str(space.source / "app.py"), "-o", str(space.out)]) == 0
    printed = capsys.readouterr().out
    assert ", ".join(others) in printed and "--requirements FILE" in printed
