"""A library that imports LangGraph without declaring it, and only when it is used, finds the runtime."""

import pytest

from tests.support.workspace import SMALL, Workspace

pytestmark = pytest.mark.slow

LIBRARIES = {
    "statement": ("def find():\n    from langgraph.errors import GraphBubbleUp\n", True),
    "by name": ("import importlib\ndef find():\n    importlib.import_module('langgraph.errors')\n", True),
    "docstring": ('"""Use it so:\nfrom langgraph.graph import START\n"""\nprint("langgraph")\n', False),
}


@pytest.mark.parametrize("layout", ["no metadata", "installed", "required by another"])
@pytest.mark.parametrize("name", LIBRARIES)
def test_the_program_answers_to_langgraph(tmp_path, monkeypatch, name, layout):
    source, is_needed = LIBRARIES[name]
    site = Workspace(tmp_path / "site", {"monitor.py": source, "front.py": ""})
    for library, requires in (
        {} if layout == "no metadata" else {"monitor": "", "front": "Requires-Dist: monitor\n"}.items()
    ):
        about = f"Metadata-Version: 2.1\nName: {library}\nVersion: 1\n{requires}"
        site.write({f"{library}-1.dist-info/METADATA": about, f"{library}-1.dist-info/RECORD": f"{library}.py,,\n"})
    monkeypatch.syspath_prepend(site.source)
    imported = "front" if layout == "required by another" else "monitor"
    space = Workspace(tmp_path, {"app.py": f"{SMALL}\ndef later():\n    import {imported}\n"})
    assert space.compile().setup.alias == is_needed
