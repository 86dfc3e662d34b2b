"""The program's own part of a packed folder. Its modules stay ordinary files, and their imports do not wait."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from graphgen.build import Build
from graphgen.bundle.contents import main_script
from graphgen.diagnostics import refusal
from graphgen.emit.output import MANIFEST
from graphgen.pack.layout import LOADER, with_bytecode
from graphgen.pack.libraries import Libraries


class Import(NamedTuple):
    module: str
    name: str  # empty for `import module`
    is_plain: bool  # at the top level, under no condition


def program_files(build: Build, libraries: Libraries) -> dict[str, bytes]:
    program = {name: data for name, data in build.files.items() if name != MANIFEST}
    tops = {LOADER, *libraries.tops()}
    for name in program:
        top, _, rest = name.partition("/")
        is_module = rest == "__init__.py" or (not rest and top.endswith(".py"))
        if name in libraries.files or top == LOADER or (is_module and top.removesuffix(".py") in tops):
            raise refusal(f"the program has a file {name}, and a packed library needs that name", remedy="Rename it.")
    program.setdefault("__main__.py", main_script(build.project.targets[0].module))
    return dict(with_bytecode(program))


def imports_of(program: Mapping[str, bytes]) -> Iterator[Import]:
    for place, source in program.items():
        with suppress(SyntaxError, ValueError, RecursionError):  # a template or a sample, copied as data
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source if place.endswith(".py") else b"")
            plain = set(tree.body)
            for node in ast.walk(tree):
                match node:
                    case ast.Import(names=names):
                        yield from (Import(alias.name, "", node in plain) for alias in names)
                    case ast.ImportFrom(module=str(module), names=names, level=0):
                        yield from (Import(module, alias.name, node in plain) for alias in names)
