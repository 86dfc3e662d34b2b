"""A notebook's code cells as one module."""

from __future__ import annotations

import ast
import re
import symtable
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from graphgen.diagnostics import Diagnostic, Site, refusal

_MAGIC = re.compile(r"(\s*)(?:([%!?].*)|([\w.]+\?\??))")
_TIMED = re.compile(r"^(\s*)%time\s+", re.M)
_AROUND_PYTHON = ("%%capture", "%%time", "%%prun")
# Leaving these out changes nothing that the program can see.
_HARMLESS = re.compile(r"[%!]\s*(uv |python3? -m )?(pip3?|conda|matplotlib|autoreload|load_ext autoreload)\b|\?|.*\?$")
_LOOP = "_notebook_loop"


@dataclass(frozen=True)
class Notebook:
    source: str
    notes: tuple[Diagnostic, ...]


@lru_cache(maxsize=8)
def convert(text: str, path: Path) -> Notebook:
    cells = [(number, *_without_magics(code)) for number, code in _code_cells(text, path)]
    blocks = [f"# %% cell {number}\n{_without_await(code)}".rstrip() for number, code, _ in cells if code.strip()]
    source = "\n\n\n".join(blocks) + "\n"
    setup = []
    if f"{_LOOP}.run(" in source:
        setup.append(f'{_LOOP} = __import__("asyncio").Runner()  # one for all cells, as in a kernel')
    if re.search(r"^\s*display\(", source, re.M) and not re.search(r"(import|def)\b.*\bdisplay\b", source):
        setup.append("from IPython.display import display")
    # Python wants these first, and a kernel takes them in any cell.
    futures = re.compile(r"^from __future__ import [\w, ]+\n", re.M)
    head = "".join(dict.fromkeys(futures.findall(source))) + "".join(f"{line}\n" for line in setup)
    remedy = "Only IPython runs it. If the program needs what it does, write that in Python."
    notes = [
        Diagnostic(f"cell {number} has {magic}, which is left out", Site(str(path)), remedy, "warning")
        for number, _, magics in cells
        for magic in magics
    ]
    return Notebook(head + "\n" * bool(head) + futures.sub("", source), tuple(notes))


def _code_cells(text: str, path: Path) -> list[tuple[int, str]]:
    import nbformat

    try:
        with warnings.catch_warnings(action="ignore"):
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)
        cells = [(n, each.source) for n, each in enumerate(notebook.cells, 1) if each.cell_type == "code"]
        language = str(notebook.metadata.get("language_info", {}).get("name") or "python")
        cells = [(number, code.replace("\r\n", "\n")) for number, code in cells]
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError, nbformat.ValidationError):
        raise refusal("this is not a notebook that nbformat can read", path, "Save it again from Jupyter.") from None
    if language.lower() != "python":
        raise refusal(f"this notebook is written in {language}", path, "graphgen compiles only Python.")
    return cells


def _without_magics(code: str) -> tuple[str, list[str]]:
    """IPython's own lines become comments. Also gives the names of those that may have mattered."""
    lines = code.strip("\n").split("\n")
    if lines[0].startswith("%%") and not lines[0].startswith(_AROUND_PYTHON):
        return "\n".join(f"# {line}".rstrip() for line in lines), lines[0].split()[:1]
    dropped = []
    # Only a line that Python rejects is a magic: `% width` may continue an expression, or be part of a string.
    while (number := _first_error("\n".join(lines))) and (found := _MAGIC.fullmatch(lines[number - 1].rstrip())):
        indent, magic = found[1], found[2] or found[3]
        if _TIMED.match(lines[number - 1]):
            lines[number - 1] = _TIMED.sub(r"\1", lines[number - 1])
            continue
        lines[number - 1] = f"{indent}{'pass  ' * bool(indent)}# {magic}"
        while lines[number - 1].endswith("\\") and number < len(lines):
            lines[number] = f"# {lines[number]}"
            number += 1
        if not _HARMLESS.match(magic) and not magic.startswith(_AROUND_PYTHON):
            dropped.append(magic.split()[0])
    return "\n".join(lines), dropped


def _first_error(code: str) -> int | None:
    try:
        _parse(code)
    except SyntaxError as error:
        return min(error.lineno or 0, code.count("\n") + 1)
    return None


def _parse(code: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (ValueError, RecursionError, MemoryError) as error:  # reported when the whole module is parsed
        raise SyntaxError from error


def _without_await(code: str) -> str:
    """A module cannot await, so each statement that does becomes a coroutine that is run at once."""
    if _first_error(code) is not None:
        return code
    lines = code.split("\n")
    groups: list[list[ast.stmt]] = []  # statements that share a line go together
    for statement in _parse(code).body:
        if groups and groups[-1][-1].end_lineno == statement.lineno:
            groups[-1].append(statement)
        else:
            groups.append([statement])
    for group in reversed(groups):
        if any(map(_awaits, group)):
            lines[group[0].lineno - 1 : group[-1].end_lineno] = [_as_coroutine(group)]
    return "\n".join(lines)


def _awaits(statement: ast.stmt) -> bool:
    pending: list[ast.AST] = [statement]
    for node in pending:
        if isinstance(node, ast.Await | ast.AsyncFor | ast.AsyncWith) or getattr(node, "is_async", False):
            return True
        if not isinstance(node, ast.AsyncFunctionDef):
            pending += ast.iter_child_nodes(node)
    return False


def _as_coroutine(statements: list[ast.stmt]) -> str:
    function = ast.parse("async def _awaited(): pass").body[0]
    assert isinstance(function, ast.AsyncFunctionDef)
    function.body = [_Unannotated().visit(each) for each in statements]
    scopes = symtable.symtable(ast.unparse(function), "<cell>", "exec").get_children()
    if names := sorted(each.get_name() for each in scopes[-1].get_symbols() if each.is_local()):
        function.body.insert(0, ast.Global(names))
    return f"{ast.unparse(function)}\n{_LOOP}.run(_awaited())"


class _Unannotated(ast.NodeTransformer):
    """A name that a function declares global can have no annotation there."""

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        return ast.copy_location(ast.Assign([node.target], node.value) if node.value else ast.Pass(), node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        return node
