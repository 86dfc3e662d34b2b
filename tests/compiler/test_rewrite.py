"""Link alone: which builders are plain as written, and what their rewritten text is."""

import ast
import io
import textwrap
import tokenize
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from graphgen.link.deep import with_deep_stack
from graphgen.link.edits import plan_edits
from graphgen.link.module import Module
from graphgen.link.plain import written_builders
from graphgen.link.rewrite import Insertion, rewrite
from graphgen.link.scopes import ModuleIndex

IMPORT = "from langgraph.graph import END, START, StateGraph\n"


def link(source, insertion=None, exported=()):
    index = ModuleIndex(ast.parse(source))
    plain = [(builder, "w.graph") for builder in written_builders(index) if not builder.obstacle]
    return rewrite(Module(Path("app.py"), source, index, ()), plan_edits(index, plain, exported), insertion)


def linked(text, **options):
    return link(textwrap.dedent(text).lstrip("\n").encode(), **options).decode()


def obstacles(text):
    return [each.obstacle for each in written_builders(ModuleIndex(ast.parse(IMPORT + textwrap.dedent(text))))]


@pytest.mark.parametrize(
    "before, after",
    [
        ('b.add_node("a", f, defer=True)', 'b.bind("a", f, defer=True)'),
        ("b.add_sequence(steps)", "b.bind_sequence(steps)"),
        ("b.set_node_defaults(timeout=1)", "b.bind_defaults(timeout=1)"),
        ('b.add_conditional_edges("a", r, {True: END, 2: "b"})', 'b.bind_router("a", r)'),
        ('b.add_conditional_edges("a", path_map=["b"], path=r)', 'b.bind_router("a", path=r)'),
        ('b.add_conditional_edges(\n    "a",\n    r,\n    ["b"],\n)', 'b.bind_router(\n    "a",\n    r,\n)'),
        ('b.add_conditional_edges("a", r, ROUTES)', 'b.bind_router("a", r, ROUTES)'),
        ('b.add_conditional_edges(first, r, ["b"])', 'b.bind_router(first, r, ["b"])'),
        ('b.set_conditional_entry_point(r, ["b"])', 'b.bind_router("__start__", r)'),
        ('b.add_edge(["a", "b"], END); x = 1', "x = 1"),
        ('x = 1; b.set_finish_point("a")  # why', "x = 1  # why"),
        ('# above\nb.add_edge(  # inside\n    "a", "b"\n)  # beside\nx = 1', "# above\n# inside\n# beside\nx = 1"),
        ('b.add_conditional_edges("a", r, {\n    1: "b",  # one\n})', '# one\nb.bind_router("a", r)'),
        ('g = b.add_edge(START, "a").compile()', "g = b.compile()"),
        ('b = b.add_node(f)\nb = b.add_edge("f", END).add_node(g)', "b = b.bind(f)\nb = b.bind(g)"),
        ('b.add_node(f"{g(1)}", h(2)).add_edge("a", "b")', 'b.bind(f"{g(1)}", h(2))'),
        (
            'g = (\n    b.add_node(f)  # 1\n    .add_edge("a", "b")  # 2\n    .compile()\n)',
            "g = (\n    b.bind(f)  # 1\n    # 2\n    .compile()\n)",
        ),
    ],
)
def test_calls_of_a_plain_builder(before, after):
    assert linked(f"{IMPORT}b = StateGraph(S)\n{before}\n").partition("b = w.graph(S)\n")[2] == f"{after}\n"


def test_one_computed_map_keeps_all_the_builder_s_maps():
    calls = 'b.add_conditional_edges("a", r, ["b"])\nb.add_conditional_edges("b", r, {Key.A: "a"})\n'
    assert linked(f"{IMPORT}b = StateGraph(S)\n{calls}").endswith(calls.replace("add_conditional_edges", "bind_router"))


