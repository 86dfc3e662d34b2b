"""What the command line sets, and the limits that it does not."""

from dataclasses import dataclass

LARGEST_BODY = 25 * 2**20  # bytes
DEEPEST_JSON = 100  # levels
LARGEST_PAGE = 1000
MOST_ATTEMPTS = 3
HEARTBEAT_SECONDS = 5.0


@dataclass(frozen=True)
class Settings:
    folder: str
    database: str
    host: str = "127.0.0.1"
    port: int = 2024
    workers: int = 1  # processes
    jobs: int = 64  # runs at once, in each process
    max_pending: int = 10_000
    run_timeout: float = 3600.0
    drain_timeout: float = 20.0
    no_auth: bool = False
    env_file: str | None = None
    log_level: str = "info"

    @property
    def is_postgres(self) -> bool:
        return self.database.startswith(("postgres://", "postgresql://"))
