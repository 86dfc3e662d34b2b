"""Reading the user's files, with a clear error for each that cannot be read."""

from __future__ import annotations

import ast
import io
import os
import warnings
from pathlib import Path

from graphgen import limits
from graphgen.diagnostics import CompileError, Site, did_you_mean, refusal, remember_source, shown
from graphgen.project.notebook import Notebook, convert


def python_file(file: Path, remedy: str, named_in: Site | None = None, *, or_notebook: bool = False) -> Path:
    if os.path.isdir(file):
        remedy = f"Give {file.name}/langgraph.json." if (file / "langgraph.json").is_file() else remedy
        raise refusal("this is a folder, not a program", file, remedy)
    if not os.path.isfile(file):
        nearby = [each.name for each in file.parent.glob("*py*")] if os.path.isdir(file.parent) else []
        raise refusal(f"{shown(file)} does not exist", named_in, did_you_mean(file.name, nearby) or remedy)
    if file.suffix != ".py" and not (or_notebook and is_notebook(file)):
        raise refusal("this is not a .py file", file, remedy)
    return file


def read_bytes(path: Path) -> bytes:
    """Of a notebook, the module that it becomes."""
    return (
        read_notebook(path).source.encode(errors="replace") if is_notebook(path) else _read(path, limits.SOURCE_BYTES)
    )


def is_notebook(path: Path) -> bool:
    return path.suffix == ".ipynb"


def read_notebook(path: Path) -> Notebook:
    notebook = convert(read_text(path, limits.NOTEBOOK_BYTES), path)
    if len(notebook.source) > limits.SOURCE_BYTES:
        raise _too_large(path, limits.SOURCE_BYTES)
    remember_source(path, notebook.source)
    return notebook


def read_text(path: Path, limit: int | None = None) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(_read(path, limit or limits.SOURCE_BYTES)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise refusal(f"this file is not UTF-8 text ({error.reason})", path, "Save it as UTF-8.") from None


def _read(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise refusal(f"cannot read this file: {error.strerror}", path, "Check the path.") from None
    if len(data) > limit:
        raise _too_large(path, limit)
    return data


def _too_large(path: Path, limit: int) -> CompileError:
    message = f"this file is over the limit of {limit // 1_000_000} MB"
    return refusal(message, path, "Split it, or move its data to another file.")


def parse_python(source: bytes, path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as invalid escapes, which are not ours to report
            return ast.parse(source, str(path))
    except (SyntaxError, ValueError) as error:
        site = Site(str(path), getattr(error, "lineno", None) or 0)
        message = f"SyntaxError: {getattr(error, 'msg', error)}"
        raise refusal(message, site, "Python cannot read this file. Fix it, and save it as UTF-8.") from None
    except (RecursionError, MemoryError):
        raise refusal("this file is too large or too deeply nested for Python", path, "Split it up.") from None
