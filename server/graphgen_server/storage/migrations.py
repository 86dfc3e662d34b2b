"""The server's tables. A released migration never changes: add one to the end of the list."""

from collections.abc import Sequence

from graphgen_server.errors import StartupError
from graphgen_server.storage.database import Database

Migration = Sequence[str]  # statements, in which {json} and {blob} stand for the dialect's types

_FIRST = (
    """CREATE TABLE assistants (
        assistant_id TEXT PRIMARY KEY, version INTEGER NOT NULL, graph_id TEXT NOT NULL, name TEXT NOT NULL,
        description TEXT, config TEXT NOT NULL, context TEXT NOT NULL, metadata {json} NOT NULL,
        created_at TEXT NOT NULL, updated_at TEXT NOT NULL
    )""",
    """CREATE TABLE assistant_versions (
        assistant_id TEXT NOT NULL REFERENCES assistants ON DELETE CASCADE, version INTEGER NOT NULL,
        graph_id TEXT NOT NULL, name TEXT NOT NULL, description TEXT, config TEXT NOT NULL, context TEXT NOT NULL,
        metadata {json} NOT NULL, created_at TEXT NOT NULL,
        PRIMARY KEY (assistant_id, version)
    )""",
    # `holder` is the token of the lease that may write, and `turn` counts the leases. `outcome` is the status that the
    # thread has when it is not busy. A borrowed thread lingers, unseen, until `forget_at`, so its run can be joined.
    """CREATE TABLE threads (
        thread_id TEXT PRIMARY KEY, status TEXT NOT NULL, outcome TEXT NOT NULL, holder TEXT,
        turn BIGINT NOT NULL DEFAULT 0, runs_made BIGINT NOT NULL DEFAULT 0, forget_at TEXT, graph_id TEXT,
        created_at TEXT NOT NULL, updated_at TEXT NOT NULL, state_updated_at TEXT NOT NULL,
        metadata {json} NOT NULL, config TEXT NOT NULL, interrupts TEXT NOT NULL, error TEXT, state {json}
    )""",
    "CREATE INDEX threads_by_age ON threads (created_at)",
    "CREATE INDEX threads_to_forget ON threads (forget_at) WHERE forget_at IS NOT NULL",
    # `position` is the run's place in its thread. `caller` is the user, kept only until the run ends.
    """CREATE TABLE runs (
        thread_id TEXT NOT NULL REFERENCES threads ON DELETE CASCADE, run_id TEXT PRIMARY KEY, position BIGINT NOT NULL,
        assistant_id TEXT NOT NULL, status TEXT NOT NULL, multitask_strategy TEXT NOT NULL,
        attempt INTEGER NOT NULL DEFAULT 0, crashes INTEGER NOT NULL DEFAULT 0, due_at TEXT,
        cancel_action TEXT, cancel_reason TEXT, created_at TEXT NOT NULL, updated_at TEXT NOT NULL,
        caller TEXT, metadata TEXT NOT NULL, kwargs TEXT NOT NULL, output TEXT
    )""",
    "CREATE INDEX runs_by_thread ON runs (thread_id, position)",
    "CREATE INDEX runs_unfinished ON runs (thread_id, position) WHERE status IN ('pending', 'running')",
    "CREATE INDEX runs_delayed ON runs (due_at) WHERE status IN ('pending', 'running') AND due_at IS NOT NULL",
    # A row is a batch of frames with consecutive ids.
    """CREATE TABLE frames (
        thread_id TEXT NOT NULL REFERENCES threads ON DELETE CASCADE, last_id BIGINT NOT NULL, run_id TEXT NOT NULL,
        expires_at TEXT NOT NULL, batch {blob} NOT NULL,
        PRIMARY KEY (thread_id, last_id)
    )""",
    "CREATE INDEX frames_by_expiry ON frames (expires_at)",
    """CREATE TABLE crons (
        cron_id TEXT PRIMARY KEY, assistant_id TEXT NOT NULL, thread_id TEXT REFERENCES threads ON DELETE CASCADE,
        schedule TEXT NOT NULL, timezone TEXT, end_time TEXT, next_run_date TEXT, enabled INTEGER NOT NULL,
        on_run_completed TEXT, user_id TEXT, created_at TEXT NOT NULL, updated_at TEXT NOT NULL, caller TEXT,
        metadata {json} NOT NULL, run_metadata {json} NOT NULL, payload TEXT NOT NULL
    )""",
    "CREATE INDEX crons_by_time ON crons (next_run_date)",
    "CREATE INDEX crons_by_thread ON crons (thread_id)",
    """CREATE TABLE deliveries (
        run_id TEXT PRIMARY KEY, tries INTEGER NOT NULL, due_at TEXT NOT NULL, url TEXT NOT NULL, body TEXT NOT NULL
    )""",
)

MIGRATIONS: Sequence[Migration] = (_FIRST,)


async def migrate(database: Database, part: str = "server", migrations: Sequence[Migration] = MIGRATIONS) -> None:
    """Bring one part's tables up to date, wholly or not at all. A backend names a part for tables of its own."""
    types = {"{json}": database.dialect.json_type, "{blob}": database.dialect.blob_type}
    async with database.transaction() as tx:
        await database.lock_schema(tx)
        await tx.execute("CREATE TABLE IF NOT EXISTS graphgen_schema (part TEXT PRIMARY KEY, version INTEGER NOT NULL)")
        found = await tx.one("SELECT version FROM graphgen_schema WHERE part = ?", [part])
        version = found["version"] if found else 0
        if version > len(migrations):
            raise StartupError(
                f"A later release of graphgen wrote this database: its {part} tables are at version {version}, "
                f"and this release knows {len(migrations)}. Upgrade graphgen, or give another --database."
            )
        for migration in migrations[version:]:
            for statement in migration:
                for name, actual in types.items():
                    statement = statement.replace(name, actual)
                await tx.execute(statement)
        await tx.execute(
            "INSERT INTO graphgen_schema VALUES (?, ?) ON CONFLICT (part) DO UPDATE SET version = excluded.version",
            [part, len(migrations)],
        )
