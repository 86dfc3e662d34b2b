"""Lists and dicts that show what a wiring bakes in. A change to one could have no effect, so it raises."""

from __future__ import annotations

from typing import Any, NoReturn


def refuse_change(what: str) -> NoReturn:
    from graphgen_runtime.engine.unsupported import UnsupportedError

    raise UnsupportedError(f"changing {what}", "Change the state schema or the builder's calls, and compile again.")


class _Fixed:
    what: str

    def __init__(self, items: Any, what: str) -> None:
        super().__init__(items)  # type: ignore[call-arg]
        self.what = what

    def __reduce__(self) -> Any:
        plain = self.copy()  # type: ignore[attr-defined]
        return type(plain), (plain,)

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        refuse_change(self.what)

    __setitem__ = __delitem__ = clear = pop = _refuse


class FixedList(_Fixed, list[Any]):
    __iadd__ = __imul__ = append = extend = insert = remove = reverse = sort = _Fixed._refuse


class FixedDict(_Fixed, dict[Any, Any]):
    __ior__ = popitem = setdefault = update = _Fixed._refuse


def fixed_keys(keys: str | list[str], what: str) -> str | list[str]:
    return keys if isinstance(keys, str) else FixedList(keys, what)
