"""Link alone: which builders are plain as written, and what their rewritten text is."""

import ast
import io
import textwrap
import tokenize
from pathlib import Path

import libcst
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
    found = written_builders(ModuleIndex(ast.parse(IMPORT + textwrap.dedent(text))))
    return [each.obstacle or each.computed_sequence for each in found]


@pytest.mark.parametrize(
    "before, after",
    [
        ('b.add_node("a", f, defer=True)', 'b.bind("a", f, defer=True)'),
        ('b.add_sequence([("a", f), ("b", g)])', 'b.bind_sequence([("a", f), ("b", g)])'),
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


@pytest.mark.parametrize("arguments", ['"b", r, {Key.A: "a"}', "source, other"])
def test_one_computed_map_or_source_keeps_all_the_builder_s_maps(arguments):
    calls = f'b.add_conditional_edges({arguments})\nb.add_conditional_edges("a", r, ["b"])\n'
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
        ("b = StateGraph(S)\nb.add_sequence(steps)", "list of functions"),
        ("steps = [('a', f)]\nsteps.reverse()\nb = StateGraph(S)\nb.add_sequence(steps)", "list of functions"),
        ("f = g if x else h\nb = StateGraph(S)\nb.add_sequence([f])", "list of functions"),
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
        "def f(s): pass\nsteps = [f, ('b', g)]\nb = StateGraph(S)\nb.add_sequence(steps)",
        "b = StateGraph(S)\nb.add_node(f)\nb = Roads()\nfor x in y:\n    b.add_edge(x, x)",
    ],
)
def test_builders_that_are_plain(text):
    assert set(obstacles(text)) == {""}


SHOW = "def show(): print(b.edges)\n"
HALF = "b = StateGraph(S)\nb.add_node(f)\n{}\nb.add_edge('f', END)\n"


@pytest.mark.parametrize(
    "text",
    [
        SHOW + HALF.format("show()"),
        SHOW + HALF.format("b.add_node('x', show())"),
        SHOW + HALF.format("run(show)"),
        SHOW + "def report(): show()\n" + HALF.format("if debug: report()"),
        SHOW + "HOOKS.append(show)\n" + HALF.format("run_hooks()"),
        "@hook\n" + SHOW + HALF.format("import plugins"),
        "show = lambda: b.compile()\n" + HALF.format("show()"),
        "class Log:\n    def show(self): print(b.edges)\nlog = Log()\n" + HALF.format("log.show()"),
        "def reset():\n    global b\n    b = other()\n" + HALF.format("reset()"),
        "b = StateGraph(S)\nb.add_node('a', wrap(b)).add_edge('a', END)",
        HALF.format("globals()['b'].compile()"),
        HALF.format("eval(text)"),
        HALF.format("inspect_all(vars(sys.modules[__name__]))"),
        "names = globals()\n" + HALF.format("dump(names)"),
        "def dump(): print(globals())\n" + HALF.format("dump()"),
        "def make():\n" + textwrap.indent(HALF.format("dump(locals())"), " "),
        "def make():\n" + textwrap.indent(SHOW + HALF.format("if x: return show"), " "),
        "def make():\n global b\n" + textwrap.indent(HALF.format("show()"), " ") + SHOW,
        "def make():\n global b\n" + textwrap.indent(HALF.format("if x: return"), " ") + "make()\nb.compile()",
        "def make():\n global b\n"
        + textwrap.indent(HALF.format("risk()"), " ")
        + "try: make()\nexcept E: pass\nb.compile()",
        "for x in y:\n if x: b.compile()\n" + textwrap.indent(HALF.format("if x: continue"), " "),
        "with suppress(E):\n b = StateGraph(S)\n b.add_node(risk())\n b.add_edge('a', END)\nb.compile()",
    ],
)
def test_a_builder_that_can_be_seen_half_built_is_not_plain(text):
    (obstacle,) = obstacles(text)
    assert "before all its calls have run" in obstacle


@pytest.mark.parametrize(
    "text",
    [
        SHOW + HALF.format("tools = load()") + "show()",
        SHOW + HALF.format("b.add_node('show', show, error_handler=show)\nload()"),
        HALF.format("tools = load()") + "@app.get('/')\n" + SHOW,
        "@hook\n" + SHOW + HALF.format("x = 1") + "b.compile(saver())",
        "@tool\ndef calculate(text): return eval(text)\n" + HALF.format("b.add_node(ToolNode([calculate]))"),
        "def fill(): return TEXT.format(**locals())\n" + HALF.format("fill()"),
        HALF.format("b.add_node('a', globals()[name])\nglobals()['other']()"),
        "b = StateGraph(S)\nb.add_edge(START, 'a')\nb.add_node('a', lambda s: len(b.nodes))",
        "def make():\n global b\n" + textwrap.indent(HALF.format("load()"), " ") + "b = None\nmake()\nb.compile()",
        "def make():\n" + textwrap.indent(HALF.format("if x: return") + "return b", " "),
        HALF.format("load()") + "configure(b)\nprint(b.edges)",
    ],
)
def test_a_builder_that_is_seen_only_when_complete_is_plain(text):
    assert obstacles(text) == [""]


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