@pytest.mark.parametrize(
    "text, word",
    [
        ("b = StateGraph(S)\nif x:\n    b.add_node(f)", "under a condition"),
        ("b = StateGraph(S)\nx and b.add_node(f)", "under a condition"),
        ("b = StateGraph(S)\ndef later():\n    b.add_node(f)", "another function"),
        ("b = StateGraph(S)\nprint(b.nodes)\nb.add_node(f)", "after another use"),
        ("b = StateGraph(S)\nlink = b.add_edge", "passed on"),
        ("b = StateGraph(S)\nb.add_edge(first, END)", "literal"),
        ("b = StateGraph(S)\nb.add_edge(*pair)", "unpacks"),
        ("b = StateGraph(S)\nb.edges.discard(pair)", "directly"),
        ("def f(END):\n    b = StateGraph(S)\n    b.add_edge('a', END)", "literal"),
        ("def f():\n    global END\n    END = 'x'\nb = StateGraph(S)\nb.add_edge('a', END)", "literal"),
        ("if x:\n    StateGraph = Other\nb = StateGraph(S)", "not imported straight"),
        ("self.b = StateGraph(S)", "simple name"),
        ("try:\n    b = StateGraph(S)\n    risk()\n    b.add_edge('a', END)\nexcept E:\n    pass\nb.compile()", "left"),
    ],
)
def test_builders_that_are_not_plain(text, word):
    (obstacle,) = obstacles(text)
    assert word in obstacle


@pytest.mark.parametrize(
    "text",
    [
        "b = StateGraph(S)\ndef other():\n    b = Roads()\n    b.add_edge(x, y)\nb.add_edge('a', END)",
        "class Step:\n    END = 1\n    def f(self):\n        return StateGraph(S).add_edge('a', END)",
        "b: StateGraph = StateGraph[S](S)\nb.add_edge('a', END)",
        "with saver() as s:\n    b = StateGraph(S)\n    x = 1\n    b.add_edge('a', END)\n    b.compile(s)",
        "b = StateGraph(S)\nb.add_node('sub', StateGraph(T).add_edge(START, 'x').compile())",
        "b = StateGraph(S)\nb.add_node(f)\nb = Roads()\nfor x in y:\n    b.add_edge(x, x)",
    ],
)
def test_builders_that_are_plain(text):
    assert set(obstacles(text)) == {""}


@pytest.mark.parametrize(
    "before, after",
    [
        ("from langgraph.types import Send as S", "from graphgen_runtime.types import Send as S"),
        ("from graphgen import Command", "from graphgen_runtime import Command"),
        ("import langgraph.errors as e, os", "import graphgen_runtime.errors as e, os"),
        ("import langgraph.errors", "import graphgen_runtime.errors, graphgen_runtime as langgraph"),
        ("import graphgen", "import graphgen_runtime as graphgen"),
        ("def f(): from langgraph.graph import *", "def f(): from graphgen_runtime.graph import *"),
        ("from langgraph.prebuilt import ToolNode", None),
        ("from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver", None),
        ("from .langgraph import x; import langgraph_sdk; y = 'import langgraph'", None),
    ],
)
def test_imports(before, after):
    assert linked(before) == (after or before)


def test_only_names_that_the_rewrite_left_unused_are_dropped():
    body = 'b = StateGraph(S)\nb.add_edge(START, "a").add_edge("a", END)\n'
    assert linked(IMPORT + body) == "b = w.graph(S)\n"
    assert linked(IMPORT + body + "x = END\n").startswith("from graphgen_runtime.graph import END\n")
    assert linked(IMPORT + body + '__all__ = ["START"]\n').startswith("from graphgen_runtime.graph import START\n")
    assert linked(IMPORT + body, exported={"END"}).startswith("from graphgen_runtime.graph import END\n")
    assert linked(f"try:\n    {IMPORT}finally:\n    pass\n{body}").startswith("try:\n    pass\n")


def test_the_wiring_comes_after_shebang_coding_docstring_and_future():
    top = '#!/usr/bin/env python\n# coding: utf-8\n{}"""Doc."""\nfrom __future__ import annotations\n\n'
    insertion = Insertion("import w", header=["# Generated"])
    assert linked(top.format("") + "import os\n", insertion=insertion) == (
        top.format("# Generated\n") + "import w\nimport os\n"
    )


