"""The launcher: `python -m graphgen_runtime` runs a program with the runtime already answering to `langgraph`."""

from __future__ import annotations

import argparse
import os
import pkgutil
import runpy
import sys
from types import ModuleType

from graphgen_runtime import aliases


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m graphgen_runtime",
        usage="%(prog)s [--real-storage] (SCRIPT | -m MODULE) [ARGUMENT ...]",
        description="Run a Python program with langgraph.* served by graphgen's runtime from its first line on.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--real-storage", action="store_true", help="the program uses a saver, store or cache of another distribution"
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script or module, and its arguments")
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script, or a module after -m")
    program = options.command[0]
    if not options.is_module and not os.path.exists(program):
        parser.error(f"{program} does not exist. For an installed module, put -m before its name")

    aliases.install(real_storage=options.real_storage)
    sys.argv[:] = options.command
    _run_as_main(program, options.is_module)


def _run_as_main(program: str, is_module: bool) -> None:
    """As Python itself does. The public functions of `runpy` take `__main__` away before the program's threads end."""
    run_module = runpy._run_module_as_main  # type: ignore[attr-defined]
    sys.modules["__main__"] = module = ModuleType("__main__")
    if is_module:
        return run_module(program)
    path = os.path.abspath(program)
    working_folder = slice(0 if sys.flags.safe_path else 1)  # `python -m` put it first on the path
    if pkgutil.get_importer(path):  # a folder or a zipapp
        sys.path[working_folder] = [path]
        return run_module("__main__", alter_argv=False)
    if not sys.flags.safe_path:
        sys.path[working_folder] = [os.path.dirname(os.path.realpath(path))]
    module.__file__ = path
    with open(path, "rb") as script:
        code = compile(script.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))


if __name__ == "__main__":
    main()
