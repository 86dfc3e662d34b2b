"""A project in a temporary folder: write it, compile it, and run the output as a deployment would."""

import os
import subprocess
import sys
import textwrap
from contextlib import chdir

import pytest

from graphgen.build import compile_program
from graphgen.cli import main
from graphgen.diagnostics import CompileError

# Keeps the compiler and LangGraph out of a deployment's reach. The runtime's alias goes in front of it.
BLOCKER = """
import sys

class Blocker:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in {blocked!r}:
            raise ModuleNotFoundError(f"{{name}} is not deployed", name=name)

sys.meta_path.insert(0, Blocker())
"""

PRELUDE = """\
import operator
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    log: Annotated[list, operator.add]


def say(word):
    return lambda state: {"log": [word]}


"""
SMALL = PRELUDE + (
    'builder = StateGraph(State)\nbuilder.add_node("a", say("a"))\nbuilder.add_edge(START, "a")\n'
    'builder.add_edge("a", END)\ngraph = builder.compile()\n'
)


def program(body):
    return PRELUDE + textwrap.dedent(body).lstrip("\n")


def line_of(source, text):
    return next(number for number, line in enumerate(source.splitlines(), 1) if text in line)


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


class Workspace:
    def __init__(self, folder, files=None):
        self.top = folder
        self.source = folder / "project"
        self.out = folder / "out"
        self.source.mkdir(parents=True)
        self.write(files or {})

    def write(self, files):
        for name, content in files.items():
            (self.source / name).parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
            (self.source / name).write_bytes(data)

    def compile(self, targets="app.py", output=None, **options):
        with chdir(self.source):
            return compile_program(targets, output or self.out, **options)

    def warnings(self, build):
        with chdir(self.source):
            return "\n".join(map(str, build.warnings))

    def refusal(self, targets="app.py", output=None, **options):
        """The text of the refusal, which must leave every file as it was."""
        before = contents(self.top)
        with pytest.raises(CompileError) as refused:
            self.compile(targets, output, **options)
        assert contents(self.top) == before
        with chdir(self.source):
            return str(refused.value)

    def command(self, *arguments):
        with chdir(self.source):
            return main([str(argument) for argument in arguments])

    def attempt(self, code, blocked=("langgraph", "graphgen", "libcst", "black", "jinja2"), env=None):
        return python(BLOCKER.format(blocked=blocked) + textwrap.dedent(code), self.out, env)

    def run(self, code, **options):
        """What `code` prints, in the output folder."""
        return printed(self.attempt(code, **options))

    def log_of(self, module="app", name="graph", **options):
        return self.run(f"from {module} import {name}; print(*{name}.invoke({{'log': []}})['log'])", **options)


def python(code, folder, env=None, executable=sys.executable):
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUTF8": "1", **(env or {})}
    command = [str(executable), "-c", textwrap.dedent(code)]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8", timeout=300)


def printed(result):
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
