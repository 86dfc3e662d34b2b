"""Check that each program in the given folders prints its `.out` file under `graphgen.compat.install()`."""

import difflib
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DRIVER = "import runpy, sys, graphgen.compat as c; c.install(); runpy.run_path(sys.argv.pop(), run_name='__main__')"


def passes(expected: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", DRIVER, str(expected.with_suffix(".py"))]
        ran = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=120)
    difference = list(difflib.unified_diff(expected.read_text("utf-8").splitlines(), ran.stdout.splitlines()))
    if failed := bool(ran.returncode or difference):
        print(f"FAIL {expected.with_suffix('')}", *difference, ran.stderr, sep="\n")
    return not failed


if __name__ == "__main__":
    cases = [file for folder in sys.argv[1:] for file in sorted(Path(folder).resolve().glob("*.out"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = sum(pool.map(passes, cases))
    print(f"{passed} passed, {len(cases) - passed} failed")
    sys.exit(0 if cases and passed == len(cases) else 1)
