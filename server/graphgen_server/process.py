"""One server process, from importing the project to the last commit."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import uvicorn

from graphgen_server.addresses import is_loopback
from graphgen_server.backend import open_backend
from graphgen_server.errors import StartupError
from graphgen_server.project.loopback import Loopback
from graphgen_server.project.manifest import Project, Served, load_project
from graphgen_server.routes.app import make_app
from graphgen_server.routes.guard import Guard
from graphgen_server.server import Server
from graphgen_server.settings import Settings

log = logging.getLogger("graphgen.server")
_THREADS_PER_JOB = 4  # a plain node holds one while it blocks. They start only when they are needed.
_EXIT_SECONDS = 2


class _Http(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, server: Server) -> None:
        super().__init__(config)
        self.server = server
        self.parent = os.getppid()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn's own would raise the signal again, before the database is closed."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ():
            loop.add_signal_handler(number, self._on_signal, number)
        yield

    def _on_signal(self, number: int) -> None:
        if self.should_exit and number == signal.SIGINT:  # a second Ctrl-C does not wait for the steps to end
            self.server.executor.stop_all()
        self.should_exit = True

    async def startup(self, sockets: Any = None) -> None:
        self.server.loopback.state = self.lifespan.state
        await super().startup(sockets)
        if self.started:
            await self.server.start()
            gc.collect()
            gc.freeze()  # the imported modules are most of the heap, and never garbage
            host, port = sockets[0].getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            log.info("Serving %s at %s", ", ".join(self.server.project.graphs), url)

    async def on_tick(self, counter: int) -> bool:
        is_orphan = self.server.settings.workers > 1 and os.getppid() != self.parent
        return is_orphan or await super().on_tick(counter)

    async def shutdown(self, sockets: Any = None) -> None:
        # Requests are still answered, so the clients of the runs that end get their results.
        await self.server.stop()
        await super().shutdown(sockets)


async def _serve(settings: Settings, project: Project, loopback: Loopback, listener: socket.socket) -> None:
    async with open_backend(settings, project.store_options) as backend:
        server = Server(settings, project, backend, loopback)
        await server.prepare()
        loopback.loop, loopback.app = asyncio.get_running_loop(), make_app(server)
        config = uvicorn.Config(
            Guard(loopback.app, project.served.http, is_loopback(settings.host)),
            http="httptools",
            ws="auto" if project.app else "none",
            lifespan="on",
            log_config=None,
            access_log=settings.log_level == "debug",
            server_header=False,
            timeout_keep_alive=75,  # longer than clients and proxies keep an idle connection
            timeout_graceful_shutdown=_EXIT_SECONDS,
        )
        http = _Http(config, server)
        try:
            await http.serve([listener])
        finally:
            await server.close()
        if not http.started:
            raise StartupError("The lifespan of the project's app failed.")


def run(settings: Settings, served: Served, listener: socket.socket) -> None:
    loopback = Loopback()
    loopback.serve_the_sdk()
    project = load_project(settings.folder, served)  # before the event loop: a module may call asyncio.run
    loop, pool = asyncio.new_event_loop(), ThreadPoolExecutor(_THREADS_PER_JOB * settings.jobs + 16, "graphgen-node")
    loop.set_default_executor(pool)
    loop.run_until_complete(_serve(settings, project, loopback, listener))
    # Whatever is still running has lost its lease. A node that blocks cannot be stopped, so it is not waited for.
    if left := asyncio.all_tasks(loop):
        for task in left:
            task.cancel()
        loop.run_until_complete(asyncio.wait(left, timeout=_EXIT_SECONDS))
    joining = threading.Thread(target=pool.shutdown, daemon=True)
    joining.start()
    joining.join(_EXIT_SECONDS)
    if joining.is_alive():
        sys.stdout.flush()
        os._exit(0)
    loop.close()
