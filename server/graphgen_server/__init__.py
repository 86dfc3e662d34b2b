"""Serves a compiled project to LangGraph's clients. Its public surface is the command: `python -m graphgen_server`."""

__version__ = "0.2.0"
