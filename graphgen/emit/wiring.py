"""The wiring's text: the trace's graphs lowered, rendered and formatted, with what the program needs set up."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

import black

from graphgen.diagnostics import Site
from graphgen.emit.output import MARK
from graphgen.link.builders import Builders
from graphgen.lower import lower
from graphgen.plan import Plan
from graphgen.render import render_wiring
from graphgen.render.text import comment
from graphgen.trace import TracedGraph
from graphgen_runtime import __version__
from graphgen_runtime.engine.core.shape import Shape

# Fixed, so that neither a config file nor the Python that runs the compiler changes the output.
_MODE = black.Mode(target_versions={black.TargetVersion.PY311})
# Two blank lines part top-level blocks, and black formats each the same alone as in the whole.
_BLOCK_START = re.compile(r"\n\n\n+(?=\S)")
_CHUNK_CHARACTERS = 20_000


@dataclass(frozen=True)
class Setup:
    alias: bool = False  # the runtime answers to `langgraph`
    real_storage: bool = False
    jit: bool = False  # every builder stays on the stand-in
    strict: bool = False  # no shape may be wired late


@dataclass(frozen=True)
class WiringText:
    code: str
    plans: tuple[Plan, ...]
    entries: dict[Site, str]  # the global that stands for each plain builder's constructor


def header(sources: Sequence[str]) -> str:
    named = comment(", ".join(dict.fromkeys(sources)))
    return f"{MARK} {__version__} from {named}. Do not edit: change the source and compile again."


def wiring_text(
    graphs: Sequence[TracedGraph], builders: Builders, setup: Setup, shared_with: Set[str] | None = None
) -> WiringText:
    """`shared_with` holds the names of the user's module, if the wiring goes into it."""
    kept: list[tuple[TracedGraph, Shape]] = []
    positions: dict[Site, int] = {}
    looked_up: set[Shape] = set()
    for graph in graphs:
        _, written = builders.plain.get(graph.site, (None, None))
        shape = graph.shape if written and written.has_literal_maps else graph.shape.with_live_routes()
        if written:
            positions[graph.site] = len(kept)
        elif shape in looked_up:
            continue
        else:
            looked_up.add(shape)
        kept.append((graph, shape))
    plan_names = _distinct_names([graph for graph, _ in kept])
    named = zip(kept, plan_names, strict=True)
    plans = [
        lower(shape, name, graph.names, graph.gotos, graph.site not in positions) for (graph, shape), name in named
    ]

    calls = [("answer_to_langgraph", "real_storage=True" * setup.real_storage)] if setup.alias else []
    calls += [("forbid_late_wiring", "")] if setup.strict else []
    rendered = render_wiring(plans, setup=calls, reserved=shared_with or (), inline=shared_with is not None)
    entries = {site: rendered.names[position] for site, position in positions.items()}
    return WiringText(format_code(rendered.code.strip()), tuple(plans), entries)


def _distinct_names(graphs: Sequence[TracedGraph]) -> Iterator[str]:
    """Projects call most of their graphs `graph`. Tell those apart by module or package, and the rest by number."""
    files: defaultdict[str, set[str]] = defaultdict(set)
    for graph in graphs:
        files[graph.name].add(graph.site.file)
    seen: Counter[str] = Counter()
    for graph in graphs:
        name, file = graph.name, Path(graph.site.file)
        if len(files[name]) > 1:
            is_telling = sum(Path(each).stem == file.stem for each in files[name]) == 1 and file.stem != "__init__"
            owner = file.stem if is_telling else graph.package or file.stem
            name = owner if name in owner.split("_") else f"{owner}_{name}"
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}_{seen[name]}"


def format_code(code: str) -> str:
    """black, a few blocks at a time: on a whole large file its time and memory grow faster than the file."""
    chunks = [""]
    for block in _BLOCK_START.split(code):
        if len(chunks[-1]) > _CHUNK_CHARACTERS and block.startswith("@"):
            chunks.append("")
        chunks[-1] += f"{block}\n\n\n"
    return "\n\n".join(black.format_str(chunk, mode=_MODE) for chunk in chunks)
