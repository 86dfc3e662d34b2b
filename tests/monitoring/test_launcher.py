"""`python -m graphgen_runtime`."""

import subprocess
import sys
import zipapp

import pytest

HOST = """
import atexit, sys
import langgraph.types

def report():
    print(langgraph.types.__name__, sys.argv, sys.path[0], __file__, sys.modules["__main__"].report is report)

atexit.register(report)
sys.exit(3)
"""
WITHOUT_LANGGRAPH = HOST.replace("langgraph.", "graphgen_runtime.")


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("command", ["app/__main__.py", "app", "app.pyz", "-m app"])
def test_the_program_starts_as_under_python_itself(tmp_path, command):
    (tmp_path / "app").mkdir()
    results = []
    for source, launcher in ((HOST, ["-m", "graphgen_runtime"]), (WITHOUT_LANGGRAPH, [])):
        (tmp_path / "app" / "__main__.py").write_text(source)
        zipapp.create_archive(tmp_path / "app")
        ran = python(tmp_path, "-B", *launcher, *command.split(), "--help", "-m", "--", "--real-storage")
        results.append((ran.returncode, ran.stdout, ran.stderr))
    assert results[0] == results[1]
    assert results[0][0] == 3 and results[0][1].startswith("graphgen_runtime.types")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "name a script"), (["uvicorn"], "put -m before"), (["-m", "no_such_host"], "No module named no_such_host")],
)
def test_a_wrong_command_is_explained(tmp_path, arguments, message):
    ran = python(tmp_path, "-m", "graphgen_runtime", *arguments)
    assert ran.returncode and message in ran.stderr and "Traceback" not in ran.stderr
