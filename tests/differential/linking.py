"""Runs cases as a deployment would: written to disk, compiled by the command's own code, and imported."""

import shutil
import sys

from graphgen.build import compile_program
from tests.differential import kit
from tests.differential.compare import worker
from tests.differential.programs import HEADER


def differences_when_linked(cases, engines, folder):
    """For each case, its difference or None. They are compiled together, since most of a compile is starting up."""
    source, output = folder / "source", folder / "output"
    source.mkdir()
    shutil.copy(kit.__file__, source)
    builds = [not isinstance(engines.follow(0, case, []), str) for case in cases]
    files = {at: source / f"program{at}.py" for at in range(len(cases)) if builds[at]}
    for at, file in files.items():
        file.write_text(HEADER + cases[at].source)
    build = compile_program(files.values(), output)
    assert not build.stayed, "every builder should have been rewritten"
    deployment = worker(sys.executable, output)
    try:
        # Those that import LangChain go last, since it stays imported.
        order = sorted(files, key=lambda at: "langchain_core" in cases[at].source)
        found = {at: engines.difference(cases[at], deployment, files[at].stem) for at in order}
    finally:
        deployment.stop()
    return [found[at] if builds[at] else engines.difference(case) for at, case in enumerate(cases)]
