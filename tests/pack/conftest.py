import sys

import pytest

from tests.deploy.tools import compiler_on
from tests.pack.libraries import IMPORTS, LIBRARIES
from tests.pack.site import Site


@pytest.fixture(scope="session")
def pack_on(tmp_path_factory):
    """The made-up libraries, packed once for each Python."""
    made = {}

    def pack(version=None):
        if version not in made:
            python = compiler_on(version) if version else sys.executable
            site = Site(tmp_path_factory.mktemp("pack"), LIBRARIES, IMPORTS, python)
            made[version] = site.pack("--eager", "kept", "--requirements", "held.txt")
        return made[version]

    return pack


@pytest.fixture
def shop(pack_on):
    return pack_on()


@pytest.fixture(params=[None, *(pytest.param(each, marks=pytest.mark.slow) for each in ("3.14", "3.15"))])
def any_shop(request, pack_on):
    """Annotations are evaluated in another way from 3.14, and imports wait in another from 3.15."""
    return pack_on(request.param)
