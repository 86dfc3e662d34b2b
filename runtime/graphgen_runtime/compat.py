"""What `graphgen.compat` becomes in a compiled program, whose graphs are already compiled."""

from graphgen_runtime.aliases import install

__all__ = ["install"]
