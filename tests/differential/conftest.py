import pytest

from tests.differential.compare import Engines
from tests.support.environment import second_oracle


@pytest.fixture(scope="session")
def engines():
    with Engines(second_oracle()) as started:
        yield started
