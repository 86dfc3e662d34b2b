"""Project discovery: from the targets on the command line to module names, import roots and environment."""

from graphgen.project.discovery import discover
from graphgen.project.model import Project, Target

__all__ = ["Project", "Target", "discover"]
