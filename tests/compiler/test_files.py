"""No file is lost: not one of the output that has changed, and not one that the program may read."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from graphgen.emit import output
from tests.support.workspace import SMALL, Workspace, contents


def write(folder, **texts):
    files = {name.replace("_", "."): text.encode() for name, text in texts.items()}
    files[output.MANIFEST] = output.manifest(files)
    return output.write(folder, files, set(), set()), files


@pytest.mark.parametrize("again", [{"notes_txt": "first"}, {"notes_txt": "second"}, {}])
def test_data_that_changed_in_the_output_is_kept_and_named(tmp_path, again):
    write(tmp_path, notes_txt="first", other_txt="1")
    (tmp_path / "notes.txt").write_text("precious")
    (warning,) = write(tmp_path, other_txt="2", **again)[0].warnings
    written, files = write(tmp_path, other_txt="2", **again)
    assert warning.site.file.endswith("notes.txt") and not written.removed and not output.differences(tmp_path, files)
    assert (tmp_path / "notes.txt").read_text() == "precious" and (tmp_path / "other.txt").read_text() == "2"


def test_edited_code_is_stale_and_is_not_replaced(tmp_path):
    space = Workspace(tmp_path, {"app.py": SMALL})
    space.compile()
    with (space.out / "app.py").open("a") as file:
        file.write("patched = True\n")
    assert "-patched = True" in space.compile(check=True).diff
    assert "app.py: error: this file has changed since graphgen wrote it" in space.refusal()
    (space.out / "app.py").unlink()
    assert not space.compile().warnings and space.log_of() == "a"


def test_a_database_whose_changes_are_still_in_its_journal_is_kept(tmp_path):
    with closing(sqlite3.connect(tmp_path / "seed.db")) as seed:
        seed.executescript("pragma journal_mode = wal; create table orders (item);")
    files = {"shop.db": (tmp_path / "seed.db").read_bytes()}
    output.write(tmp_path / "out", files | {output.MANIFEST: output.manifest(files)}, set(), set())
    with closing(sqlite3.connect(tmp_path / "out/shop.db", isolation_level=None)) as database:
        database.execute("insert into orders values ('lamp')")
        assert not write(tmp_path / "out")[0].removed and (tmp_path / "out/shop.db").exists()


def test_an_output_with_no_digests_loses_no_data(tmp_path):
    dates = {"app.py": 20, "old.py": 20, "prompt.txt": 10, "notes.txt": 30, "shop.db": 10}
    (tmp_path / output.MANIFEST).write_text(json.dumps({"files": [*dates]}))
    for name, date in dates.items():
        (tmp_path / name).write_text("before" + "\0" * name.endswith(".db"))
        os.utime(tmp_path / name, (date, date))
    assert write(tmp_path, app_py="after", prompt_txt="after", notes_txt="after", shop_db="after")[0].removed == (
        "old.py",
    )
    assert {name for name, data in contents(tmp_path).items() if data == b"after"} == {"app.py", "prompt.txt"}


def test_a_write_that_was_cut_short_can_be_repeated(tmp_path, monkeypatch):
    write(tmp_path, a_py="1", b_py="1")
    replace = os.replace

    def fail_at_b(source, target):
        if str(target).endswith("b.py"):
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", fail_at_b)
        write(tmp_path, a_py="2", b_py="2")
    write(tmp_path, a_py="3", b_py="3")
    assert (tmp_path / "a.py").read_text() == (tmp_path / "b.py").read_text() == "3"


@pytest.mark.parametrize("name", ["", "app.py"])
def test_a_checkout_with_other_line_ends_is_current_and_unchanged(tmp_path, name):
    space = Workspace(tmp_path, {"app.py": "open('words.txt')\n" + SMALL, "words.txt": "a\nb\n"})
    space.compile(output=space.out / name)
    for file, data in contents(tmp_path).items():
        (tmp_path / file).write_bytes(data.replace(b"\n", b"\r\n"))
    assert not space.compile(output=space.out / name, check=True).diff
    space.write({"app.py": SMALL.replace('"a"', '"b"')})
    assert not space.compile(output=space.out / name).warnings and space.log_of() == "b"


@pytest.mark.parametrize("text", ["same", "other"])
@pytest.mark.parametrize("old, new", [("Tools.py", "tools.py"), ("Shop/tools.py", "shop/tools.py")])
def test_a_rename_by_case_alone(tmp_path, old, new, text):
    write(tmp_path, **{old: "same"})
    top = tmp_path / new.partition("/")[0]
    if not top.exists():  # the file system minds case, so a link stands for the second spelling
        top.symlink_to(old.partition("/")[0])
    if top.is_symlink() and top.is_dir():
        earlier, renamed = output._follow_case(tmp_path, {old: "digest"}, [new])
        assert earlier == {new: "digest"}
        top.unlink()
        output._respell(tmp_path, *renamed.popitem())
        assert [*contents(tmp_path).keys() - {output.MANIFEST}] == [new]
    else:
        write(tmp_path, **{new: text})
        assert contents(tmp_path).keys() == {output.MANIFEST, new} and (tmp_path / new).read_text() == text


FINDS = {
    "HERE.glob('*.md')": "policy.md",
    "HERE.rglob('*.rst')": "deep/er/guide.rst",
    "glob.glob('kb/**/*.csv', recursive=True)": "kb/a/rows.csv",
    "open(f'{name}.json')": "tenant.json",
    "open(f'{HERE}/sql/{name}.sql')": "sql/orders.sql",
    "HERE / (name + '.yaml')": "rules.yaml",
    "open('%s.tmpl' % name)": "mail.tmpl",
    "open('{}.ini'.format(name))": "local.ini",
    "Path(__file__).with_suffix('.toml')": "app.toml",
    "Loader(docs_dir='manuals')": "manuals/one",
    "HERE / 'prompts' / name": "prompts/later.txt",
    "open('.limits')": ".limits",
    "open('..\\\\above.txt')": "../above.txt",
}


def test_each_file_that_a_node_may_find_is_named(tmp_path):
    top = "from pathlib import Path\nHERE = Path(__file__).parent\nopen('prompts/first.txt')\n"
    source = top + "def node(name):\n" + "".join(f"    {code}\n" for code in FINDS) + SMALL
    files = dict.fromkeys([*FINDS.values(), "prompts/first.txt", "unrelated.cfg", "deep/other.md"], "")
    space = Workspace(tmp_path, {"app.py": source, **files})
    warnings = space.warnings(space.compile())
    assert [name for name in FINDS.values() if name.removeprefix("..") not in warnings] == []
    assert [name for name in ("first.txt", "unrelated", "other.md") if name in warnings] == []
    assert not space.compile(include=["**/*", ".limits"]).warnings[1:]  # but for the one outside the project


@pytest.mark.parametrize("listing", ["HERE.iterdir()", "os.listdir(os.path.dirname(__file__))", "os.walk('.')"])
def test_listing_the_program_s_own_folder_names_all_but_its_secrets(tmp_path, listing):
    source = f"from pathlib import Path\nHERE = Path(__file__).parent\nnode = lambda: {listing}\n{SMALL}"
    space = Workspace(tmp_path, {"app.py": source, "LICENSE": "", ".env": ""})
    (warning,) = space.compile().warnings
    assert warning.message.startswith("LICENSE: not copied")


def test_what_a_script_would_have_read_after_the_trace_s_end_is_copied(tmp_path):
    rest = "graph.invoke({})\nprint(open('word.txt').read(), open(f'faq/{1}.md').read())\nopen('run.log', 'a')\n"
    files = {"word.txt": "a", "faq/1.md": "b", "run.log": "", "token.json": "", "keys.yaml": ""}
    space = Workspace(tmp_path, {"bin/app.py": SMALL + rest + "names = 'token.json', '*.yaml'\n", **files})
    build = space.compile("bin/app.py")
    assert files.keys() & build.files.keys() == {"word.txt", "faq/1.md"} and len(build.warnings) == 2
    assert space.run("import app") == "a b"


def test_what_was_read_and_may_be_secret_is_named_and_stays_out(tmp_path):
    names = [".agentrc", ".config/agent.toml", ".env", "../settings.ini"]
    source = "import os\nHERE = os.path.dirname(__file__)\n"
    source += "".join(f"open(HERE + os.sep + bytes({[*name.encode()]}).decode())\n" for name in names)
    space = Workspace(tmp_path, {"app.py": source + SMALL, **dict.fromkeys(names, "hunter2")})
    build = space.compile()
    assert {each.site.file for each in build.warnings} == {os.path.normpath(space.source / name) for name in names}
    assert not any(b"hunter2" in data for data in build.files.values())
    assert {*names[:2]} < space.compile(include=names[:2]).files.keys()
    assert "matches no file" in space.refusal(include=".env")


def test_many_files_of_one_folder_outside_the_project_share_a_warning(tmp_path):
    skills = [f"skills/public/{name}/SKILL.md" for name in "abc"]
    reads = "".join(f"open('../{name}').close()\n" for name in (*skills, "config.yaml"))
    space = Workspace(tmp_path, {"app.py": reads + SMALL, **{f"../{name}": "" for name in (*skills, "config.yaml")}})
    crowd, lone = map(str, space.compile().warnings)
    assert "public: warning: not copied" in crowd and "a/SKILL.md, b/SKILL.md, c/SKILL.md" in crowd
    assert "config.yaml: warning: not copied" in lone
