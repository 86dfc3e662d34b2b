"""What a diff says, and how it is printed."""

import html
import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from graphgen.review.changes import Section, compare
from graphgen.review.outline import printable
from graphgen.review.report import as_markdown, as_text
from graphgen.review.stranded import Census
from graphgen_runtime.engine.core.specs import NodeSpec
from tests.review import hostile, tools
from tests.review.versions import changes_of, paired

FUNCTIONS = """
def pick(state): return "x"
def pick_again(state): return "x"
def other(state): return state["log"][0]
def recover(state): return Command(goto="b")
def give_up(state): return None
def confirm(what): return interrupt({'confirm': what})
def merge(a, b): return [*a, *b]
"""


def built(paths, more="", fields=None, **options):
    state = "".join(f"\n    {field}" for field in fields or ["log: Log"])
    keywords = "".join(f", {name}={value}" for name, value in options.items())
    return f"{FUNCTIONS}\nclass S(TypedDict):{state}\ngraph = build({paths!r}, S{keywords}){more}"


def routed(router, path_map=None):
    return built("START a, b, c", f".add_conditional_edges('a', {router}, {path_map})")


def handled(handler, name="a"):
    return built("b", f".add_node({name!r}, pick, error_handler={handler}).add_edge(START, {name!r})")


def given(options):
    imports = "from langgraph.types import CachePolicy, RetryPolicy\nasync def slow(state): pass\n"
    return imports + built("b", f".add_node('a', slow, {options}).add_edge(START, 'a')")


def keyed(*fields):
    return built("START a", fields=fields)


CASES = {
    "a node's body": (built("START a", a="lambda s: 1"), built("START a", a="lambda s: 2"), []),
    "the order of the calls": (built("START a b, a c"), built("a c, a b, START a"), []),
    "a router's name alone": (routed("pick", {"x": "b"}), routed("pick_again", {"x": "b"}), []),
    "a type's spelling": (keyed("n: list[int | None]"), "from typing import *" + keyed("n: List[Optional[int]]"), []),
    "a node and its edges": (
        built("START a END"),
        built("START a b END"),
        ['+ node "b"', '- edge "a" -> END', '+ edge "a" -> "b"', '+ edge "b" -> END'],
    ),
    "neighbours that are both renamed": (
        built("START a b END", a="pick", b="other"),
        built("START x y END", x="pick", y="other"),
        ['~ node "a" is renamed to "x"', '~ node "b" is renamed to "y"'],
    ),
    "a removal and an addition elsewhere": (
        built("START a b, START c", b="pick"),
        built("START a, START c d", d="other"),
        ['- node "b"', '+ node "d"', '- edge "a" -> "b"', '+ edge "c" -> "d"'],
    ),
    "a node's function": (built("START a", a="pick"), built("START a", a="other"), ['~ node "a" runs other, not pick']),
    "a route": (
        routed("pick", {"x": "b", True: "c"}),
        routed("pick", {"x": "c", True: "c"}),
        ['- route "a" -> "b" on x', '+ route "a" -> "c" on x'],
    ),
    "a router that opens": (
        routed("pick", ["b"]),
        routed("other"),
        ['~ router after "a" is other, not pick', '~ router after "a" may now choose any node'],
    ),
    "an edge that becomes a route": (
        built("START a b, c"),
        routed("pick", ["b", "c"]),
        ['+ router after "a" (pick)', '- edge "a" -> "b"', '+ route "a" -> "b"', '+ route "a" -> "c"'],
    ),
    "a join": (
        built("START a, START b, z"),
        built("START a, START b", joins=[(["a", "b"], "z")]),
        ['+ join ["a", "b"] -> "z"'],
    ),
    "a new handler": (
        handled(None),
        handled("recover"),
        ['+ error handler of "a" (recover)', '+ goto the error handler of "a" -> "b"'],
    ),
    "another handler": (handled("give_up"), handled("other"), ['~ error handler of "a" runs other, not give_up']),
    "a renamed node with a handler": (handled("recover"), handled("recover", "x"), ['~ node "a" is renamed to "x"']),
    "the default handler": (
        built("START a", ".set_node_defaults(error_handler=give_up)"),
        built("START a"),
        ["- default error handler (give_up)"],
    ),
    "a breakpoint": (
        built("START a", ".compile(interrupt_after=['a'])"),
        built("START a", ".compile(interrupt_before='*')"),
        ['+ interrupt_before on node "a"', '- interrupt_after on node "a"'],
    ),
    "equal options": (given("metadata={'a': 1, 'b': {object()}}"), given("metadata={'b': {object()}, 'a': 1}"), []),
    "an option's value": (
        given("retry_policy=RetryPolicy()"),
        given("retry_policy=RetryPolicy(max_attempts=5, retry_on=(KeyError,))"),
        ['~ node "a" has retry_policy=RetryPolicy(max_attempts=5, retry_on=[KeyError]), not RetryPolicy()'],
    ),
    "options that come and go": (
        given("timeout=3"),
        given("") + ".set_node_defaults(cache_policy=CachePolicy(ttl=9))",
        [
            '- timeout=TimeoutPolicy(run_timeout=3.0) on node "a"',
            *(f'+ cache_policy=CachePolicy(ttl=9) on node "{name}"' for name in "ab"),
        ],
    ),
    "an option's text, which may be a secret": (
        given("metadata={'key': 'old'}"),
        given("metadata={'key': 'new'}"),
        ['~ node "a" has another value for metadata'],
    ),
    "a goto that is now computed": (
        built("START a, b", a="lambda s: Command(goto='b')"),
        built("START a, b", a="lambda s: Command(goto=s['to'])"),
        ['+ computed goto in node "a"', '- goto "a" -> "b"'],
    ),
    "code that is now beyond the reader": (
        "def act(state): pass" + built("START a", a="act"),
        "def act(state):\n    try: pass\n    finally: return" + built("START a", a="act"),
        ['~ node "a" can no longer be read in full, and may have other gotos and pauses'],
    ),
    "an interrupt() that moves into a helper": (
        built("START a", a="lambda s: interrupt('ok?')"),
        built("START a", a="lambda s: ask(s)"),
        [],
    ),
    "calls of a helper in another order": (
        built("START a", a="lambda s: (confirm(s), confirm(2))"),
        built("START a", a="lambda s: (confirm(2), confirm(s))"),
        ['~ node "a" makes its interrupt() calls in another order'],
    ),
    "keys": (
        keyed("n: int", "same: str"),
        keyed("same: str", "items: Annotated[list[str], merge]"),
        ['- key "n" (int)', '+ key "items" (list[str], reducer merge)'],
    ),
    "a reducer": (keyed("n: Log"), keyed("n: Annotated[list, merge]"), ['~ key "n" has the reducer merge, not add']),
    "a dropped reducer": (keyed("n: Log"), keyed("n: list"), ['~ key "n" has no reducer; it had reducer add']),
    "a lambda as reducer": (
        keyed("n: Annotated[list, lambda a, b: a + b]"),
        keyed("n: Annotated[list, lambda a, b: b + a]"),
        ['~ key "n" has another lambda as its reducer'],
    ),
}


