"""`compile --check`, and output that changes only when the graph does."""

import difflib

import black
import pytest

from tests.support.workspace import PRELUDE, SMALL, Workspace, contents


def test_check_writes_nothing_and_shows_what_is_stale(tmp_path, capsys):
    space = Workspace(tmp_path, {"app.py": SMALL})
    check = ("compile", "app.py", "-o", space.out, "--check")
    assert space.command(*check) == 1 and not space.out.exists()
    space.compile()
    assert space.command(*check) == 0
    space.write({"app.py": SMALL.replace('"a"', '"b"')})
    before = contents(tmp_path)
    capsys.readouterr()
    assert space.command(*check) == 1 and contents(tmp_path) == before
    lines = capsys.readouterr().out.splitlines()
    assert '-    task.trigger("a")' in lines and '+    task.trigger("b")' in lines


def written_out(names):
    lines = ["builder = StateGraph(State)", *(f'builder.add_node("{name}", say("{name}"))' for name in names)]
    for start, end in zip(["__start__", *names], names, strict=False):
        route = f'builder.add_conditional_edges("{start}", say(1), {{True: "{end}", False: END}})'
        lines.append(route if start.endswith("5") or start == "new" else f'builder.add_edge("{start}", "{end}")')
    return PRELUDE + "\n".join([*lines, "graph = builder.compile()\n"])


def in_a_loop(names):
    return PRELUDE + (
        f"builder, last = StateGraph(State), START\nfor name in {names}:\n"
        "    builder.add_node(name, say(name)).add_edge(last, last := name)\ngraph = builder.compile()\n"
    )


@pytest.mark.parametrize("source", [written_out, in_a_loop])
def test_a_new_node_is_a_small_diff_and_a_new_body_is_none(tmp_path, source):
    space = Workspace(tmp_path)

    def wiring(text):
        space.write({"app.py": text})
        return space.compile().files["app_wiring.py"].decode().splitlines()

    names = [f"step{number}" for number in range(50)]
    before = wiring(source(names))
    assert wiring("import os\n\n" + source(names).replace("[word]", "[\n        word * 2\n    ]")) == before
    after = wiring(source([*names[:20], "new", *names[20:]]))
    assert 0 < sum(line[0] in "+-" for line in difflib.ndiff(before, after)) <= 25


@pytest.mark.slow
def test_output_grows_with_the_graph_and_is_formatted_as_a_whole(tmp_path):
    space = Workspace(tmp_path)
    wirings = []
    for count in (100, 1000):
        space.write({"app.py": written_out([f"step{number:04}" for number in range(count)])})
        wirings.append(space.compile().files["app_wiring.py"].decode())
    assert len(wirings[1]) <= 10 * len(wirings[0])
    assert black.format_str(wirings[1], mode=black.Mode()) == wirings[1]
