"""Savers and serializers."""

from graphgen_runtime.engine.storage import records  # noqa: F401 (stored data names it as a module of this package)
