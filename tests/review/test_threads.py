"""`--threads`, as a reader of the file. test_hazards.py has the verdicts."""

import sqlite3
from contextlib import closing

import msgpack
import pytest

from graphgen.review.database import open_threads
from graphgen.review.stranded import take_census
from tests.review.versions import paired, serving, source, thread
from tests.support.workspace import contents

OLD, NEW = 'graph = build("START a ask z")', 'graph = build("START a ask2 z")'


@pytest.fixture
def database(project):
    """Two paused threads, a finished one, and one of another graph."""
    file = project.source / "odd #name?.db"
    with serving(project.top, OLD, "langgraph", file) as (graph, command):
        for name in ("paused", "'; DROP TABLE writes; --", "finished"):
            graph.invoke({"log": []}, thread(name))
        graph.invoke(command(resume="yes"), thread("finished"))
    with serving(project.top, 'graph = build("START p q r ask")', "langgraph", file) as (graph, _):
        graph.invoke({"log": []}, thread("foreign"))
    return file


def census_of(folder, database, old=OLD, new=NEW):
    with open_threads(database) as threads:
        return take_census(paired(folder, old, new), threads)


def alter(database, *statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(*statement)


def test_the_stranded_threads_are_listed_and_no_file_changes(graphgen, project, database):
    project.write({"old.py": source(OLD), "new.py": source(NEW)})
    before = contents(project.source)
    status, out, _ = graphgen("diff", "old.py", "new.py", "--threads", database, "--fail-on", "stranded")
    assert status == 1
    assert out.endswith(
        "2 of 4 stored threads would be stranded:\n"
        '  \'; DROP TABLE writes; --: it waits at "ask", which is renamed to "ask2"\n'
        '  paused: it waits at "ask", which is renamed to "ask2"\n'
        "Not checked: 1 thread that no graph of the old program wrote.\n"
    )
    assert contents(project.source) == before


def test_threads_that_are_only_in_the_log_of_an_open_file_are_seen(project, database):
    with serving(project.top, OLD, "graphgen", database) as (graph, _):
        graph.invoke({"log": []}, thread("live"))
        assert "live" in census_of(project.top, database).stranded


def test_a_thread_that_cannot_be_read_is_never_passed_as_safe(graphgen, project, database):
    alter(database, "UPDATE checkpoints SET type = 'msgpack+aes' WHERE thread_id = 'paused'")
    alter(database, "UPDATE checkpoints SET checkpoint = substr(checkpoint, 1, 40) WHERE thread_id = 'finished'")
    project.write({"old.py": source(OLD)})
    status, out, err = graphgen("diff", "old.py", "old.py", "--threads", database)
    assert status == 2 and "2 threads that could not be read" in out
    assert "'paused': it is encrypted" in err and "'finished': its checkpoint is damaged" in err


def test_stored_bytes_choose_nothing_to_call(project, database):
    marker = project.top / "made"
    call = msgpack.ExtType(0, msgpack.packb(["os", "mkdir", str(marker)]))
    alter(database, "UPDATE writes SET value = ? WHERE thread_id = 'paused'", [msgpack.packb(call)])
    assert "paused" in census_of(project.top, database).stranded
    assert not marker.exists()


def test_a_finished_thread_that_would_stick_at_a_breakpoint_is_counted(project):
    old, new = (f'graph = build("START {name} z").compile(interrupt_before=["{name}"])' for name in "ab")
    database = project.top / "threads.db"
    with serving(project.top, old, "langgraph", database) as (graph, _):
        for given in ({"log": []}, None):
            graph.invoke(given, thread())
    census = census_of(project.top, database, old, new)
    assert (census.stranded, census.stuck_next_turn) == ({}, 1)
    with serving(project.top, new, "langgraph", database) as (graph, _):
        for given in ({"log": []}, None, None):
            graph.invoke(given, thread())
        assert graph.get_state(thread()).next == ("b",)


def test_a_subgraphs_memory_is_followed_into_a_finished_thread(project):
    body = 'inner = build("START x").compile(checkpointer=True)\ngraph = build("START {0}", {0}=inner)'
    database = project.top / "threads.db"
    with serving(project.top, body.format("sub"), "langgraph", database) as (graph, _):
        graph.invoke({"log": []}, thread())
    assert census_of(project.top, database, body.format("sub"), body.format("part")).stranded == {
        "t": ['the memory of the subgraph "sub" is lost, since that node is renamed']
    }


def test_a_pause_is_found_under_sends_and_several_subgraphs(project):
    body = """
        first, second = build("START x").compile(), build("START {}").compile()
        middle = build("START both", both=lambda state: second.invoke(first.invoke(state))).compile()
        graph = build("sub", sub=middle).add_conditional_edges(START, lambda state: [Send("sub", state)] * 2)
    """
    database = project.top / "threads.db"
    with serving(project.top, body.format("ask"), "langgraph", database) as (graph, _):
        graph.invoke({"log": []}, thread())
    assert census_of(project.top, database, body.format("ask"), body.format("ask2")).stranded == {
        "t": ['in graph > sub > both: it waits at "ask", which is renamed to "ask2"']
    }


@pytest.mark.slow
def test_each_thread_is_judged_by_the_graph_that_wrote_it(graphgen, project, database):
    project.write({"old.py": source(f'{OLD}\nother = build("START p q r ask")'), "new.py": source(OLD)})
    out = graphgen("diff", "old.py", "new.py", "--threads", database, "--format", "markdown").out
    assert "1 of 4 stored threads" in out and "| `foreign` | its graph, other, is removed |" in out
    assert "class n_ask,n_p,n_q,n_r is_removed" in out
