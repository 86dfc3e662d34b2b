"""Import the libraries as the request says, and write what was seen. The answer is a file: libraries may print."""

from __future__ import annotations

import faulthandler
import marshal
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from . import describe
from .effects import Blame, Survey
from .kinds import kinds_of
from .later import imported_in_functions
from .recorder import Recorder

_TAIL_LINES = 6


def main(request_file: str, answer_file: str) -> None:
    with open(request_file, "rb") as file:
        request = marshal.load(file)
    faulthandler.enable()
    sys.argv[1:] = []
    sys.path.insert(0, request["folder"])
    import_module("graphgen_pack.start")
    if request["alias"] and not request.get("targets"):  # the program does so itself
        import_module("graphgen_runtime.aliases").install(real_storage=request["real_storage"])
    answer = {"survey": _survey, "blame": _blame, "audit": _audit, "start": _start}[request["job"]](request)
    with open(answer_file, "wb") as file:
        marshal.dump(answer, file)
    os._exit(0)  # without waiting for the libraries' threads


def _import_all(modules: list[str]) -> dict[str, str]:
    """Gives the error of each that failed."""
    failures = {}
    for name in modules:
        try:
            import_module(name)
        except BaseException as error:  # a module may exit, or skip as a test does
            failures[name] = describe.failure(error)
    return failures


def _survey(request: dict[str, Any]) -> dict[str, Any]:
    """With ordinary imports: what imports what, and which objects change after they were made."""
    survey = Survey(request["subclassed"])
    with Recorder(request["folder"], survey) as recorder:
        failures = _import_all(request["modules"])
        early = len(recorder.clean)
        later = imported_in_functions(recorder.clean, request["libraries"])
        _import_all(later)
    changed = survey.changed()
    found = {"failures": failures, "early": set(recorder.clean[:early]), "later": later, "changed": changed}
    return found | recorder.facts() | _described(recorder.clean)


def _blame(request: dict[str, Any]) -> dict[str, Any]:
    """The same imports again, to see which of them changes those objects."""
    blame = Blame(request["subclassed"], request["changed"])
    with Recorder(request["folder"], blame) as recorder:
        _import_all(request["modules"])
    kinds = {name: kinds_of(name) for name in recorder.clean}
    return {"effects": blame.effects, "kinds": kinds, **_described(recorder.clean)}


def _audit(request: dict[str, Any]) -> dict[str, Any]:
    """With imports that wait: load every module, and then use every name."""
    failures = _import_all(request["modules"])
    described = _described([name for name in request["modules"] if name not in failures])
    return {"failures": failures, "culprits": describe.CULPRITS, **described}


def _start(request: dict[str, Any]) -> dict[str, Any]:
    """What the program's import loads, and the end of its traceback if it fails."""
    lines, lacks_module = [], False
    try:
        for target in request["targets"]:
            import_module(target)
    except BaseException as error:
        text = "".join(import_module("traceback").format_exception(error)).replace(request["folder"], "OUT")
        lines = text.splitlines()[-_TAIL_LINES:]
        lacks_module = any(isinstance(each, ImportError) for each in (error, error.__context__))
    for module, name in request["imports"] if lines or not request["targets"] else ():
        with suppress(Exception):
            __import__(module, fromlist=[name] if name else [])
    return {"loaded": list(sys.modules), "error": lines, "lacks_module": lacks_module}


def _described(modules: list[str]) -> dict[str, Any]:
    failures = {name: describe.resolve_names(sys.modules.get(name)) for name in modules}
    names = {name: failures[name] | describe.names_of(sys.modules.get(name)) for name in modules}
    return {"names": names, "schemas": {name: describe.schemas_of(name) for name in modules}}