@pytest.mark.parametrize(("old", "new", "said"), CASES.values(), ids=CASES)
def test_a_change_is_told_in_the_users_names(tmp_path, old, new, said):
    assert [f"{change.sign} {change.text}" for change in changes_of(paired(tmp_path, old, new))] == said


def test_a_new_node_option_needs_no_code_here(tmp_path, monkeypatch):
    monkeypatch.setattr(NodeSpec, "OPTIONS", (*NodeSpec.OPTIONS, "priority"))
    monkeypatch.setattr(NodeSpec, "priority", None, raising=False)
    old, new = (f"graph = build('START a')\ngraph.nodes['a'].priority = {number}" for number in (1, 2))
    assert [change.text for change in changes_of(paired(tmp_path, old, new))] == ['node "a" has priority=2, not 1']


def test_a_subgraph_that_two_nodes_use_is_reported_once(tmp_path):
    body = "child = build({!r}).compile()\ngraph = build('START a b', a=child, b=child)"
    sections = compare(paired(tmp_path, body.format("START x"), body.format("START x END")))
    assert as_text(sections, None) == 'graph > a\n  + edge "x" -> END\n\n1 change.\n'


def diagrams(markdown):
    return [token.content for token in MarkdownIt().parse(markdown) if token.info == "mermaid"]


def test_markdown_has_a_picture_of_what_was_added_and_removed(tmp_path):
    old = built("START keep was END, START gone", was="pick")
    text = as_markdown(compare(paired(tmp_path, old, built("START keep now new END", now="pick"))), None)
    assert "| removed | node `gone` | ⚠️ **can break:** a thread that waits" in text
    assert "| added | edge `now` → `new` |  |" in text
    assert {
        'n_now("now<br>was was")',
        "class n_new is_added",
        "class n_gone is_removed",
        "class n_now is_changed",
    } <= {line.strip() for line in diagrams(text)[0].splitlines()}


def test_hostile_names_stay_text_in_a_comment(tmp_path):
    sections = compare(paired(tmp_path, hostile.program(hostile.NAMES[:1]), hostile.program(hostile.NAMES)))
    sections = [Section(sections[0].changes[: len(hostile.NAMES) - 1], replace(sections[0].pair, title="<b>|"))]
    text = as_markdown(sections, Census(1, {"<img src=x>|`": ['it waits at "@octocat"']}))
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert set(re.findall(r"<(\w+)", page)) <= set("h2 h3 p table thead tbody tr th td code pre strong".split())
    cells = html.unescape(page)
    assert [name for name in hostile.NAMES[1:] if printable(name).strip() not in cells] == []
    assert "@" not in re.sub(r"<code.*?</code>", "", page, flags=re.S)
    assert len(tools.parse_mermaid(*diagrams(text))[0]["boxes"]) >= len(hostile.NAMES)


def test_a_large_graph_is_drawn_around_its_change(tmp_path):
    names = [f"n{number}" for number in range(200)]
    old, new = (built(" ".join(["START", *each])) for each in (names, [*names[:100], "extra", *names[100:]]))
    (diagram,) = diagrams(as_markdown(compare(paired(tmp_path, old, new)), None))
    assert re.findall(r'\("(.*)"\)', diagram) == ["#43; extra", "n100", "n99"]


def test_a_large_change_fits_a_comment(tmp_path):
    paths = " ".join(["START", *(f"node_{number}" for number in range(400))])
    sections = compare(paired(tmp_path, built("START a"), built(paths))) * 30
    text = as_markdown(sections, Census(9_000, {f"thread {number}": ["why"] for number in range(9_000)}))
    assert len(text) < 65_536
    assert all(words in text for words in ("too large to draw", "no room for", "And 8,900 more"))
