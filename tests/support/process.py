"""A long-lived child process that answers one question at a time, and is killed if it hangs."""

import os
import pickle
import select
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HUNG = "hung"


class Process:
    """It starts when it is first asked, and again after `stop`. `patience` is the seconds that one answer may take."""

    def __init__(self, *command, patience):
        self.command, self.patience, self.child = [*map(str, command)], patience, None

    def ask(self, *question):
        if self.child is None:
            environment = {**os.environ, "PYTHONHASHSEED": "0"}
            pipe = subprocess.PIPE
            self.child = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, cwd=ROOT, env=environment)
        self.child.stdin.write(pickle.dumps(question))
        self.child.stdin.flush()
        if not select.select([self.child.stdout], [], [], self.patience)[0]:
            self.stop()
            return HUNG
        return pickle.load(self.child.stdout)

    def stop(self):
        if self.child is not None:
            self.child.kill()
            self.child.communicate()
            self.child = None


def serve(answer):
    """The child's side. What it prints goes to stderr."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while True:
        try:
            question = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        answers.write(pickle.dumps(answer(*question)))
        answers.flush()
