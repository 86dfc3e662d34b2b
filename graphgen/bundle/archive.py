"""A bundle as one zip file that Python can run and import from."""

from __future__ import annotations

import io
import os
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path, PurePosixPath

from graphgen.build import Build
from graphgen.diagnostics import Diagnostic, Site, refusal
from graphgen.emit.output import MANIFEST, MARK

SUFFIXES = (".pyz", ".zip")

_SHEBANG = b"#!/usr/bin/env python3\n"
_UNIX, _FILE_MODE, _FOLDER_MODE = 3, 0o100644, 0o40755
_USE_A_FOLDER = "Bundle it into a folder, or read such files with importlib.resources."


def zipped(files: Mapping[str, bytes], *, runnable: bool) -> bytes:
    """With no time, owner or platform in it."""
    # zipimport finds a package that has no __init__.py only by an entry for its folder.
    folders = {f"{parent}/" for name in files for parent in PurePosixPath(name).parents[:-1]}
    entries = {folder: b"" for folder in folders if f"{folder}__init__.py" not in files} | dict(files)
    data = io.BytesIO()
    data.write(_SHEBANG if runnable else b"")
    with zipfile.ZipFile(data, "w") as archive:
        archive.comment = MARK.encode()
        for name, content in sorted(entries.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = _UNIX, (_FOLDER_MODE if name in folders else _FILE_MODE) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED if content else zipfile.ZIP_STORED, compresslevel=9)
    return data.getvalue()


def check_replaceable(output: Path) -> None:
    if output.is_dir():
        raise refusal("the output is a folder with an archive's name", output, "Choose another output.")
    if os.path.lexists(output) and not _is_bundle(output):
        remedy = "Move it away, or choose another output."
        raise refusal("the output would replace this, and graphgen did not write it", output, remedy)


def _is_bundle(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.comment == MARK.encode()
    except (OSError, zipfile.BadZipFile):
        return False


def write(output: Path, data: bytes) -> None:
    check_replaceable(output)
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".graphgen-", dir=output.parent) as scratch:
            staged = Path(scratch, output.name)
            staged.touch(0o777 if data.startswith(_SHEBANG) else 0o666)
            staged.write_bytes(data)
            staged.replace(output)
    except OSError as error:
        remedy = "Check the path, its permissions and the free space, and bundle again."
        raise refusal(f"cannot write the output: {error.strerror}", output, remedy) from None


def check_files(build: Build) -> Iterator[Diagnostic]:
    """`open()` cannot reach into an archive. Refuse a program that needs it to, and warn one that may."""
    for name in build.files:
        if name.endswith(tuple(EXTENSION_SUFFIXES)):
            raise refusal(f"Python cannot load {name} from an archive", remedy="Bundle it into a folder.")
    data = [name for name in build.files if not name.endswith(".py") and name != MANIFEST]
    sources = [source for name, source in build.files.items() if name.endswith(".py")]
    uses_own_path = any(b"__file__" in source for source in sources)
    opened = {
        file: is_relative for file, is_relative in build.trace.files_read.items() if file.resolve() in build.sources
    }
    for file, is_relative in sorted(opened.items()):
        if is_relative:
            message = "the program opens this in its working folder, and will not see the copy in the archive"
            yield Diagnostic(message, Site(str(file)), "Deploy the file beside the archive.", "warning")
        elif uses_own_path and file.suffix != ".py":
            raise refusal(
                "the program opens this file by its path, which an archive does not have", file, _USE_A_FOLDER
            )
    if data and uses_own_path:
        message = f"the program uses __file__, and cannot open {data[0]} or its other data by a path into an archive"
        yield Diagnostic(message, None, _USE_A_FOLDER, "warning")
