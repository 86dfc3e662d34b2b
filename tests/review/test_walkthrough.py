"""The pull request in docs/review.md, played through."""

import re
import shlex

import pytest

from tests.review.tools import commit
from tests.support.environment import ROOT
from tests.support.workspace import printed, python

STORE_THREADS = """
    from langgraph.types import Command
    from app import graph

    for order, given in ((1042, {"amount": 39}), (1042, Command(resume=True)), (1043, {"amount": 18})):
        graph.invoke(given, {"configurable": {"thread_id": f"order-{order}"}})
"""


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / "review.md").read_text("utf-8"), re.M | re.S)


@pytest.mark.slow
def test_the_commands_print_what_the_page_shows(graphgen, project):
    (app,), (patch,), (script,) = map(blocks, ("python", "diff", "py"))
    project.write({"app.py": app, "try_refunds.py": script, ".gitignore": "threads.db*"})
    project.compile("app.py", "compiled")
    commit(project.source)
    printed(python(STORE_THREADS, project.source))
    before, after = ("".join(line[1:] for line in patch.splitlines(True) if line[0] != sign) for sign in "+-")
    project.write({"app.py": app.replace(before, after)})

    statuses = []
    for command, shown in re.findall(r"^\$ graphgen (.*)\n((?:(?!\$).*\n)*)", "".join(blocks("console")), re.M):
        status, out, err = graphgen(*shlex.split(command))
        assert re.match(".*".join(map(re.escape, shown.split("...\n"))), out + err, re.S), out + err
        statuses.append(status)
    assert statuses == [0, 1, 0, 1, 0]
