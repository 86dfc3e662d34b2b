"""Making the runs of crons that are due. Any number of workers may tick: a cron's row is claimed with its run."""

from __future__ import annotations

import logging
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import orjson

from graphgen_server import bodies
from graphgen_server.clock import now, stamp
from graphgen_server.errors import Refusal, Unavailable, invalid
from graphgen_server.project.auth import stored_user
from graphgen_server.runs import orders
from graphgen_server.storage.database import Queries, Row

if TYPE_CHECKING:
    from graphgen_server.server import Server

log = logging.getLogger("graphgen.server")


def next_time(cron: Row) -> str | None:
    """The first after now, so that times which were missed fire once. None if the cron has ended."""
    from croniter import croniter

    try:
        zone = ZoneInfo(cron["timezone"]) if cron["timezone"] else UTC
    except (LookupError, ValueError, OSError):
        raise invalid(f"{cron['timezone']!r} is not a time zone. Give one such as 'Europe/Paris'.") from None
    try:
        if len(cron["schedule"].split()) not in (5, 6) and not cron["schedule"].startswith("@"):
            raise ValueError("it needs five fields, or six with the seconds last")
        moment = stamp(croniter(cron["schedule"], datetime.now(zone)).get_next(datetime))
    except Exception as error:  # not all that croniter raises is its own class
        raise invalid(f"Invalid cron schedule {cron['schedule']!r}: {error}") from None
    return None if cron["end_time"] and moment > cron["end_time"] else moment


async def order_of(server: Server, cron: Row) -> orders.Order:
    """The project's handlers judge each run anew, as a request by the cron's user."""
    request = bodies.parse(orjson.loads(cron["payload"]), bodies.RunCreate)
    request.on_completion = cron["on_run_completed"] or "delete"
    extra_keys = {"cron_id": cron["cron_id"]}
    return await orders.prepare(server, stored_user(cron["caller"]), request, cron["thread_id"], extra_keys)


class _Claimed(Exception):
    """Another worker was first, or the cron has changed."""


async def fire_due(server: Server) -> None:
    due = "SELECT * FROM crons WHERE next_run_date <= ? AND enabled = 1 ORDER BY next_run_date LIMIT 100"
    for cron in await server.database.all(due, [now()]):
        following = None
        try:
            following = next_time(cron)
            order = await order_of(server, cron)
            async with server.database.transaction() as tx:
                await orders.place(server, tx, order)  # first, since it locks the thread
                if not await _advance(tx, cron, following):
                    raise _Claimed
        except _Claimed:
            continue
        except Unavailable:
            raise
        except Exception as error:  # it stays due otherwise, ahead of all the others
            if await _advance(server.database, cron, following):
                log.warning("Cron %s made no run: %s", cron["cron_id"], error, exc_info=not isinstance(error, Refusal))


async def _advance(queries: Queries, cron: Row, following: str | None) -> bool:
    sql = "UPDATE crons SET next_run_date = ? WHERE cron_id = ? AND next_run_date = ? AND updated_at = ?"
    return await queries.execute(sql, [following, cron["cron_id"], cron["next_run_date"], cron["updated_at"]]) == 1
