import json
import shutil
import threading
from contextlib import chdir, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from graphgen.bundle import bundle_program
from tests.deploy.tools import HERE, chromium, importing, isolated, node_with, run
from tests.support.environment import ROOT


def bundled_example(name, module, tmp_path):
    folder = shutil.copytree(ROOT / "examples" / name, tmp_path / name, ignore=shutil.ignore_patterns("node_modules"))
    with chdir(folder):
        bundle = bundle_program(f"{module}.py", f"{module}.pyz", strict=True)
    assert not bundle.warnings and not bundle.build.requirements.distributions
    return bundle.output


def test_the_serverless_handler_pauses_in_one_process_and_resumes_in_another(tmp_path):
    bundle, env = bundled_example("serverless", "handler", tmp_path), {"STATE_DB": str(tmp_path / "claims.sqlite")}

    def deliver(**event):
        return json.loads(run(*isolated(), bundle, json.dumps(event), env=env))

    items = [{"what": "train", "cost": 80}, {"what": "hotel", "cost": 340}]
    waiting = {"status": "waiting", "questions": [{"concerns": ["hotel costs over 200"]}]}
    assert deliver(claim="a", items=items) == deliver(claim="a", items=items) == waiting
    assert deliver(claim="b", items=items) == waiting
    assert deliver(claim="a", approved=True) == {"status": "paid 420", "questions": []}
    assert deliver(claim="a", approved=False)["status"] == "paid 420"
    assert deliver(claim="c", items=items[:1])["status"] == "paid 80"
    assert "there is no claim d" in deliver(claim="d", approved=True)["error"]

    as_a_platform = "from handler import handler; print(handler({'claim': 'b', 'approved': False}, None)['status'])"
    assert run(*isolated(), *importing(bundle, as_a_platform), env=env) == "rejected"


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@pytest.mark.slow
def test_the_web_page_shows_steps_as_they_stream(tmp_path):
    node, browser = node_with("pyodide", "playwright-core"), chromium()
    folder = bundled_example("browser", "trip", tmp_path).parent
    (folder / "node_modules").symlink_to(HERE / "node_modules")
    with served(folder) as url:
        seen = json.loads(run(node, HERE / "browser.js", browser, url, tmp_path / "page.png"))

    quoted = ["quote", "quote", "quote", "choose"]
    booked = {"status": "Finished", "last": '{"outcome": "booked the coach to <i>Évora</i>"}', "question": ""}
    assert seen["problems"] == []
    assert seen["paused"] == {
        "status": "Paused",
        "steps": quoted,
        "last": '{"best": {"by": "coach", "fare": 64}}',
        "question": "The best fare is 64, and the budget is 50. Book it?",
    }
    assert seen["resumed"] == {**booked, "steps": [*quoted, "confirm", "book"]}
    assert seen["within"] == {**booked, "steps": [*quoted, "book"]}
    assert seen["growth"][:2] == [1, 2]


def test_the_page_is_tested_on_the_pyodide_that_it_asks_for():
    example, tested = (json.loads((at / "package.json").read_text()) for at in (ROOT / "examples/browser", HERE))
    assert example["dependencies"]["pyodide"] == tested["devDependencies"]["pyodide"]
