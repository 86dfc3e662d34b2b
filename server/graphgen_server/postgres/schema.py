"""The tables that Postgres has besides the server's own. Workers that start together migrate one at a time."""

from collections.abc import Mapping, Sequence

import psycopg
from langgraph.checkpoint.postgres.base import MIGRATIONS as SAVER_MIGRATIONS
from langgraph.store.postgres.base import MIGRATIONS as STORE_MIGRATIONS
from procrastinate.schema import SchemaManager

from graphgen_server.errors import StartupError
from graphgen_server.postgres.database import SCHEMA, PostgresDatabase
from graphgen_server.storage.migrations import MIGRATIONS as SERVER_MIGRATIONS
from graphgen_server.storage.migrations import Migration, migrate

_FIRST = (
    # A rollback removes the writes of a run, and restores those that it replaced.
    "ALTER TABLE checkpoint_writes ADD COLUMN run_id TEXT",
    """CREATE TABLE replaced_writes (
        thread_id TEXT NOT NULL, replaced_by TEXT NOT NULL, checkpoint_ns TEXT NOT NULL, checkpoint_id TEXT NOT NULL,
        task_id TEXT NOT NULL, task_path TEXT NOT NULL, idx INTEGER NOT NULL, channel TEXT NOT NULL, type TEXT,
        blob BYTEA NOT NULL, run_id TEXT,
        PRIMARY KEY (thread_id, replaced_by, checkpoint_ns, checkpoint_id, task_id, idx)
    )""",
    """CREATE FUNCTION keep_replaced_write() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO replaced_writes VALUES (
            old.thread_id, new.run_id, old.checkpoint_ns, old.checkpoint_id, old.task_id, old.task_path, old.idx,
            old.channel, old.type, old.blob, old.run_id
        ) ON CONFLICT DO NOTHING;
        RETURN NULL;
    END $$""",
    """CREATE TRIGGER keep_replaced_write AFTER UPDATE ON checkpoint_writes FOR EACH ROW
        WHEN (new.run_id IS NOT NULL AND new.run_id IS DISTINCT FROM old.run_id)
        EXECUTE FUNCTION keep_replaced_write()""",
    # Plain arrays, so that search by meaning needs no extension. pgvector, where it is installed, reads them too.
    """CREATE TABLE store_vectors (
        prefix TEXT NOT NULL, key TEXT NOT NULL, field_name TEXT NOT NULL, embedding REAL[],
        created_at TIMESTAMPTZ, updated_at TIMESTAMPTZ,
        PRIMARY KEY (prefix, key, field_name), FOREIGN KEY (prefix, key) REFERENCES store ON DELETE CASCADE
    )""",
    """CREATE FUNCTION cosine_gap(a REAL[], b REAL[]) RETURNS float8 LANGUAGE sql IMMUTABLE STRICT AS $$
        SELECT 1 - coalesce(sum(x * y) / nullif(sqrt(sum(x * x) * sum(y * y)), 0), 0)
        FROM (SELECT unnest(a)::float8 AS x, unnest(b)::float8 AS y) AS pairs
    $$""",
)


def _in_transaction(statements: Sequence[str]) -> list[Migration]:
    """The libraries' own `setup()` takes no lock, and a crash can leave it half done."""
    return [[each.replace(" CONCURRENTLY", "")] for each in statements]


PARTS: Mapping[str, Sequence[Migration]] = {
    "server": SERVER_MIGRATIONS,
    "saver": _in_transaction(SAVER_MIGRATIONS),
    "store": _in_transaction(STORE_MIGRATIONS),
    # This is the schema of the procrastinate that is pinned. A later pin must add that release's migrations.
    "queue": [[SchemaManager.get_schema()]],
    "postgres": [_FIRST],
}


async def set_up(database: PostgresDatabase, parts: Mapping[str, Sequence[Migration]] = PARTS) -> None:
    try:
        async with database.transaction() as tx:
            await database.lock_schema(tx)
            # CREATE SCHEMA IF NOT EXISTS would ask for a right that is not needed once an admin has made it.
            if not await tx.one("SELECT 1 FROM pg_namespace WHERE nspname = ?", [SCHEMA]):
                await tx.execute(f"CREATE SCHEMA {SCHEMA}")
        for part, migrations in parts.items():
            await migrate(database, part, migrations)
    except psycopg.Error as error:
        remedy = f'The user needs CREATE on the database, or to own a schema named "{SCHEMA}".'
        raise StartupError(f"Cannot set up the tables: {error.diag.message_primary}. {remedy}") from None
