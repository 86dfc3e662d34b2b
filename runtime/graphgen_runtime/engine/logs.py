"""Log records, under LangGraph's logger names. Handlers on the logger "graphgen" get them too, and none twice."""

import logging
from logging import ERROR as ERROR
from logging import INFO as INFO
from logging import WARNING as WARNING
from typing import Any


def log(name: str, level: int, message: str, *values: Any, error: BaseException | None = None) -> None:
    """One logger takes the record up to the root's handlers: ours if the program has set it up, and else `name`."""
    first, second = logging.getLogger(name), logging.getLogger("graphgen")
    if second.handlers or second.level or second.filters or not second.propagate:
        first, second = second, first
    served = _handlers(first) if first.isEnabledFor(level) else []
    others = [each for each in _handlers(second) if each not in served + logging.root.handlers]
    if others and second.isEnabledFor(level):
        file, line, function, _ = second.findCaller(stacklevel=2)
        raised = (type(error), error, error.__traceback__) if error else None
        record = second.makeRecord(second.name, level, file, line, message, values, raised, function)
        for handler in others if second.filter(record) else ():
            if level >= handler.level:
                handler.handle(record)
    if served or not others:  # a record that finds no handler is printed to stderr
        first.log(level, message, *values, exc_info=error, stacklevel=2)


def _handlers(logger: logging.Logger) -> list[logging.Handler]:
    return logger.handlers + (_handlers(logger.parent) if logger.parent and logger.propagate else [])
