"""Tells Postgres that this worker lives."""

import threading
import time

import psycopg

from graphgen_server.postgres.database import SESSION

BEAT_SECONDS = 1.5
STALLED_SECONDS = 10  # without a beat; then another worker takes over this one's runs
_LONGEST_BLOCK_SECONDS = 300


class Heartbeat(threading.Thread):
    """A thread, since a node may block the event loop for a while and its run must not be taken for dead."""

    def __init__(self, conninfo: str, worker_id: int) -> None:
        super().__init__(name="heartbeat", daemon=True)
        self.conninfo, self.worker_id = conninfo, worker_id
        self.loop_seen_at = time.monotonic()
        self.stopped = threading.Event()
        self._first_beat = self._last_beat = 0.0  # of an unbroken series

    @property
    def is_steady(self) -> bool:
        """Whether other workers have had time to beat. After an outage, all of them look stalled at first."""
        is_current = time.monotonic() - self._last_beat < 2 * BEAT_SECONDS
        return is_current and self._last_beat - self._first_beat > 2 * BEAT_SECONDS

    def run(self) -> None:
        while not self.stopped.is_set():
            try:
                with psycopg.connect(self.conninfo, autocommit=True) as connection:
                    connection.execute(SESSION)
                    self._beat_on(connection)
            except psycopg.Error:
                self.stopped.wait(BEAT_SECONDS / 3)

    def _beat_on(self, connection: psycopg.Connection) -> None:
        while True:
            if time.monotonic() - self.loop_seen_at < _LONGEST_BLOCK_SECONDS:
                connection.execute("SELECT procrastinate_update_heartbeat_v1(%s)", [self.worker_id])
                now = time.monotonic()
                if now - self._last_beat > 2 * BEAT_SECONDS:
                    self._first_beat = now
                self._last_beat = now
            if self.stopped.wait(BEAT_SECONDS):
                return
