import pytest

from tests.pack.site import Site
from tests.support.workspace import SMALL, Workspace, contents

ONE = {"one/__init__.py": "from one.part import Part", "one/part.py": "class Part: ..."}


def test_requirements_lists_what_the_folder_holds(shop):
    names = [line.partition("==")[0] for line in (shop.source / "held.txt").read_text().splitlines()[2:]]
    assert names == ["effects", "kept", "mall-east", "mall-west", "msgpack", "shop", "shop-fast"]
    assert "left out unless --library adds it: optional\n" in shop.report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out.pyz --pack", "--pack writes a folder, since native code cannot load from an archive"),
        ("-o . --pack", "the output is the folder of the source app.py"),
        ("-o out --eager json", "--eager is an option of --pack"),
        ("-o out --library json", "--library is an option of --pack"),
        ("-o out --pack --with all", "a packed folder holds every layer of the runtime"),
        ("-o out --pack --requirements app.py", "graphgen did not write it"),
        ("-o out --pack --eager msgpak", 'no packed library has a package "msgpak"'),
        ("-o out --pack --library no-such-thing", "no-such-thing is not installed here"),
    ],
)
def test_bad_options_are_refused(tmp_path, capsys, options, message):
    workspace = Workspace(tmp_path, {"app.py": SMALL})
    before = contents(tmp_path)
    assert workspace.command("bundle", "app.py", *options.split()) == 2
    assert message in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_packing_again_gives_the_same_bytes_and_spares_the_users_files(tmp_path):
    site = Site(tmp_path, {"one": ONE, "two": {"two.py": "NAME = 2"}}, "import one")
    first = contents(site.pack().out)
    site.write({"pyproject.toml": '[tool.graphgen.bundle]\npack = true\neager = ["one"]\nlibrary = ["two"]\n'})
    (site.out / "two.py").write_text("mine")
    refused = site.graphgen("bundle", "app.py", "-o", site.out)
    assert "two.py: error: the output would replace this, and graphgen did not write it" in refused.stderr
    assert contents(site.out) == first | {"two.py": b"mine"}

    (site.out / "two.py").rename(site.out / "notes.txt")
    assert site.graphgen("bundle", "app.py", "-o", site.out).returncode == 0
    assert site.packed("import two; print(two.NAME, 'one.part' in sys.modules)") == "2 True"
    assert contents(site.pack("--no-config").out) == first | {"notes.txt": b"mine"}


@pytest.mark.slow
def test_a_program_that_cannot_start_without_an_undeclared_library_is_refused(tmp_path):
    one = {"one.py": "def render():\n    import helper\n"}
    site = Site(tmp_path, {"one": one, "helper": {"helper.py": ""}}, "import one\none.render()")
    refused = site.graphgen("bundle", "app.py", "-o", site.out, "--pack")
    assert refused.returncode == 2 and not site.out.exists()
    assert "the program's import fails once it is packed" in refused.stderr
    assert "add it with --library NAME. The trace imported these, which nothing requires: helper." in refused.stderr


@pytest.mark.slow
def test_the_audit_of_names_takes_a_module_out_of_waiting(tmp_path):
    # The value depends on what is loaded, in a way that its source does not show.
    one = {
        "one/__init__.py": "from one import second",
        "one/second.py": "import os\nfrom one.part import Part\nSEEN = 'one.part' in getattr(os.sys, 'modules')",
        "one/part.py": "class Part: ...",
    }
    site = Site(tmp_path, {"one": one}, "import one").pack()
    assert "  one.second has the value False as SEEN when imports wait, and otherwise the value True" in site.report
    assert site.both("import one; print(one.second.SEEN)") == "True"


@pytest.mark.slow
def test_verify_runs_the_packed_libraries(shop):
    script = """
        import shop
        from app import graph
        graph.invoke({"log": [shop.Order().total()]})
        graph.invoke({"log": [type(shop.__loader__).__name__] if ASK else []})
    """
    shop.write({"same.py": script.replace("ASK", "False"), "peek.py": script.replace("ASK", "True")})
    same, peek = (
        shop.graphgen("verify", "app.py", "--script", f"{name}.py", "--compiled", shop.out) for name in ("same", "peek")
    )
    assert "No difference" in same.stdout, same.stdout + same.stderr
    assert peek.returncode == 1 and "PackedLoader" in peek.stdout
