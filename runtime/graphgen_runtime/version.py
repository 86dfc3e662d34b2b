"""The LangGraph release whose behaviour this runtime has. Libraries read it to choose their code paths."""

__version__ = "1.2.9"
