"""The output's files: the user's modules linked to the wiring, and the rest copied."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from graphgen.diagnostics import refusal
from graphgen.emit.layout import Layout
from graphgen.emit.output import MANIFEST, manifest
from graphgen.emit.requirements import is_third_party
from graphgen.emit.sources import Sources
from graphgen.emit.wiring import Setup, WiringText, format_code, header, wiring_text
from graphgen.link.builders import Builders
from graphgen.link.edits import plan_edits
from graphgen.link.imports import runtime_module
from graphgen.link.module import Module
from graphgen.link.plain import WrittenBuilder
from graphgen.link.rewrite import Insertion, rewrite
from graphgen.link.scopes import API_PACKAGES
from graphgen.project import Project
from graphgen.render.text import Names, literal
from graphgen.trace import TracedGraph

_END_OF_WIRING = "# The generated wiring ends here. The rest is the program, with its builders linked to it."


@dataclass(frozen=True)
class Program:
    project: Project
    graphs: Sequence[TracedGraph]
    sources: Sources
    builders: Builders
    setup: Setup


@dataclass(frozen=True)
class Emitted:
    files: dict[str, bytes]
    wiring: WiringText
    wiring_file: str


def emit_file(program: Program, name: str) -> Emitted:
    (module,) = program.sources.modules.values()
    wiring = wiring_text(program.graphs, program.builders, program.setup, module.index.identifiers)
    plain = [(written, wiring.entries[site]) for site, (_, written) in program.builders.plain.items()]
    comments = [header([module.path.name]), "# isort: skip_file"]
    if program.setup.alias:
        comments.append("# ruff: noqa: E402, RUF100")  # the alias must come before the program's imports
    insertion = Insertion(f"{wiring.code}\n\n{_END_OF_WIRING}", after_imports=not program.setup.alias, header=comments)
    linked = rewrite(module, plan_edits(module.index, plain, ()), insertion)
    return Emitted({name: linked}, wiring, name)


def emit_folder(program: Program, layout: Layout) -> Emitted:
    project, sources = program.project, program.sources
    wiring = wiring_text(program.graphs, program.builders, program.setup)
    taken = {Path(name).stem for place in layout.files for name in place.removeprefix(layout.home).split("/")[:1]}
    wiring_module = Names(taken).allocate(f"{project.name}_wiring")
    top_comment = header([target.file.relative_to(target.root).as_posix() for target in project.targets])

    linker = _Linker(program, wiring, wiring_module)
    linked = {path: linker.link(module) for path, module in sources.modules.items()}
    files = {place: linked[file] if file in linked else _read(file) for place, file in layout.files.items()}
    files |= {f"{folder}/.gitkeep": b"" for folder in layout.empty_folders}
    wiring_file = f"{layout.home}{wiring_module}.py"
    files[wiring_file] = f"{top_comment}\n{wiring.code}".encode()
    is_used_from_outside = any(name.endswith(".py") and not name.startswith(layout.home) for name in files)
    for name in (*layout.forwarded, *([wiring_module] if is_used_from_outside else [])):
        files[f"{name}.py"] = _forwarder(name, layout, top_comment)
    graphs = {target.graph_id or str(target): str(target) for target in project.targets}
    files[MANIFEST] = manifest(files, targets=graphs, wiring=wiring_file)
    return Emitted(dict(sorted(files.items())), wiring, wiring_file)


class _Linker:
    def __init__(self, program: Program, wiring: WiringText, wiring_module: str) -> None:
        self.program = program
        self.wiring_module = wiring_module
        self.plain: defaultdict[Module, list[tuple[WrittenBuilder, str]]] = defaultdict(list)
        for site, (module, written) in program.builders.plain.items():
            self.plain[module].append((written, wiring.entries[site]))
        # The stand-in finds only shapes whose wiring has been imported.
        builders = program.builders
        self.looking_up = {each.site.file for each in builders.stayed}
        self.looking_up |= {each.site.file for each in builders.unreached if each.site}
        if self.looking_up or program.setup.jit:
            self.looking_up |= {str(target.file) for target in program.project.targets}
        self.exported = _names_taken_from_modules(program.sources)

    def link(self, module: Module) -> bytes:
        has_api_imports = any(runtime_module(each.module) and not each.is_dynamic for each in module.imports)
        name = Names(module.index.identifiers).allocate(self.wiring_module)
        statement = f"import {self.wiring_module}" + (f" as {name}" if name != self.wiring_module else "")
        if module in self.plain:
            insertion = Insertion(statement)
        elif self._needs_setup(module):
            insertion = Insertion(f"{statement}  # noqa: F401 - sets the runtime up before the imports below")
        elif str(module.path) in self.looking_up:
            insertion = Insertion(f"{statement}  # noqa: F401 - the shapes that this module may build")
        elif has_api_imports:
            insertion = None
        else:
            return module.source
        builders = [(written, f"{name}.{entry}") for written, entry in self.plain.get(module, ())]
        exported = self.exported["*"] | self.exported[module.path.stem] | self.exported[module.path.parent.name]
        edits = plan_edits(module.index, builders, module.index.identifiers if "*" in exported else exported)
        return rewrite(module, edits, insertion)

    def _needs_setup(self, module: Module) -> bool:
        """Any module may be the first that is imported, and its imports may then be the first to ask for LangGraph."""
        setup, own_tops = self.program.setup, self.program.sources.own_tops
        outside = (each.top in API_PACKAGES or is_third_party(each, own_tops) for each in module.imports)
        return (setup.alias or setup.jit) and any(outside)


def _names_taken_from_modules(sources: Sources) -> defaultdict[str, set[str]]:
    """By a first-party module's last name, what others import from it or read on it."""
    taken = defaultdict(set)
    for module in sources.modules.values():
        for each in module.imports:
            if each.top in sources.own_tops and each.name:
                taken[each.module.rpartition(".")[2]].add(each.name)
        for node in module.index.nodes(ast.Attribute):
            if node.attr in ("START", "END", "StateGraph") and not module.index.api_name(node):
                taken["*"].add(node.attr)
    return taken


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise refusal(f"cannot copy this file: {error.strerror}", file, "Check its permissions.") from None


def _forwarder(name: str, layout: Layout, top_comment: str) -> bytes:
    templates = Environment(loader=PackageLoader("graphgen.templates", ""), undefined=StrictUndefined, trim_blocks=True)
    values = {"header": top_comment, "name": literal(name), "roots": literal(layout.roots)}
    return format_code(templates.get_template("forward.py.j2").render(values)).encode()
