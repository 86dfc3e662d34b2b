"""Parts that need no server. Nothing here opens a connection but to a SQLite file."""

import asyncio
import collections
import datetime
import decimal
import json
import sqlite3
import tomllib
import tracemalloc
import uuid
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TypedDict

import msgspec
import pydantic
import pytest
from langgraph_sdk import Auth

import graphgen_runtime
import graphgen_server
from graphgen_server.backend import Lease
from graphgen_server.encoding import dumps, searchable
from graphgen_server.errors import Refusal
from graphgen_server.project.auth import Access, stored_user
from graphgen_server.project.graphs import fit_context
from graphgen_server.project.manifest import Served
from graphgen_server.runs.webhook_policy import WebhookPolicy
from graphgen_server.sqlite.database import open_database
from graphgen_server.storage.migrations import migrate
from graphgen_server.streams.writer import Writer
from tests.support.process import ROOT


class Account(pydantic.BaseModel):
    key: pydantic.SecretStr
    site: pydantic.AnyUrl


@dataclass
class Box:
    held: object


CYCLE = [1]
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("value", "want"),
    [
        (Box({7}), {"held": [7]}),
        ([b"hi", float("nan"), decimal.Decimal("1.5"), object(), Box], ["aGk=", None, 1.5, None, None]),
        ([decimal.Decimal(text) for text in (str(2**53 + 1), "1e999999", "sNaN")], [2**53 + 1, None, None]),
        (datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC), "2020-01-02T00:00:00+00:00"),
        ({uuid.UUID(int=1): collections.namedtuple("Point", "x")(1)}, {str(uuid.UUID(int=1)): {"x": 1}}),
        (Account(key="hidden", site="https://a.example"), {"key": None, "site": "https://a.example/"}),
        (Box({(1, 2): "a\ud800", "big": 2**70}), {"held": {"(1, 2)": "a\ufffd", "big": 2**70}}),
        (CYCLE, [1, None]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_value_has_a_json_form(value, want):
    assert json.loads(dumps(value)) == want


class Badge:
    __slots__ = ("identity", "level", "_token")

    def __init__(self):
        self.identity, self.level, self._token = "ada", 2, "s3cret"

    def outranks(self, level):
        return self.level > level


def test_a_stored_user_has_its_objects_public_fields_and_methods():
    auth = Auth()
    auth.authenticate(Badge)
    stored = asyncio.run(Access(auth).authenticate(None)).stored()
    user = stored_user(stored)
    assert (user["level"], user.outranks(1), hasattr(user, "rank"), "s3cret" in stored) == (2, True, False, False)


def test_a_context_has_only_the_keys_of_its_schema_and_all_that_it_needs():
    given = {"held": 1, "spare": 2}
    assert fit_context(Box, given) == Box(1) and fit_context(None, given) == given
    assert fit_context(TypedDict("Keys", {"held": int, "absent": int}), given) == {"held": 1}
    with pytest.raises(TypeError, match="held"):
        fit_context(Box, {})


def test_a_frame_takes_about_the_memory_that_it_is_counted_for():
    held = []
    hub = SimpleNamespace(is_shared=False, deliver=lambda thread_id, frame: held.append(frame))
    writer = Writer(hub, Lease("thread", "token", 1, "run"), is_resumable=False)
    tracemalloc.start()
    for number in range(1000):
        writer.add("custom", {"token": number})
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 0 < used < 1.5 * sum(frame.size for frame in held)


def test_only_a_real_nul_is_replaced():
    assert json.loads(searchable(["\0", "\\u0000", "\\\0"])) == ["\ufffd", "\\u0000", "\\\ufffd"]


def policy(**rules):
    return WebhookPolicy(msgspec.convert({"graphs": {}, "webhooks": {"url": rules}}, Served))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://hooks.example/a", None),
        ("https://a.b.team.example:8443", None),
        ("https://team.example", "allowed_domains"),
        ("https://myteam.example", "allowed_domains"),
        ("https://hooks.example.other.example", "allowed_domains"),
        ("https://hooks.example@other.example", "password"),
        ("//hooks.example", "https://"),
        ("http://hooks.example", "https://"),
        ("https://hooks.example:22", "allowed_ports"),
        ("https://[::ffff:127.0.0.1]", "disable_loopback"),
        ("/hook", "disable_loopback"),
        ("https://\n", "not a URL"),
    ],
)
def test_which_urls_a_webhook_may_have(url, cause):
    rules = policy(allowed_domains=["hooks.example", "*.team.example"], allowed_ports=[443, 8443], require_https=True)
    if cause:
        with pytest.raises(Refusal, match=cause):
            rules.check(url)
    else:
        assert str(rules.check(url)) == url


@pytest.mark.parametrize("address", ["127.0.0.1", "::ffff:127.0.0.1", "192.0.2.1", "2001:db8::1", "::"])
def test_an_allowed_name_may_not_lead_to_an_address_that_is_not_public(address):
    with pytest.raises(Refusal, match="not public"):
        policy(allowed_domains=["hooks.example"]).check_address("hooks.example", address)
    policy(disable_private_ips=False).check_address("hooks.example", "192.0.2.1")


def test_migrations_keep_the_data_and_are_made_whole_or_not_at_all(tmp_path):
    first, second = ["CREATE TABLE notes (text {json})", "INSERT INTO notes VALUES ('1')"], ["ALTER TABLE notes ADD n"]

    async def check(database):
        await migrate(database, "notes", [first])
        with pytest.raises(sqlite3.OperationalError):
            await migrate(database, "notes", [first, [*second, "NOT SQL"]])
        assert await database.all("SELECT * FROM notes") == [{"text": "1"}]
        for _ in range(2):
            await migrate(database, "notes", [first, second])
        assert await database.all("SELECT * FROM notes") == [{"text": "1", "n": None}]

    with open_database(str(tmp_path / "server.db")) as database:
        asyncio.run(check(database))


def test_the_server_alone_is_what_the_extras_install():
    whole, alone = (tomllib.loads((ROOT / at / "pyproject.toml").read_text())["project"] for at in (".", "server"))
    extras = whole["optional-dependencies"]
    assert set(alone["dependencies"]) - set(whole["dependencies"]) == set(extras["serve"])
    assert alone["optional-dependencies"]["postgres"] == extras["postgres"]
    assert graphgen_server.__version__ == graphgen_runtime.__version__
