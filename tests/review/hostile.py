"""Names that are syntax in Mermaid, DOT, Markdown or HTML. LangGraph refuses only `|` and `:` in a node's name."""

NAMES = [
    *"end graph subgraph class classDef click style default o x v node edge digraph strict".split(),
    *("direction TB", "set direction  LR now", "a --> b", "a -.-> b; c", "%% comment", "%%{init}%%", "---"),
    *(
        'say "hi"',
        "it's",
        "back\\slash\\",
        "\\N \\G \\l",
        "`code`",
        "``",
        "[box](http//x)",
        "{{hex}}",
        "((o))",
        "@{ a }",
    ),
    *(
        "<script>alert(1)</script>",
        "<br>",
        "&amp;",
        "#35;",
        "#",
        "**bold**",
        "_em_",
        "__x__",
        "$$x^2$$",
        "1. one",
        "- a",
    ),
    *("@octocat", "www.example.invalid", "two\nlines", "tab\there", "\x1b[31m", " padded ", " ", "日本語", "🙂", "é"),
    *("a b", "a-b", "a_b", "a.b", "n_a_b", "ﬂ°°35¶ß", "\u202eright"),
]
ANSWERS = ["a|b", "fa:fa-car", "style x fill:#f00;", 'q"', "end"]


def program(names):
    return f"""
        names = {names!r}
        graph = StateGraph(State)
        for name, following in zip([START, *names], names):
            graph.add_node(following, say(following)).add_edge(name, following)
        graph.add_conditional_edges(START, say(""), dict(zip({ANSWERS!r}, names)))
        graph.add_node('in "a" <frame>', build("START inner").compile()).add_edge(START, 'in "a" <frame>')
    """
