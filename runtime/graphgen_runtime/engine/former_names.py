"""Pickles, cache keys and checkpoints name a class by its module, so a class that has moved keeps its first name."""

import sys


def keep_module_name(former: str, *classes: type) -> None:
    """The package of `former` must import the classes' module: that is how the name is found in a new process."""
    sys.modules[former] = sys.modules[classes[0].__module__]
    for cls in classes:
        cls.__module__ = former
