"""The files of a bundle: the compiled program, the runtime's chosen modules, and msgpack if they need it."""

from __future__ import annotations

import json
import marshal
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module, metadata
from pathlib import Path, PurePosixPath

from jinja2 import Environment, PackageLoader, StrictUndefined

from graphgen.build import Build
from graphgen.bundle import loader
from graphgen.bundle.bytecode import MARSHAL_VERSION, marshalled, pyc
from graphgen.bundle.layers import LAYERS
from graphgen.bundle.modules import runtime_modules
from graphgen.bundle.selection import Selection
from graphgen.bundle.trim import trimmed
from graphgen.diagnostics import refusal
from graphgen.emit.output import MANIFEST, MARK, manifest
from graphgen.render.text import literal
from graphgen_runtime.aliases import RUNTIME

_TAG = sys.implementation.cache_tag
_MAIN = "__main__.py"
_RUNTIME_IMPORT = f"from {RUNTIME}."


def bundle_files(build: Build, selection: Selection, *, is_archive: bool) -> dict[str, bytes]:
    program = {name: data for name, data in build.files.items() if name != MANIFEST}
    for name in program:
        if PurePosixPath(name).parts[0].removesuffix(".py") in (RUNTIME, loader.VENDOR):
            raise refusal(f"the program has a file {name}, and a bundle needs that name", remedy="Rename it.")
    if _MAIN not in program:
        program[_MAIN] = main_script(build.project.targets[0].module)
    ours = _runtime(selection, is_archive) | (dict(_msgpack()) if selection.imports("msgpack") else {})
    files = program | ours
    for name, source in list(files.items()):
        if name.endswith(".py"):
            files |= _bytecode_of(name, source, is_archive, columns=name in program or not is_archive)
    facts = {key: value for key, value in json.loads(build.files[MANIFEST]).items() if key != "files"}
    requirements = [str(each) for each in build.requirements.distributions]
    files[MANIFEST] = manifest(files, **facts, layers=selection.layers, requirements=requirements)
    return dict(sorted(files.items()))


def main_script(module: str) -> bytes:
    templates = Environment(loader=PackageLoader("graphgen.templates", ""), undefined=StrictUndefined)
    return templates.get_template("bundle_main.py.j2").render(mark=MARK, module=literal(module)).encode() + b"\n"


def _bytecode_of(name: str, source: bytes, is_archive: bool, columns: bool) -> dict[str, bytes]:
    path = PurePosixPath(name)
    place = f"{name}c" if is_archive else str(path.parent / "__pycache__" / f"{path.stem}.{_TAG}.pyc")
    try:
        return {place: pyc(source, name, checked=not is_archive, columns=columns)}
    except (SyntaxError, ValueError, RecursionError):  # a template or a sample, copied as data
        return {}


def _runtime(selection: Selection, is_archive: bool) -> dict[str, bytes]:
    modules = [module for name, module in runtime_modules().items() if name in selection.modules]
    sources = {module.path: module.source for module in modules}
    sources["_bundle.py"] = Path(loader.__file__).read_text(encoding="utf-8")
    if is_archive:
        sources = {path: _trimmed(source) for path, source in sources.items()}
    sources["__init__.py"] = _installing_loader(sources["__init__.py"], selection, is_archive)
    if not is_archive:
        return {f"{RUNTIME}/{path}": source.encode() for path, source in sources.items()}
    files = {path: sources.pop(path).encode() for path in ("__init__.py", "_bundle.py")}
    files[loader.SOURCE] = "".join(f"{loader.SEPARATOR}{path}\n{source}" for path, source in sources.items()).encode()
    precompiled = [module.path for module in modules if module.name in selection.precompiled and module.name]
    code = {path: _compiled(sources[path], f"{RUNTIME}/{path}") for path in precompiled}
    files[loader.BYTECODE.format(_TAG)] = marshal.dumps(code, MARSHAL_VERSION)
    return {f"{RUNTIME}/{path}": data for path, data in files.items()}


_trimmed = cache(trimmed)


@cache
def _compiled(source: str, path: str) -> bytes:
    return marshalled(source, path, columns=False)


def _installing_loader(top_module: str, selection: Selection, is_archive: bool) -> str:
    """The runtime's `__init__`, setting the loader up ahead of its first import of another module."""
    left_out: Mapping[str, tuple[str, str]] = {
        layer: (LAYERS[layer].feature, " ".join(paths)) for layer, paths in selection.left_out()
    }
    call = f"_bundle.install(packed={is_archive}, vendored={selection.imports('msgpack')}, left_out={left_out!r})"
    return top_module.replace(_RUNTIME_IMPORT, f"from {RUNTIME} import _bundle\n\n{call}\n\n{_RUNTIME_IMPORT}", 1)


def _msgpack() -> Iterator[tuple[str, bytes]]:
    """Its Python files as they are, which work without its C extension, and its licence."""
    home, folder = f"{loader.VENDOR}/msgpack", Path(import_module("msgpack").__path__[0])
    yield from ((f"{home}/{file.name}", file.read_bytes()) for file in folder.glob("*.py"))
    licences = [file for file in metadata.files("msgpack") or () if file.name.startswith(("COPYING", "LICENSE"))]
    if not licences:
        message = "the installed msgpack has no licence file, which a bundle must carry"
        raise refusal(message, remedy="Install it again with: pip install --force-reinstall msgpack")
    yield from ((f"{home}/{file.name}", file.read_binary()) for file in licences)
