"""The runtime's optional layers. A module that no layer claims is in the core, which every bundle has."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase

ALL = "all"


@dataclass(frozen=True)
class Layer:
    feature: str  # as an error names it
    modules: str  # patterns; each also claims what is below it
    words: str = ""  # a program with one of these in its code can reach the layer without importing it
    needs: str = ""  # the layers that it loads from inside its functions

    def claims(self, module: str) -> bool:
        return any(fnmatchcase(f"{module}.", f"{pattern}.*") for pattern in self.modules.split())


# A module belongs to the first layer that claims it.
LAYERS = {
    "sqlite": Layer("The SQLite saver or cache", "*.sqlite", needs="durable"),
    "cache": Layer(
        "The node cache", "cache engine.durable.caching", "cache_policy clear_cache aclear_cache", "policies"
    ),
    "durable": Layer(
        "Saving, pausing or reading a thread's state",
        "engine.durable engine.storage engine.xxh3 checkpoint values.snapshots",
        "checkpointer interrupt Interrupt NodeInterrupt __pregel_checkpointer",
        "subgraphs channels",
    ),
    "store": Layer("The store", "store values.store_ops"),
    "channels": Layer("A channel class or a managed value", "channels managed"),
    "policies": Layer("A retry, timeout or cache policy", "values.retry values.policies", "timeout step_timeout"),
    "builder": Layer("StateGraph", "engine.api.stand_in", "branches"),
    "late": Layer(
        "Wiring a shape that was not compiled",
        "engine.api.late engine.api.node_function engine.api.validate",
        needs="builder",
    ),
    "subgraphs": Layer("Looking for subgraphs", "engine.bridge.subgraphs", "get_subgraphs aget_subgraphs"),
    "drawing": Layer("get_graph()", "engine.drawing", "get_graph aget_graph", "subgraphs"),
    "executors": Layer("Running nodes on an Executor", "executors engine.executors", "graphgen_executors"),
    "langchain": Layer(
        "Working with LangChain",
        "engine.bridge engine.api.message_graph graph.message graph.ui stream callbacks _internal utils pregel._tools "
        "engine.remote pregel.remote engine.supported",
        "langchain_core langsmith stream_events astream_events astream_log as_tool with_retry with_fallbacks "
        "with_listeners get_input_jsonschema get_output_jsonschema get_context_jsonschema",
        "subgraphs",
    ),
    "functional": Layer("The functional API", "func engine.functional"),
    "compat": Layer(
        "This rarely used part of LangGraph's API",
        "__main__ v1 aliases engine.distribution compat engine.unsupported version pregel.* "
        "values.annotations values.tool_events "
        "engine.api.nodes engine.api.actions engine.api.attributes engine.api.branches engine.api.channel_views",
        "nodes channels managed branches trigger_to_nodes output_channels",
        "channels subgraphs",
    ),
}


# Any graph may load these, though they sit in a layer's package.
_CORE = frozenset(("checkpoint", "engine.bridge", "engine.bridge.runnable", "engine.bridge.tracing"))
_NEED_LANGCHAIN = ("engine.storage.messages", "channels.transcript")  # though they sit in another layer's package


def layer_of(module: str) -> str | None:
    if module in _CORE:
        return None
    if module.startswith(_NEED_LANGCHAIN):
        return "langchain"
    return next((name for name, layer in LAYERS.items() if layer.claims(module)), None)
