"""Several workers on one socket. One that dies is replaced."""

import logging
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence

log = logging.getLogger("graphgen.server")
FAILED_TO_START = 2


def supervise(arguments: Sequence[str], count: int, listener: socket.socket) -> int:
    command = [sys.executable, "-P", "-m", "graphgen_server", *arguments, "--socket", str(listener.fileno())]
    is_stopping, status = False, 0

    def stop(*_: object) -> None:
        nonlocal is_stopping
        is_stopping = True

    def start() -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, pass_fds=[listener.fileno()])

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, stop)
    workers = [start() for _ in range(count)]
    replacements: set[int] = set()  # places in `workers`
    while not is_stopping:
        for place, worker in enumerate(workers):
            if worker.poll() is None or is_stopping:
                continue
            # At first, a worker that cannot start has met what all will. Later the database may just be restarting.
            if worker.returncode == FAILED_TO_START and place not in replacements:
                is_stopping, status = True, FAILED_TO_START
            else:
                log.warning("Worker %d ended with status %d. Starting another.", worker.pid, worker.returncode)
                replacements.add(place)
                workers[place] = start()
        time.sleep(0.25)
    listener.close()
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.wait()
    return status
