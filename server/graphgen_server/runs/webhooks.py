"""Telling a URL that a run has ended. The delivery is a row, made as the run ends, so a crash does not lose it."""

import asyncio
import logging
import socket
from typing import Any

import httpx

from graphgen_server.clock import now
from graphgen_server.encoding import text
from graphgen_server.errors import Refusal
from graphgen_server.project.loopback import Loopback, Transport
from graphgen_server.runs.webhook_policy import WebhookPolicy
from graphgen_server.storage import where
from graphgen_server.storage.database import Database, Row, Transaction
from graphgen_server.tasks import Tasks

log = logging.getLogger("graphgen.server")
PAUSES = (1, 5, 30)  # seconds before each further try
TIMEOUT_SECONDS = 15
_MOST_AT_ONCE = 32


class Webhooks:
    def __init__(self, database: Database, policy: WebhookPolicy, loopback: Loopback) -> None:
        self.database, self.policy, self.loopback = database, policy, loopback
        self.tasks = Tasks()
        self.sending = 0
        self.tls: Any = None

    async def enqueue(self, tx: Transaction, run_id: str, url: str, body: dict[str, Any]) -> None:
        await where.insert(
            tx, "deliveries", {"run_id": run_id, "tries": 0, "due_at": now(), "url": url, "body": text(body)}
        )
        tx.after_commit(lambda: self.tasks.spawn(self.send_due()))

    async def send_due(self) -> None:
        due = "SELECT run_id, tries FROM deliveries WHERE due_at <= ? ORDER BY due_at LIMIT ?"
        for found in await self.database.all(due, [now(), max(_MOST_AT_ONCE - self.sending, 0)]):
            # Should this worker die, the row is due again once the try would have timed out.
            claim = "UPDATE deliveries SET tries = tries + 1, due_at = ? WHERE run_id = ? AND tries = ? RETURNING *"
            if delivery := await self.database.one(claim, [now(2 * TIMEOUT_SECONDS), found["run_id"], found["tries"]]):
                self.sending += 1
                self.tasks.spawn(self._try(delivery))

    async def _try(self, delivery: Row) -> None:
        run_id, tries = delivery["run_id"], delivery["tries"]
        try:
            body = f'{delivery["body"].removesuffix("}")},"webhook_sent_at":"{now()}"}}'
            async with asyncio.timeout(TIMEOUT_SECONDS):
                status = await self._post(self.policy.check(delivery["url"]), body.encode())
            problem, may_pass = (
                f"the answer was {status}" if status >= 300 else None,
                status >= 500 or status in (408, 429),
            )
        except Refusal as refusal:
            problem, may_pass = str(refusal.detail), False
        except Exception as error:  # its message may quote the URL, which may hold a token
            problem, may_pass = type(error).__name__, True
        finally:
            self.sending -= 1
        if may_pass and tries <= len(PAUSES):
            await where.update(self.database, "deliveries", "run_id", run_id, {"due_at": now(PAUSES[tries - 1])})
            return
        if problem:
            log.warning("The webhook of run %s was not delivered, in %d tries: %s", run_id, tries, problem)
        await self.database.execute("DELETE FROM deliveries WHERE run_id = ?", [run_id])

    async def _post(self, url: httpx.URL, body: bytes) -> int:
        headers = {**self.policy.headers, "Content-Type": "application/json"}
        if not url.raw_host:
            request = httpx.Request(
                "POST", url.copy_with(scheme="http", host="localhost"), headers=headers, content=body
            )
            return await _status(Transport(self.loopback, is_trusted=False), request)
        host = url.raw_host.decode()
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        for address in addresses:
            self.policy.check_address(host, address)
        self.tls = self.tls or await asyncio.to_thread(httpx.create_ssl_context)
        headers["Host"] = url.netloc.decode()
        # The connection goes to an address that was checked: the name is not looked up again.
        for address in addresses:
            named = {"sni_hostname": host}
            request = httpx.Request(
                "POST", url.copy_with(host=address), headers=headers, content=body, extensions=named
            )
            try:
                return await _status(httpx.AsyncHTTPTransport(verify=self.tls), request)
            except httpx.ConnectError:
                continue
        raise ConnectionError


async def _status(transport: httpx.AsyncBaseTransport, request: httpx.Request) -> int:
    """A bare transport follows no redirect and takes no proxy. The answer's body is not read."""
    async with transport:
        response = await transport.handle_async_request(request)
        await response.aclose()
        return response.status_code
