"""`python -m tests.serving.released` adds this version's server databases to tests/fixtures. Run it for a release.

Each is what a kill leaves. Of Postgres only the rows are kept, with the version of each part's tables.
"""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg
from langgraph_sdk import get_sync_client

from graphgen import compile_program
from graphgen_server import __version__
from graphgen_server.postgres.database import SCHEMA, open_database
from graphgen_server.postgres.schema import PARTS, set_up
from tests.support.environment import ROOT
from tests.support.postgres import postgres
from tests.support.served import SERVER, served, until

FIXTURES = ROOT / "tests" / "fixtures"
PROJECT = Path(__file__).parent / "released_project" / "langgraph.json"
ASSISTANT, PAUSED, BUSY = (f"00000000-0000-4000-8000-00000000000{number}" for number in (1, 2, 3))


def fill(build, database):
    with served(*SERVER, build, "--database", database, env={"WAITS_FOR_EVER": "1"}) as server:
        client = get_sync_client(url=server.url, api_key=None)
        client.assistants.create("approve", assistant_id=ASSISTANT, context={"tone": "curt"})
        client.assistants.update(ASSISTANT, context={"tone": "warm"})
        client.store.put_item(["notes"], "key", {"text": "é"})
        client.crons.create(ASSISTANT, schedule="0 9 * * 1", input={}, enabled=False)
        for thread in PAUSED, BUSY:
            client.threads.create(thread_id=thread, metadata={"team": "sales"})
        client.runs.wait(PAUSED, ASSISTANT, input={"asks": True})
        client.runs.create(BUSY, ASSISTANT, input={"waits": True}, durability="sync", stream_resumable=True)
        client.runs.create(BUSY, "approve", input={"waits": False})
        until(lambda: client.threads.get_state(BUSY)["next"] == ["send"])


def rows_of(url):
    with psycopg.connect(url, options=f"-c search_path={SCHEMA}") as connection:
        # In the order in which they were made, which is one that their foreign keys allow.
        tables = "SELECT relname FROM pg_class WHERE relnamespace = %s::regnamespace AND relkind = 'r' ORDER BY oid"
        names = [name for (name,) in connection.execute(tables, [SCHEMA])]
        found = {name: connection.execute(f"SELECT jsonb_agg(t) FROM {name} AS t").fetchone()[0] for name in names}
    return {name: rows for name, rows in found.items() if rows}


def restore(tables, url):
    """Make each part's tables as they were at its recorded version, and fill them."""
    versions = {row["part"]: row["version"] for row in tables["graphgen_schema"]}

    async def make_tables():
        async with open_database(url) as database:
            await set_up(database, {part: steps[: versions.get(part, 0)] for part, steps in PARTS.items()})

    asyncio.run(make_tables())
    with psycopg.connect(url, options=f"-c search_path={SCHEMA} -c session_replication_role=replica") as connection:
        for name, rows in tables.items():
            columns = ", ".join(f'"{column}"' for column in rows[0])  # so that a column which has gone is an error
            connection.execute(
                f"INSERT INTO {name} ({columns}) OVERRIDING SYSTEM VALUE "
                f"SELECT {columns} FROM jsonb_populate_recordset(NULL::{name}, %s) ON CONFLICT DO NOTHING",
                [json.dumps(rows)],
            )
            if "id" in rows[0]:
                connection.execute(f"SELECT setval(pg_get_serial_sequence('{name}', 'id'), max(id)) FROM {name}")


def write(target):
    with tempfile.TemporaryDirectory() as folder, postgres() as cluster:
        compile_program(PROJECT, build := Path(folder, "build"))
        fill(build, file := Path(folder, "server.db"))
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA page_size = 512")
            connection.execute("VACUUM INTO ?", [f"{target}.db"])  # which refuses to replace a file
        fill(build, cluster.url())
        tables = [f"{json.dumps(name)}: {json.dumps(rows)}" for name, rows in rows_of(cluster.url()).items()]
        Path(f"{target}.json").write_text("{\n" + ",\n".join(tables) + "\n}\n")


if __name__ == "__main__":
    write(FIXTURES / f"server-{__version__}")
