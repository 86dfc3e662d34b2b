"""Trace: import the program in a child process, with `langgraph.*` served by graphgen, and see what it builds."""

from graphgen.trace.launch import trace
from graphgen.trace.results import Trace, TracedBuilder, TracedGraph

__all__ = ["Trace", "TracedBuilder", "TracedGraph", "trace"]
