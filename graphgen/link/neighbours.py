"""What the program's modules take from each other."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence

from graphgen.link.module import Module

_Name = tuple[str, ...]  # the end of a module's path: all of it for a relative import


class Neighbours:
    def __init__(self, modules: Sequence[Module]) -> None:
        self.modules = modules
        # By a module and one of its globals: the imported names and the attributes that stand for it elsewhere.
        self.takers: defaultdict[tuple[Module, str], list[tuple[Module, ast.AST]]] = defaultdict(list)
        self.star_takers: defaultdict[Module, list[Module]] = defaultdict(list)
        self.handled_whole: set[Module] = set()  # as in `vars(module)`, so that any of its globals may be read
        self._imported: defaultdict[Module, set[Module]] = defaultdict(set)
        self._named: dict[_Name, list[Module]] = {}
        for module in modules:
            parts = (module.path.parent if module.path.stem == "__init__" else module.path.with_suffix("")).parts
            for first in range(len(parts)):
                self._named.setdefault(parts[first:], []).append(module)
        for module in modules:
            self._read(module)

    def takers_of(self, module: Module, name: str) -> list[tuple[Module, ast.AST]]:
        found = list(self.takers.get((module, name), ()))
        for taker in (starring := list(self.star_takers.get(module, ()))):
            starring += [each for each in self.star_takers.get(taker, ()) if each not in starring]
            found += self.takers.get((taker, name), ())
            if name in taker.index.identifiers:
                index = taker.index
                named = (node for node in index.nodes(ast.Name) if node.id == name)
                found += [(taker, node) for node in named if index.variable(node).owner is index.tree][:1]
        return found

    def imported_by(self, module: Module) -> set[Module]:
        """Directly or not, and in functions too."""
        found, pending = set[Module](), [module]
        while pending:
            new = self._imported[pending.pop()] - found
            found |= new
            pending += new
        return found

    def _read(self, module: Module) -> None:
        for statement in module.index.nodes(ast.Import, ast.ImportFrom):
            for alias in statement.names:
                name: _Name = tuple(alias.name.split("."))
                if isinstance(statement, ast.Import):
                    self._imported[module].update(self._named.get(name, ()))
                    self._follow(module, alias, name if alias.asname else name[:1])
                    continue
                folder = module.path.parts[: -statement.level] if statement.level else ()
                home = (*folder, *filter(None, (statement.module or "").split(".")))
                self._imported[module].update(self._named.get(home + name) or self._named.get(home, ()))
                for giver in self._named.get(home, ()):
                    if alias.name == "*":
                        self.star_takers[giver].append(module)
                    else:
                        self.takers[giver, alias.name].append((module, alias))
                self._follow(module, alias, home + name)
        for each in module.imports:
            if each.is_dynamic:
                named = self._named.get(tuple(each.module.split(".")), ())
                self._imported[module].update(named)
                self.handled_whole.update(named)

    def _follow(self, module: Module, alias: ast.alias, imported: _Name) -> None:
        """Note the attributes that are read on an imported module, and on the modules inside it."""
        node: ast.AST
        for node in module.index.variable(alias).mentions:
            name = imported
            while isinstance(attribute := module.index.parent[node], ast.Attribute):
                for giver in self._named.get(name, ()):
                    self.takers[giver, attribute.attr].append((module, attribute))
                node, name = attribute, (*name, attribute.attr)
            self.handled_whole.update(self._named.get(name, ()))
