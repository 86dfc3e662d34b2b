"""`langgraph.utils.config`."""

from graphgen_runtime._internal._config import ensure_config, patch_configurable
from graphgen_runtime.config import get_config, get_store

__all__ = ["ensure_config", "get_config", "get_store", "patch_configurable"]