@pytest.mark.parametrize(
    "text",
    [
        """def route(s) -> "Literal['a', END]": pass""",
        """def route(s) -> Command["Literal['a b', END] | None"]: pass""",
        'def route(s) -> """Literal[\n"a",\nEND,\n]""": pass',
        """S = TypedDict("S", {"next": "Literal[END]"})""",
        """Next = ForwardRef(f"Literal[{names}, END]")""",
        """__all__ += ["END"]""",
        'def f():\n    """Ends.\n\n    >>> f() is END\n    """',
        "class Names:\n    END = END",
        "ends = [END for END in END]",
        "def f(name): return globals()[name]",
        "x = globals()['END']",
        "x = '{END}'.format(**locals())",
        "x = vars()",
        "def f(text): return eval(text)",
        "def f(text): exec(text, None, {})",
        "x = map(eval, texts)",
        "import builtins\nbuiltins.eval(text)",
        "def f(name): return getattr(sys.modules[__name__], name)",
        "x = importlib.import_module(__name__)",
        "import __main__\nx = vars(__main__)",
        "x = f.__globals__",
        "x = sys._getframe().f_globals",
        "import langgraph\nx = langgraph.graph.MessagesState",
    ],
)
def test_an_import_stays_if_anything_may_need_it(text):
    first_line = linked(f'{IMPORT}b = StateGraph(S)\nb.add_edge("a", END)\n{text}\n').partition("\n")[0]
    assert first_line.startswith("from graphgen_runtime.graph import END")


@pytest.mark.parametrize(
    "text",
    [
        'def f():\n    """START -> a -> END, in a StateGraph."""',
        'PROMPT = "Say END to stop the StateGraph"',
        'def route(s): return "END" if s == "START" else "a"',
        "x = eval(text, {})",
        "x = globals()['other']",
        "def f(): return locals()",
        "def f(vars): return vars(), model.eval()",
    ],
)
def test_an_import_goes_though_its_name_is_in_prose_or_data(text):
    assert linked(f"{IMPORT}b = StateGraph(S)\nb.add_edge(START, END)\n{text}\n").startswith("b = w.graph(S)")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_large_maps_and_runs_of_edges_are_rewritten_as_small_ones_are(encoding, newline):
    def text(template):
        return "".join(template.format(n) for n in range(12))

    kept = "{" + text('"é{0}": é, ') + "}"
    routes, edges = text('        "#{0}": "a",  # route é{0}\n'), text('    b.add_edge("#", "{0}")  # edge é{0}\n')
    before = (
        f'def f():\n    b = StateGraph(S)\n    b.add_node("é", f, metadata={kept})\n\n{edges}'
        f'    b.add_conditional_edges("a", r, {{\n{routes}    }})\n'
        f'    b.add_conditional_edges("é", r, [{text("{0}, ")}])\n'
        f"    b.add_node(g, metadata=[{text('f({0}), ')}]).add_edge([{text('{0}, ')}], END)\n"
    )
    comments = text("    # edge é{0}\n") + text("    # route é{0}\n")
    after = (
        f'def f():\n    b = w.graph(S)\n    b.bind("é", f, metadata={kept})\n\n{comments}'
        f'    b.bind_router("a", r)\n    b.bind_router("é", r)\n    b.bind(g, metadata=[{text("f({0}), ")}])\n'
    )
    source, want = (
        f"# coding: {encoding}\n{each}".replace("\n", newline).encode(encoding)
        for each in (f"{IMPORT}{before}", f"from graphgen_runtime.graph import START\n{after}")
    )
    assert link(source) == want


def test_libcst_is_not_given_the_routes_and_edges_that_go(monkeypatch):
    sizes, parse = [], libcst.parse_module
    monkeypatch.setattr(libcst, "parse_module", lambda source: sizes.append(len(source)) or parse(source))
    routes = {f"to {n}": f"n{n}" for n in range(1000)}
    edges = "".join(f'b.add_edge("a", "n{n}")\n' for n in range(1000))
    source = f'{IMPORT}b = StateGraph(S)\nb.add_conditional_edges("a", r, {routes})\n{edges}b.add_node(f, x={routes})\n'
    assert linked(source).endswith(f'b = w.graph(S)\nb.bind_router("a", r)\nb.bind(f, x={routes})\n')
    assert sizes[0] < 300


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
    ("b.add_edge('a', 'b')\n" * 3 + "x = 2", "x = 2"),
    (f"b.add_conditional_edges('é', r, {[*'abcdefghé']} )", "b.bind_router('é', r )"),
    tuple(f"b.{method}(f, x={[*'abcdefghé']}if x else{[*'abcdefgh']})" for method in ("add_node", "bind")),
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
