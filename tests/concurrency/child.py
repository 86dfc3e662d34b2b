"""Runs the programs of this folder on one engine: `python -m tests.concurrency.child graphgen+langchain`."""

import importlib
import sys
import traceback

from tests.support.process import serve


def run(module, name, arguments):
    try:
        return getattr(importlib.import_module(module), name).program(**arguments)
    except Exception:
        return traceback.format_exc()


if __name__ == "__main__":
    engine = sys.argv[1].split("+")
    if "gevent" in engine:
        importlib.import_module("gevent.monkey").patch_all()
    if "graphgen" in engine:
        importlib.import_module("graphgen.compat").install()
    if "langchain" in engine:  # importing it turns on other paths of the runtime
        importlib.import_module("langchain_core.runnables.base")
    serve(run)
