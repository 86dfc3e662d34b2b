import runpy
import shutil

import pytest

from graphgen.cli import main
from tests.support.environment import ROOT
from tests.support.workspace import Workspace

EXAMPLES = ROOT / "examples"
PRINTS = {
    "collatz": "[6, 3, 10, 5, 16, 8, 4, 2, 1]",
    "expense_claim": "a conference: approved, paid 900 EUR",
    "log_report": "errors   /pay: 2",
}


@pytest.mark.parametrize("name", sorted(file.name for file in EXAMPLES.glob("*.py")))
def test_the_committed_output_is_current(name):
    arguments = ["compile", str(EXAMPLES / name), "-o", str(EXAMPLES / "compiled" / name), "--check"]
    assert main(arguments) == 0, "run `make examples`"


@pytest.mark.parametrize("name", PRINTS)
def test_the_output_prints_what_the_source_does_with_only_the_runtime(name, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    expected = capsys.readouterr().out.strip()
    assert PRINTS[name] in expected
    workspace = Workspace(tmp_path)
    shutil.copytree(EXAMPLES / "compiled", workspace.out)
    assert workspace.run(f"import runpy; runpy.run_path('{name}.py', run_name='__main__')") == expected


def test_the_log_report_skips_a_file_that_it_cannot_read(tmp_path):
    graph = runpy.run_path(str(EXAMPLES / "compiled" / "log_report.py"))["graph"]
    text = graph.invoke({"files": ["web-1.log", str(tmp_path / "missing.log")]})["text"]
    assert text.startswith("4 requests") and "skipped" in text and "missing.log" in text
