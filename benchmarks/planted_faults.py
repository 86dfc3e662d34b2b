"""Can the differential tester fail? Plant one fault at a time in a copy of the tree, and see whether it is found.

    python benchmarks/planted_faults.py [--programs 820] [--min-found 7]

The default is the number of evenly random programs that `make test-all` runs, and they are the same programs.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TEMPLATES, RUNTIME = "graphgen/templates", "graphgen_runtime"

# What goes wrong, in which file, and the text that is replaced to make it so.
FAULTS = [
    (
        "a node's second plain edge is left out",
        f"{TEMPLATES}/node.py.j2",
        'node.triggered | map("literal")',
        'node.triggered[:1] | map("literal")',
    ),
    (
        "a node reports to only its first join",
        f"{TEMPLATES}/node.py.j2",
        "for join in node.arrivals %}",
        "for join in node.arrivals[:1] %}",
    ),
    (
        "a router does not see the extra keys that its node returned",
        f"{TEMPLATES}/node.py.j2",
        "extras=True,",
        "extras=False,",
    ),
    (
        "a step's updates are applied last to first",
        f"{TEMPLATES}/loop.py.j2",
        "for update in run.collect(tasks):",
        "for update in reversed(run.collect(tasks)):",
    ),
    (
        "the recursion limit allows one more step",
        f"{RUNTIME}/engine/core/run.py",
        "if step > self.stop:",
        "if step > self.stop + 1:",
    ),
    (
        "the short way round the loop drops a task's Sends",
        f"{RUNTIME}/engine/core/run.py",
        "if node is None or task.sends or task.earlier",
        "if node is None or task.earlier",
    ),
    (
        "waiting Sends hold a deferred node back",
        f"{RUNTIME}/engine/core/barriers.py",
        "if self.held and ends_step and self.was_idle:",
        "if self.held and ends_step and self.was_idle and not run.sends:",
    ),
    (
        "a retry keeps the failed attempt's writes",
        f"{RUNTIME}/engine/core/recovery.py",
        "    task.clear_writes()\n",
        "",
    ),
    (
        "writes after an Overwrite in its step are kept",
        f"{RUNTIME}/engine/core/updates.py",
        "return writes[: found[0] + 1] if found else writes",
        "return writes",
    ),
    (
        "a replay keeps the answers of the first run",
        f"{RUNTIME}/engine/durable/opening.py",
        "pending.forget_answers()",
        "pass",
    ),
]


def copy_tree(copy: Path) -> None:
    """Laid out as the installed packages are, so that Python finds these first when it starts in the copy."""
    folders = {"graphgen": "graphgen", "templates": TEMPLATES, f"runtime/{RUNTIME}": RUNTIME}
    for source, target in (folders | {name: name for name in ("tests/differential", "tests/support")}).items():
        shutil.copytree(ROOT / source, copy / target, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / ".venv-oracle2").symlink_to(ROOT / ".venv-oracle2")


def first_difference(copy: Path, programs: int) -> int | None:
    """How many programs the tester ran until one differed."""
    command = [sys.executable, "-m", "tests.differential", str(programs), "--stop-after", "1", "--no-shrink"]
    result = subprocess.run(command, cwd=copy, capture_output=True, text=True)
    if not re.search(r"^\d differences in", result.stdout, re.MULTILINE):
        sys.exit(f"The tester did not finish:\n{result.stderr}")
    found = re.search(r"^=== seed (\d+)", result.stdout, re.MULTILINE)
    return int(found[1]) + 1 if found else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--programs", type=int, default=820)
    parser.add_argument("--min-found", type=int, default=0, help="exit 1 if fewer faults are found")
    parser.add_argument("--only", default="", metavar="TEXT", help="plant the faults whose description has this text")
    options = parser.parse_args()
    programs, faults = options.programs, [each for each in FAULTS if options.only in each[0]]
    found = []
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        copy_tree(copy)
        for fault, file, right, _ in faults:
            if (copy / file).read_text().count(right) != 1:
                sys.exit(f"{file} has changed. Plant this fault anew: {fault}")
        for fault, file, right, wrong in faults:
            text = (copy / file).read_text()
            (copy / file).write_text(text.replace(right, wrong))
            count = first_difference(copy, programs)
            (copy / file).write_text(text)
            found += [count] if count else []
            print(f"{fault:62} {f'found by program {count}' if count else 'MISSED'}", flush=True)
        if count := first_difference(copy, max(found, default=0)):
            sys.exit(f"These finds mean nothing: program {count} differs with no fault planted.")
    print(f"{len(found)} of {len(faults)} found")
    return len(found) < options.min_found


if __name__ == "__main__":
    sys.exit(main())
