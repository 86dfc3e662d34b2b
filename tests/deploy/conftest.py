from contextlib import chdir

import pytest

from graphgen.bundle import bundle_program
from tests.deploy.tools import PROGRAMS


@pytest.fixture(scope="session")
def bundle_of(tmp_path_factory):
    """Bundles one of `programs/`, once for each name of the output."""
    folder, made = tmp_path_factory.mktemp("bundles"), {}

    def bundle(name):
        if name not in made:
            with chdir(PROGRAMS):
                made[name] = bundle_program(f"{name.partition('.')[0]}.py", folder / name)
        return made[name]

    return bundle
