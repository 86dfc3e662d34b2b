"""The errors of loading stored data. LangGraph has no such module."""

from graphgen_runtime.engine.storage.format import StoredDataError, UnknownFormatError

__all__ = ["StoredDataError", "UnknownFormatError"]
