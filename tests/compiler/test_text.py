"""Any text as a name, and files as people really save them."""

import ast
import json

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from graphgen.diagnostics import CompileError
from graphgen_runtime.engine.api.validate import RESERVED
from tests.support.workspace import SMALL, Workspace

AWKWARD = [
    *["", " ", "a b", "class", "None", "len", "state", "graph", "task", "1st", "ﬁle", "file", "a-b", "a_b", "é", "É"],
    *[
        '"""',
        "'",
        "\\",
        "\n",
        "\r",
        "\0",
        "\x0c",
        "\u2028",
        "\u202e",
        "😀",
        "{{ x }}",
        "{0}",
        "%s",
        "# noqa",
        "x" * 300,
    ],
    *["\n\n\n@x", "graphgen_text", "graphgen_text0", "\\1", "START", "start", "apply", "\ud800"],
]
TEXT = st.sampled_from(AWKWARD) | st.text(max_size=6)
NAMES = st.lists(TEXT.filter(lambda text: not {"|", ":"} & set(text)), min_size=10, max_size=25, unique=True)


def source_with(nodes, keys):
    """Each node writes its name under every key; edges, routes and a join take turns to lead from one to the next."""
    lines = [
        "import operator, typing\nfrom langgraph.graph import END, START, StateGraph",
        f"KEYS = {keys!a}",
        "State = typing.TypedDict('State', dict.fromkeys(KEYS, typing.Annotated[list, operator.add]))",
        "builder = StateGraph(State)",
        *(f"builder.add_node({name!a}, lambda _: dict.fromkeys(KEYS, [{name!a}]))" for name in nodes),
        f"builder.add_edge(START, {nodes[0]!a})",
    ]
    links = (
        "builder.add_edge({0!a}, {1!a})",
        "builder.add_conditional_edges({0!a}, lambda _: {0!a}, {{{0!a}: {1!a}}})",
        "builder.add_edge([{0!a}], {1!a})",
    )
    lines += [links[n % 3].format(*pair) for n, pair in enumerate(zip(nodes, nodes[1:], strict=False))]
    return "\n".join([*lines, "graph = builder.compile()\n"]).encode()


@settings(derandomize=True, deadline=None, max_examples=4, suppress_health_check=list(HealthCheck))
@given(nodes=NAMES, keys=st.lists(TEXT, min_size=2, max_size=12, unique=True), is_one_file=st.booleans())
@example(nodes=AWKWARD, keys=AWKWARD, is_one_file=True)
def test_any_text_is_a_node_s_name_or_a_key(tmp_path_factory, nodes, keys, is_one_file):
    space = Workspace(tmp_path_factory.mktemp("text"), {"app.py": source_with(nodes, keys)})
    assert not space.compile(output=space.out / "app.py" if is_one_file else None).stayed
    assert ast.literal_eval(space.run("import app; print(ascii(app.graph.invoke({})))")) == dict.fromkeys(keys, nodes)


@pytest.mark.slow
@pytest.mark.parametrize(
    "nodes, keys",
    [
        (["a:b"], ["k"]),
        (["a|b"], ["k"]),
        (["__end__"], ["k"]),
        (sorted(RESERVED)[-2:-1], ["k"]),
        (["a"], ["branch:to:a"]),
    ],
)
def test_or_else_it_is_refused_at_its_line(tmp_path, nodes, keys):
    with pytest.raises(CompileError, match=r"app\.py:\d+: error: .*reserved"):
        Workspace(tmp_path, {"app.py": source_with(nodes, keys)}).compile()


ACCENTED = SMALL.replace('"a"', '"café"')
SETTINGS = json.dumps({"graphs": {"é": "./mon app/app.py:graph"}, "env": ".env"}, indent=2, ensure_ascii=False)


def saved(folder, save_python, save_other):
    files = {"mon app/app.py": "import os\nassert os.environ['MOT'] == 'été'\n" + ACCENTED}
    space = Workspace(folder, {name: save_python(text) for name, text in files.items()})
    space.write({"langgraph.json": save_other(SETTINGS), ".env": save_other("MOT=été\nAUTRE=1\n")})
    return space


def on_windows(text):
    return text.replace("./mon app/", ".\\\\mon app\\\\").replace("\n", "\r\n").encode("utf-8-sig")


@pytest.fixture(scope="module")
def clean_wiring(tmp_path_factory):
    build = saved(tmp_path_factory.mktemp("clean"), str.encode, str.encode).compile("langgraph.json")
    return build.files[build.wiring_file]


@pytest.mark.parametrize(
    "save_python, save_other",
    [
        (on_windows, on_windows),
        (lambda text: ("# -*- coding: cp1252 -*-\n" + text.replace("    ", "\t")).encode("cp1252"), str.encode),
        (lambda text: text.rstrip().replace("\n", "\r").encode(), lambda text: f"\n{text}  \n\n".encode()),
    ],
    ids=["windows", "cp1252-tabs", "cr"],
)
def test_files_as_people_save_them_compile_like_clean_ones(tmp_path, clean_wiring, save_python, save_other):
    space = saved(tmp_path / "Mes projets (été) [2]", save_python, save_other)
    build = space.compile("langgraph.json")
    assert build.files[build.wiring_file] == clean_wiring and not build.stayed
    assert space.log_of(env={"MOT": "été"}) == "café"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_source_that_python_cannot_read_is_refused_with_the_cause(tmp_path, encoding):
    assert "UTF-8" in Workspace(tmp_path, {"app.py": ACCENTED.encode(encoding)}).refusal()
