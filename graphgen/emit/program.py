"""The output's files: the user's modules linked to the wiring, and the rest copied."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from graphgen.diagnostics import refusal
from graphgen.emit.homes import Home, find_homes
from graphgen.emit.layout import Layout
from graphgen.emit.output import MANIFEST, SEAL, manifest, sealed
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
from graphgen_runtime import aliases

_END_OF_WIRING = "# The generated wiring ends here. The rest is the program, with its builders linked to it."


@dataclass(frozen=True)
class Program:
    project: Project
    graphs: Sequence[TracedGraph]
    sources: Sources
    builders: Builders
    setup: Setup
    langgraph_users: frozenset[str]  # the top-level names of the libraries that may import `langgraph`


@dataclass(frozen=True)
class Emitted:
    files: dict[str, bytes]
    wirings: dict[str, WiringText]  # by their place in the output; the first target's comes first

    @property
    def wiring_file(self) -> str:
        """The first that has a graph. Empty if the program needs no wiring."""
        return min(self.wirings, key=lambda file: not self.wirings[file].plans, default="")


def emit_file(program: Program, name: str) -> Emitted:
    (module,) = program.sources.modules.values()
    wiring = wiring_text(program.graphs, program.builders, program.setup, module.index.identifiers)
    plain = [(written, wiring.entries[site]) for site, (_, written) in program.builders.plain.items()]
    comments = [header([module.path.name]), SEAL, "# isort: skip_file"]
    if program.setup.alias:
        comments.append("# ruff: noqa: E402, RUF100")  # the alias must come before the program's imports
    insertion = Insertion(f"{wiring.code}\n\n{_END_OF_WIRING}", after_imports=not program.setup.alias, header=comments)
    linked = rewrite(module, plan_edits(module.index, plain, ()), insertion)
    return Emitted({name: sealed(linked)}, {name: wiring})


def emit_folder(program: Program, layout: Layout) -> Emitted:
    project, sources = program.project, program.sources
    top_comment = header([target.file.relative_to(target.root).as_posix() for target in project.targets])
    linker = _Linker(program, find_homes(project, sources, layout))
    linked = {path: linker.link(module) for path, module in sources.modules.items()}
    files = {place: linked[file] if file in linked else _read(file) for place, file in layout.files.items()}
    files |= {f"{folder}/.gitkeep": b"" for folder in layout.empty_folders}
    wirings = {home: linker.wirings[home] for home in dict.fromkeys(linker.homes.values()) if home in linker.wirings}
    files |= {home.file: f"{top_comment}\n{wiring.code}".encode() for home, wiring in wirings.items()}
    is_used_from_outside = any(name.endswith(".py") and not name.startswith(layout.home) for name in files)
    for name in (*layout.forwarded, *(home.name for home in wirings if is_used_from_outside and not home.package)):
        files[f"{name}.py"] = _forwarder(name, layout, top_comment)
    emitted = Emitted(files, {home.file: wiring for home, wiring in wirings.items()})
    graphs = {target.graph_id or str(target): str(target) for target in project.targets if not target.setting}
    server = {"server": project.server} if project.server else {}
    files[MANIFEST] = manifest(files, targets=graphs, wiring=emitted.wiring_file, **server)
    return replace(emitted, files=dict(sorted(files.items())))


class _Linker:
    def __init__(self, program: Program, homes: Mapping[Path, Home]) -> None:
        self.program = program
        self.homes = homes
        self.exported = _names_taken_from_modules(program.sources)
        self.targets = [target.file for target in program.project.targets]
        builders = program.builders
        # The stand-in finds only shapes whose wiring has been imported.
        self.looking_up: set[Path] = set()
        graphs: defaultdict[Home, list[TracedGraph]] = defaultdict(list)
        for graph in program.graphs:
            file = Path(graph.site.file)
            is_apart = file not in homes  # built by a script of --exercise, for the targets to find
            graphs[homes[self.targets[0] if is_apart else file]].append(graph)
            if graph.site not in builders.plain:
                self.looking_up.update(self.targets if is_apart else [file])
        with_shapes = {homes[file] for file in self.looking_up} & graphs.keys()
        self.looking_up.update(Path(each.site.file) for each in builders.unreached if each.site)
        self.looking_up = {file for file in self.looking_up if homes.get(file) in with_shapes}

        self.setting_up = {path for path, module in program.sources.modules.items() if self._needs_setup(module)}
        needed = dict.fromkeys([*graphs, *(homes[file] for file in sorted(self.setting_up))])
        self.wirings = {home: wiring_text(graphs[home], builders, program.setup) for home in needed}
        self.plain: defaultdict[Module, list[tuple[WrittenBuilder, str]]] = defaultdict(list)
        for site, (module, written) in builders.plain.items():
            self.plain[module].append((written, self.wirings[homes[module.path]].entries[site]))

    def link(self, module: Module) -> bytes:
        has_api_imports = any(runtime_module(each.module) and not each.is_dynamic for each in module.imports)
        home = self.homes[module.path]
        name = Names(module.index.identifiers).allocate(home.name)
        statement = home.import_statement(name)
        if module in self.plain:
            insertion = Insertion(statement)
        elif module.path in self.setting_up:
            insertion = Insertion(f"{statement}  # noqa: F401 - sets the runtime up before the imports below")
        elif module.path in self.looking_up:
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
        setup = self.program.setup
        if not setup.alias:
            return False
        if module.path in self.targets or names_api(module):
            return True
        for each in module.imports:
            if each.is_for_typing:
                continue
            if each.top in API_PACKAGES:
                if each.foreign_path or each.is_dynamic or setup.real_storage:
                    return True
            elif each.top in self.program.langgraph_users:
                return True
        return False


def names_api(module: Module) -> bool:
    """Whether a string names a module of LangGraph's, as for `mock.patch` or a plugin loader."""
    texts = (node.value for node in module.index.nodes(ast.Constant) if isinstance(node.value, str))
    return any(
        text.startswith("langgraph.") and text.split(".")[1] in aliases.ENGINE | aliases.STORAGE for text in texts
    )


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
