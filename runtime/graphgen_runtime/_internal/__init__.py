"""The private paths of LangGraph that its own libraries, and some others, import."""
