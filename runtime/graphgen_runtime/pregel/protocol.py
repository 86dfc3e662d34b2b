"""`langgraph.pregel.protocol`. Every graph that runs here is a `Pregel`."""

from graphgen_runtime.pregel import Pregel

PregelProtocol = Pregel
