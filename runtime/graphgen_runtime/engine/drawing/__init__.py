"""`get_graph()`: a graph as nodes and edges to look at. It needs no third-party package."""
