"""One first-party module, read and indexed."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from graphgen.diagnostics import Site
from graphgen.link.imports import Import, imports_of
from graphgen.link.scopes import ModuleIndex
from graphgen.project.files import parse_python, read_bytes


@dataclass(frozen=True, eq=False)
class Module:
    path: Path
    source: bytes
    index: ModuleIndex
    imports: tuple[Import, ...]

    @classmethod
    def read(cls, path: Path, package: str) -> Module:
        source = read_bytes(path)
        index = ModuleIndex(parse_python(source, path))
        return cls(path, source, index, tuple(imports_of(index, package)))

    def site(self, line: int) -> Site:
        return Site(str(self.path), line)
