"""`RemoteGraph`: a graph on a server, called through the clients of `langgraph-sdk`."""
