"""The name by which `graphgen.cli.check` still imports `refusals`."""

from graphgen.emit.refusals import no_graph

__all__ = ["no_graph"]
