"""The life of a run: from the request, through the graph, to its end."""
