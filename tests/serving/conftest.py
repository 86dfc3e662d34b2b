import pytest

from tests.support.postgres import postgres


@pytest.fixture(scope="session")
def cluster():
    with postgres() as running:
        yield running
