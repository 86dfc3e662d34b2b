"""`langgraph.pregel.remote`. Libraries import `RemoteGraph` to test for it; it does not run here."""

from typing import Any

from graphgen_runtime.engine.unsupported import UnsupportedGraph


class RemoteException(Exception):
    pass


class RemoteGraph(UnsupportedGraph):
    path = "pregel.remote.RemoteGraph"

    def __init__(self, assistant_id: str, /, *, name: str | None = None, **connection: Any) -> None:
        self.assistant_id = assistant_id
        self.name = name or assistant_id
