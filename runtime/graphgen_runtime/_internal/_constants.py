"""`langgraph._internal._constants`."""

from graphgen_runtime.constants import *  # noqa: F403
