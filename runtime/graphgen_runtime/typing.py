"""Type variables that programs and libraries use in annotations."""

import sys
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import typing_extensions

    StateT = typing_extensions.TypeVar("StateT", default=Any)
    ContextT = typing_extensions.TypeVar("ContextT", default=Any)
    InputT = typing_extensions.TypeVar("InputT", default=StateT)
    OutputT = typing_extensions.TypeVar("OutputT", default=StateT)
else:
    StateT, ContextT, InputT, OutputT = map(TypeVar, ("StateT", "ContextT", "InputT", "OutputT"))
StateT_co = TypeVar("StateT_co", covariant=True)
StateT_contra = TypeVar("StateT_contra", contravariant=True)
ContextT_contra = TypeVar("ContextT_contra", contravariant=True)
NodeInputT = TypeVar("NodeInputT")
NodeInputT_contra = TypeVar("NodeInputT_contra", contravariant=True)


def _give_default(name: str, default: Any) -> None:
    """Libraries list these after variables that have a default, and leave them out of subscripts."""
    variable = globals()[name]
    if sys.version_info >= (3, 13):
        globals()[name] = TypeVar(name, contravariant=variable.__contravariant__, default=default)
    else:  # what typing_extensions reads, without the cost of importing it
        variable.__default__, variable.has_default = default, lambda: True


_give_default("ContextT", None)
_give_default("ContextT_contra", None)
_give_default("InputT", StateT)
_give_default("OutputT", StateT)
