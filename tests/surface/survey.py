"""Prints each public name that the installed LangGraph has and graphgen lacks. It runs on either oracle."""

import inspect
import logging
import operator
import warnings
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typing_extensions import TypedDict

# Other distributions, which run on top of graphgen.
ON_TOP = ("prebuilt", "checkpoint.postgres", "store.postgres", "cache.redis")


class State(TypedDict):
    log: Annotated[list, operator.add]


def public(names):
    return {name for name in names if not name.startswith("_")}


def module_paths():
    for folder in map(Path, import_module("langgraph").__path__):
        for file in folder.rglob("*.py"):
            parts = [part for part in file.relative_to(folder).with_suffix("").parts if part != "__init__"]
            if public(parts) == set(parts) and not ".".join(parts).startswith(ON_TOP):
                yield ".".join(parts)


def exports(module):
    """Its `__all__`, or else the classes and functions that it defines."""
    defined = (name for name, value in vars(module).items() if getattr(value, "__module__", 0) == module.__name__)
    return public(getattr(module, "__all__", None) or defined)


def members(kind):
    """Without slots: an instance may have those attributes though its class does not."""
    return [name for name in public(dir(kind)) if not inspect.ismemberdescriptor(getattr(kind, name, None))]


def objects(package):
    def find(path):
        module, _, name = path.rpartition(".")
        return getattr(import_module(f"{package}.{module}"), name)

    builder = find("graph.StateGraph")(State).add_node("a", lambda state: {}).set_entry_point("a")
    graph = builder.add_conditional_edges("a", lambda state: "__end__").compile()
    return {
        "builder": builder,
        "builder.nodes[name]": builder.nodes["a"],
        "builder.branches[source][name]": builder.branches["a"]["condition"],
        "graph": graph,
        "graph.nodes[name]": graph.nodes["a"],
        "graph.nodes[name].bound": graph.nodes["a"].bound,
        "graph.channels[key]": graph.channels["log"],
        "InMemorySaver()": find("checkpoint.memory.InMemorySaver")(),
        "InMemoryStore()": find("store.memory.InMemoryStore")(),
        "InMemoryCache()": find("cache.memory.InMemoryCache")(),
    }


def gaps():
    for path in module_paths():
        try:
            ours = import_module(f"graphgen_runtime.{path}")
        except ModuleNotFoundError:
            yield f"langgraph.{path}"
            continue
        theirs = import_module(f"langgraph.{path}")
        for name in exports(theirs):
            if not hasattr(ours, name):
                yield f"langgraph.{path}.{name}"
            elif inspect.isclass(kind := getattr(theirs, name)) and kind.__module__.startswith("langgraph."):
                if name not in ("Pregel", "PregelProtocol", "CompiledStateGraph", "StateGraph", "MessageGraph"):
                    yield from (f"{name}.{each}" for each in members(kind) if not hasattr(getattr(ours, name), each))
    ours = objects("graphgen_runtime")
    for label, theirs in objects("langgraph").items():
        yield from (f"{label}.{name}" for name in public(dir(theirs)) if not hasattr(ours[label], name))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    print(*sorted(set(gaps())), sep="\n")