def test_long_chains_and_long_elifs_do_not_overflow():
    chain = "g = (StateGraph(S)" + "".join(f'\n.add_node("n{n}", f).add_edge("n{n}", END)' for n in range(200)) + ")\n"
    branches = "if x:\n    pass\n" + "elif x:\n    pass\n" * 600
    result = with_deep_stack(lambda: linked(IMPORT + chain + branches))
    assert result.count(".bind(") == 200 and "add_edge" not in result and result.endswith(branches)


LETTERS = st.text("abc é\t'{}#;", max_size=8)
OWN_LINES = st.one_of(
    st.sampled_from(["", "   ", "\f", "x  =  ( 1,\n\t2 )  ", "y = 1 + \\\n  2", "if x : z = 1 ; z = 2", "x = 0 ;"]),
    st.sampled_from(["class  K( object ) :\n\tdef f( self ) : return 0XFF", "roads.add_edge( START , 'a' )"]),
    st.sampled_from(["try :\n  pass\n  # kept\nexcept ( A , B ) as e :\n  pass", "m = f'{x!r:>{y}}' 'é'"]),
    st.sampled_from(
        ["@d\ndef g( ) :\n  pass  # c", "@(\n  d)\nclass C : pass", "graphgen_text0 = r'\\1'", "x = (\n1) ; y = 2"]
    ),
    LETTERS.map(lambda text: f"#{text}"),
    LETTERS.map(lambda text: f'def f():\n    """  {text}  \n\n  from langgraph import x """'),
)
CALLS = [
    ('b.add_node( "a" , f )', 'b.bind( "a" , f )'),
    ("b . add_conditional_edges('a',r,{1:'a'})", "b . bind_router('a',r)"),
    ("from  langgraph . types  import ( Send , )", "from  graphgen_runtime.types  import ( Send , )"),
    ("x = 1 ; b.add_edge('a' , 'b')", "x = 1"),
]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    lines=st.lists(OWN_LINES.map(lambda line: (line, line)) | st.sampled_from(CALLS), max_size=10),
    newline=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
    ending=st.sampled_from(["", "\n", "\n\n", "\n# end", "\n  "]),
)
def test_link_leaves_the_other_bytes_alone(lines, newline, encoding, ending):
    top = "# coding: latin-1\n" if encoding == "latin-1" else ""
    start = ("import langgraph.graph as lg\nb = lg.StateGraph(S)", "b = w.graph(S)")
    before, after = (
        (top + "\n".join(side) + ending).replace("\n", newline).encode(encoding)
        for side in zip(start, *lines, ("x = 1", "x = 1"), strict=True)
    )
    assert link(before) == after


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sets(st.integers(0, 70)))
@example(set(range(71)))
def test_no_comment_is_lost_wherever_it_is(commented):
    tokens = """g = ( StateGraph ( S ) . add_edge ( START , "a" ) . add_node ( "a" , f ) . add_edge ( [ "a" ] , END , )
        . add_conditional_edges ( "a" , r , { 1 : END } , ) . set_finish_point ( "a" ) )""".split()
    tokens = "from langgraph.graph import ( END , Send , START , StateGraph , ) ;".split() + tokens
    depth, pieces = 0, []
    for number, token in enumerate(tokens):
        depth += (token == "(") - (token == ")")
        pieces.append(f"{token}  # {number}\n" if depth and number in commented else f"{token} ")
    source = "".join(pieces) + "\n"

    def comments(text):
        found = tokenize.generate_tokens(io.StringIO(text).readline)
        return sorted(token.string for token in found if token.type == tokenize.COMMENT)

    result = link(source.encode()).decode()
    assert comments(result) == comments(source)
    assert ast.unparse(ast.parse(result).body[1]) == "g = w.graph(S).bind('a', f).bind_router('a', r)"
