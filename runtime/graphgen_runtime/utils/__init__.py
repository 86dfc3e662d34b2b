"""`langgraph.utils`: old import paths."""
