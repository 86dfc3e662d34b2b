"""Can the differential tester fail? Plant one fault at a time in a copy of the tree, and see whether it is found.

    python benchmarks/planted_faults.py [--programs 820] [--min-found 10]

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
        "node.triggers | literal",
        "node.triggers[:1] | literal",
    ),
    (
        "a node reports to only its first join",
        f"{TEMPLATES}/node.py.j2",
        "for join in node.arrivals %}",
        "for join in node.arrivals[:1] %}",
    ),
    (
        "a router does not see the extra keys that its node returned",
        f"{RUNTIME}/engine/core/program.py",
        "self.sees_result = shape.extras and self.model is None",
        "self.sees_result = False\n        self.shape = shape._replace(extras=False)",
    ),
    (
        "a step's updates are applied last to first",
        f"{RUNTIME}/engine/core/run.py",
        "reconcile(self.program, self.state, written)",
        "reconcile(self.program, self.state, reversed(written))",
    ),
    (
        "the recursion limit allows one more step",
        f"{RUNTIME}/engine/core/run.py",
        "self.stop + 1):",
        "self.stop + 2):",
    ),
    (
        "a lone task's Sends are dropped",
        f"{RUNTIME}/engine/core/task.py",
        "self.sends, self.is_simple = [*self.sends, *sends], False",
        "self.sends = [*self.sends, *sends]",
    ),
    (
        "waiting Sends hold a deferred node back",
        f"{RUNTIME}/engine/core/barriers.py",
        "if self.held and run.ends_step and is_idle(run):",
        "if self.held and run.ends_step and is_idle(run) and not run.sends:",
    ),
    (
        "a retry keeps the failed attempt's writes",
        f"{RUNTIME}/engine/core/recovery.py",
        "    task.take_writes_of(task.run.new_task(task.node))  # which has none\n",
        "    task.views = 0\n",
    ),
    (
        "writes after an Overwrite in its step are kept",
        f"{RUNTIME}/engine/core/updates.py",
        "return writes[: found[0] + 1] if found else writes",
        "return writes",
    ),
    (
        "a replay keeps the answers of the first run",
        f"{RUNTIME}/engine/durable/session.py",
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
