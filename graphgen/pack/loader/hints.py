"""Supplies the waiting names of an annotation, where Python's tools would look at the globals and no further.

`get_type_hints` of a class passes its module's globals as the locals. From 3.14, a plain name is looked up by hand.
"""

from __future__ import annotations

import sys

from .waiting import HOLDER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_FORWARDREF = 3  # of `annotationlib.Format`


def serve_typing(typing: Any) -> None:
    """Before 3.14."""
    evaluate = typing.ForwardRef._evaluate

    def _evaluate(self: Any, globalns: Any, localns: Any, *args: Any, **keywords: Any) -> Any:
        if localns is not globalns:
            _supply(localns, self.__forward_code__.co_names)
        return evaluate(self, globalns, localns, *args, **keywords)

    typing.ForwardRef._evaluate = _evaluate


def serve_annotationlib(annotationlib: Any) -> None:
    plain_evaluate, plain_call = annotationlib.ForwardRef.evaluate, annotationlib.call_annotate_function

    def evaluate(self: Any, *, globals: Any = None, locals: Any = None, **keywords: Any) -> Any:
        text, home = self.__forward_arg__, globals
        if home is None:
            owner = keywords.get("owner") or self.__owner__
            home = _of_module(self.__forward_module__) or self.__globals__ or _of_owner(owner)
        try:
            names = (text,) if text.isidentifier() else self.__forward_code__.co_names
        except SyntaxError:  # which is for Python to raise
            names = ()
        _supply(home, names)
        _supply(locals, names)
        return plain_evaluate(self, globals=globals, locals=locals, **keywords)

    def call_annotate_function(annotate: Any, format: int, *args: Any, **keywords: Any) -> Any:
        if format == _FORWARDREF and hasattr(annotate, "__code__"):  # it runs on a copy of the globals
            _supply(annotate.__globals__, annotate.__code__.co_names)
        return plain_call(annotate, format, *args, **keywords)

    annotationlib.ForwardRef.evaluate, annotationlib.call_annotate_function = evaluate, call_annotate_function


def _of_module(name: object) -> Any:
    return getattr(sys.modules.get(name), "__dict__", None) if isinstance(name, str) else None


def _of_owner(owner: Any) -> Any:
    if isinstance(owner, type):
        return _of_module(owner.__module__)
    return getattr(owner, "__dict__" if isinstance(owner, type(sys)) else "__globals__", None)


def _supply(namespace: Any, names: Iterable[str]) -> None:
    if type(namespace) is dict and HOLDER in namespace:
        namespace[HOLDER].supply(namespace, names)
