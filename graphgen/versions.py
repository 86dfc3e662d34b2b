"""What the compiler says about the installed releases of LangGraph and of the libraries around it."""

from __future__ import annotations

import ast
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module, metadata
from typing import TYPE_CHECKING

from graphgen.diagnostics import CompileError, Diagnostic, refusal
from graphgen_runtime.engine.supported import SUPPORTED, complaint, release

if TYPE_CHECKING:
    from graphgen.link.module import Module

LANGGRAPH = "1.2.9"

# The first release of LangGraph that behaves as the output does, and what a program from before it will notice.
_CHANGES = (
    ("0.4", 'invoke() returns the questions of a paused run under "__interrupt__".'),
    ("0.4", "A thread that this release saved is refused, until it has been continued once on LangGraph 1.x."),
    ("0.5", 'A checkpoint\'s metadata has no "writes".'),
    ("0.6", "An Interrupt has only value and id, and no resumable, ns or when."),
    ("1.0.6", "A run may take 10,007 steps, not 25: set recursion_limit if the program counts on being stopped."),
    ("1.1.7", 'Your own keys of config["configurable"] are not copied into config["metadata"].'),
)
_OTHER_CHANGES = "Faults that were mended between the two releases stay mended."
_FROM_LATER = "Of later releases, it has the fixes that docs/differences.md lists. A name that it lacks is an error."
_EVENTS_SINCE = "1.4"  # of langchain-core
# Of langgraph-checkpoint. An earlier in-memory saver cannot hold the checkpoints of LangGraph 1.x.
_STORAGE_SINCE = {"checkpoint.memory": "2.1", "DeltaChannel": "4.1"}


def installed(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def loaded() -> dict[str, str]:
    """In the trace's process: the release of each library in `SUPPORTED` that the program has imported."""
    return _suppliers(name for name, module in list(sys.modules.items()) if _is_itself(name, module))


def behind(error: BaseException) -> Iterator[Diagnostic]:
    """In the trace's process: the unsupported releases that may have caused an error. A failed import is not loaded."""
    running = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__))
    return _unsupported(loaded() | _suppliers(map(str, running)))


def broken_core() -> Diagnostic | None:
    """In the trace's process: whether langchain-core's own parts no longer fit, so that no Runnable can start.

    That follows a partial upgrade, or a patch that was written for another release.
    """
    if (configs := sys.modules.get("langchain_core.runnables.config")) is None:
        return None
    try:
        with import_module("langsmith.run_helpers").tracing_context(enabled=False):
            configs.get_callback_manager_for_config({})
    except TypeError as error:
        message = f"langchain-core {installed('langchain-core')} cannot start a run as it is loaded here: {error}"
        return Diagnostic(message, None, "Install it afresh, and upgrade or remove whatever patches it.")
    except Exception:  # a handler of the program's, which may need what only a deployment has
        pass
    return None


def check(versions: Mapping[str, str]) -> None:
    if found := list(_unsupported(versions)):
        raise CompileError(*found)


def check_storage(modules: Iterable[Module]) -> None:
    """For a program that gets its storage classes from langgraph-checkpoint, as one with another's saver does."""
    version = installed("langgraph-checkpoint")
    lacking = {part: since for part, since in _STORAGE_SINCE.items() if version and release(version) < release(since)}
    for module in modules:
        for each in module.imports:
            for part, since in lacking.items():
                if (
                    f".{part}." in f"{each.dotted}."
                    and each.top in ("langgraph", "graphgen")
                    and not each.is_for_typing
                ):
                    message = f"{each.dotted} needs langgraph-checkpoint {since} or later, and {version} is installed"
                    raise refusal(message, module.site(each.line), "Upgrade it, with the saver that depends on it.")


def _is_itself(name: str, module: object) -> bool:
    """The runtime answers to some of these names."""
    return name.startswith("lang") and getattr(module, "__name__", None) == name


def _suppliers(modules: Iterable[str]) -> dict[str, str]:
    dotted = [f"{module}." for module in modules]
    names = (name for name, (top, *_) in SUPPORTED.items() if any(each.startswith(f"{top}.") for each in dotted))
    # Before 0.3, `langgraph.prebuilt` was part of LangGraph itself.
    found = ((name, installed(name) or (name == "langgraph-prebuilt" and installed("langgraph"))) for name in names)
    return {name: version for name, version in found if version}


def _unsupported(versions: Mapping[str, str]) -> Iterator[Diagnostic]:
    for name in sorted(versions.keys() & SUPPORTED):
        if found := complaint(name, versions[name]):
            yield Diagnostic(found[0], None, found[1])


def missing_features(modules: Iterable[Module]) -> Iterator[Diagnostic]:
    """The calls that ask for a kind of stream which the installed langchain-core cannot give."""
    version = installed("langchain-core")
    if version is None or release(version) >= release(_EVENTS_SINCE):
        return
    for module in modules:
        for call in module.index.nodes(ast.Call):
            for keyword in call.keywords:
                if feature := _newer_stream(call, keyword):
                    message = f"{feature} needs langchain-core {_EVENTS_SINCE} or later, and {version} is installed"
                    yield Diagnostic(message, module.site(keyword.lineno), "Upgrade langchain-core.", "warning")


def _newer_stream(call: ast.Call, keyword: ast.keyword) -> str:
    given = [each.value for each in ast.walk(keyword.value) if isinstance(each, ast.Constant)]
    if keyword.arg == "version" and "v3" in given and getattr(call.func, "attr", "").endswith("stream_events"):
        return 'stream_events(version="v3")'
    return 'the stream mode "tools"' if keyword.arg == "stream_mode" and "tools" in given else ""


def other_langgraph() -> Iterator[Diagnostic]:
    """A note, if the program has so far run on another release than the one that its output follows."""
    version = installed("langgraph")
    if version is None or version == LANGGRAPH:
        return
    changes = [text for since, text in _CHANGES if release(version) < release(since)]
    changes.append(_OTHER_CHANGES if release(version) <= release(LANGGRAPH) else _FROM_LATER)
    message = f"LangGraph {version} is installed, and the output behaves as {LANGGRAPH} does"
    yield Diagnostic(message, None, "\n  ".join(changes), "note")
