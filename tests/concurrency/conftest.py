import sys
from importlib.util import find_spec

import pytest

from tests.concurrency.kit import PATIENCE
from tests.support.environment import require
from tests.support.process import Process


@pytest.fixture(scope="session")
def children():
    started = {}
    yield started
    for child in started.values():
        child.stop()


@pytest.fixture
def child(children, engine):
    require("gevent" not in engine or find_spec("gevent"), "gevent")
    command = sys.executable, "-m", "tests.concurrency.child", engine
    return children.setdefault(engine, Process(*command, patience=3 * PATIENCE))
