"""The libraries' way into a packed folder: import them plainly, decide what waits, rewrite, and audit."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

from graphgen.build import Build
from graphgen.diagnostics import Diagnostic, did_you_mean, refusal, stage
from graphgen.pack import audit
from graphgen.pack.bytecode import storage, worth_compiling
from graphgen.pack.layout import Layout, marshalled, module_name
from graphgen.pack.libraries import Libraries
from graphgen.pack.loader.store import DEFERS_SCHEMAS, DEFINES, REWRITTEN
from graphgen.pack.plan import Plan, Seen, is_within
from graphgen.pack.program import imports_of
from graphgen.pack.rehearsal import rehearse
from graphgen.pack.rewrite import Rewriter
from graphgen.pack.trial import Trial
from graphgen_runtime.aliases import RUNTIME

_BUILT_BY_USE = ".__pydantic_complete__"  # any use of a model builds it, so only a call of its own is an effect


@dataclass(frozen=True)
class Outcome:
    files: dict[str, bytes]
    modules: int
    waiting: int  # the modules whose imports wait
    eager: Mapping[str, str]  # the modules that load when they always did, each with why
    undeferred: Mapping[str, str]  # those whose schemas are built at once
    has_old_pydantic: bool
    warnings: tuple[Diagnostic, ...]


class Packing:
    def __init__(self, build: Build, libraries: Libraries, eager: Collection[str], trial: Trial) -> None:
        self.build, self.libraries, self.eager, self.trial = build, libraries, eager, trial
        places = {module_name(place): place for place in sorted(libraries.files) if place.endswith(".py")}
        for package in eager:
            if package not in libraries.tops() and not any(is_within(name, package) for name in places):
                remedy = did_you_mean(package, libraries.tops()) or "--eager takes the name that is imported."
                raise refusal(f'no packed library has a package "{package}"', remedy=remedy)
        self.layout = Layout(libraries, {place for name, place in places.items() if self._is_kept(name)})
        self.places = {name: place for name, place in places.items() if place in self.layout.sources}
        self.modules = {*places}
        self.imports = [each for each in imports_of(build.files) if each.module.partition(".")[0] in self.layout.tops]

    def _is_kept(self, module: str) -> bool:
        return any(is_within(module, package) for package in self.eager)

    def run(self, program: Mapping[str, bytes]) -> Outcome:
        with stage("Watching the libraries' imports"):
            first, second = self._watch()
        notes = list(self._failed_imports(first["failures"]))
        seen = Seen(**{each.name: {**first, **second}[each.name] for each in fields(Seen)})
        expected = audit.Expected(first, second, counters=self._mentioning(b"sys.modules"))
        faults = audit.Faults()
        is_sound = False
        while not is_sound:
            plan = Plan(seen, self.layout.tops, [*self.eager, *faults.libraries], faults.modules)
            for_loader = plan.for_loader() | {"needs_alias": self.build.setup.alias}
            with stage("Rewriting imports"):
                code, flags = self._code(plan, faults.schemas)
            with stage("Checking names and schemas"):
                self.trial.place(self.layout.code_files(for_loader, code, flags))
                # In the ordinary order the most waits. In reverse, modules are entered as first uses may enter them.
                found = (self.trial.ask("audit", waits=True, modules=plan.traced[::step]) for step in (1, -1))
                is_sound = all(faults.accept(expected, each, excused=plan.kept) for each in found)
        with stage("Importing the packed program"):
            self.trial.place(program, self.build.executable)
            rehearsal = rehearse(self.trial, self.build, self.imports, self.libraries.left_out)
        with stage("Compressing"):
            loaded = {*rehearsal.loaded, *(name for name in self.build.trace.import_order if is_within(name, RUNTIME))}
            for name, flag in storage(plan, [name for name in self.places if self.places[name] in code], loaded):
                flags[self.places[name]] |= flag
            files = self.layout.plain | self.layout.code_files(for_loader, code, flags, is_final=True)
        reasons = {name: why for name, why in plan.reasons.items() if not is_within(name, RUNTIME)}
        return Outcome(
            files,
            modules=len(self.modules),
            waiting=sum(bool(each & REWRITTEN) for each in flags.values()),
            eager=dict(sorted((reasons | faults.libraries).items())),
            undeferred=dict(sorted(faults.schemas.items())),
            has_old_pydantic="pydantic.main" in plan.clean and not seen.locks_rebuild,
            warnings=(*notes, *rehearsal.notes),
        )

    def _watch(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Import what the trace loaded, and what the program's functions or a provider's name would."""
        modules = [name for name in self.build.trace.import_order if name.partition(".")[0] in self.layout.tops]
        named = [name for each in self.imports for name in (each.module, f"{each.module}.{each.name}")]
        modules += [name for name in (*named, *sorted(self.libraries.direct)) if name in self.modules]
        self._place_plainly(modules)
        ask = partial(self.trial.ask, subclassed=self._mentioning(b"__subclasses__"))
        first = ask("survey", modules=modules, libraries=self.modules)
        if first["seen_as_files"]:
            for place in first["seen_as_files"]:
                self.layout.show(place)
            self._place_plainly(first["clean"])
            first = ask("survey", modules=modules, libraries=self.modules)
        self._place_plainly(first["clean"])
        second = ask("blame", modules=modules + first["later"], changed=first["changed"])
        rebuilders = self._mentioning(b"model_rebuild")
        for name, deeds in second["effects"].items():
            if name not in rebuilders:
                deeds[:] = [each for each in deeds if not each[1].endswith(_BUILT_BY_USE)]
        return first, second

    def _mentioning(self, word: bytes) -> set[str]:
        return {name for name, place in self.places.items() if word in self.layout.sources[place]}

    def _place_plainly(self, modules: Collection[str]) -> None:
        code = {place: self.layout.bytecode(place) for place in map(self.places.get, modules) if place}
        self.trial.place(self.layout.plain | self.layout.code_files({}, code, {}), self.libraries.executable)

    def _failed_imports(self, failures: Mapping[str, str]) -> Iterator[Diagnostic]:
        """Others failed in the trace too, or want a library that is installed here and that nothing requires."""
        needed = {each.module for each in self.imports if each.is_plain} & {*self.build.trace.import_order}
        for module in sorted(needed & failures.keys()):
            message = f"the program imports {module}, which fails once it is packed: {failures[module]}"
            if not self._is_kept(module):
                remedy = (
                    f"Add what it lacks with --library NAME, or keep it as it is with: --eager {module.split('.')[0]}"
                )
                raise refusal(message, remedy=remedy)
            yield Diagnostic(message, None, "Check that the packed program starts.", "warning")

    def _code(self, plan: Plan, undeferred: Collection[str]) -> tuple[dict[str, bytes], Counter[str]]:
        """The bytecode and the flags of modules, by their places."""
        sizes = {name: len(self.layout.sources[place]) for name, place in self.places.items()}
        packages = {name for name, place in self.places.items() if place.endswith("/__init__.py")}
        code, flags = {}, Counter[str]()
        may_wait = (plan.clean - plan.untouched) & self.places.keys()
        for name in sorted(worth_compiling(plan, sizes, packages)):
            place = self.places[name]
            if name in may_wait and (rewritten := self._rewritten(plan, name, name in packages)):
                code[place], flags[place] = rewritten
            elif plain := self.layout.bytecode(place):
                code[place] = plain
        for name in may_wait.difference(undeferred):
            flags[self.places[name]] |= DEFERS_SCHEMAS
        return code, flags

    def _rewritten(self, plan: Plan, name: str, is_package: bool) -> tuple[bytes, int] | None:
        place = self.places[name]
        source = self.layout.sources[place]
        # A module that changes anything outside itself may do so by a class statement.
        is_quiet = not plan.seen.effects.get(name) and b"__subclasses__" not in source
        kinds = plan.seen.kinds.get(name, {}) if is_quiet else {}
        try:
            with warnings.catch_warnings(action="ignore"):
                rewriter = Rewriter(source, name, is_package, partial(plan.judge, name), kinds)
                code = rewriter.code(place)
        except RecursionError:
            return None
        return code and (marshalled(code), REWRITTEN | DEFINES * bool(rewriter.definitions))
