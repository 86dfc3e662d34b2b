"""The views of `get_graph()` that langchain-core makes: JSON, ASCII and Graphviz."""

from typing import Any

from langchain_core.runnables import Runnable, RunnablePassthrough, graph

from graphgen_runtime.engine.bridge.callable import RunnableCallable
from graphgen_runtime.engine.names import START


def langchain_graph(drawn: Any) -> graph.Graph:
    nodes = {id: graph.Node(id, node.name, _as_runnable(node), node.metadata) for id, node in drawn.nodes.items()}
    return graph.Graph(nodes, [graph.Edge(*edge) for edge in drawn.edges])


def _as_runnable(node: Any) -> Any:
    if node.name == START:
        return RunnablePassthrough()
    if node.data is None or isinstance(node.data, Runnable):
        return node.data
    return RunnableCallable(node.data, name=node.name)


def as_yaml(settings: dict[str, Any]) -> str:
    import yaml  # type: ignore[import-untyped]  # it comes with langchain-core

    return yaml.dump(settings, default_flow_style=False)
