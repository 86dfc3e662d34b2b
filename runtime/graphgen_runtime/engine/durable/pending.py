"""The writes that were saved against a checkpoint, read back by task."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from graphgen_runtime.engine.core.writes import Write
from graphgen_runtime.engine.names import ERROR, ERROR_SOURCE_NODE, INTERRUPT, NULL_TASK_ID, RESUME


class Outcome:
    """How far one task got. It has finished if it has `writes`, whatever an earlier try left beside them."""

    writes: Sequence[Write] = ()
    answers: Sequence[Any] = ()
    interrupts: tuple[Any, ...] = ()
    error: Any = None
    is_handled = False  # its error went to a handler

    def add(self, channel: str, value: Any) -> None:
        if channel == INTERRUPT:
            self.interrupts = tuple(value) if isinstance(value, (list, tuple)) else (value,)
        elif channel == RESUME:
            self.answers = value if isinstance(value, list) else [value]
        elif channel == ERROR:
            self.error = value
        elif channel == ERROR_SOURCE_NODE:
            self.is_handled = True
        elif isinstance(self.writes, list):
            self.writes.append((channel, value))
        else:
            self.writes = [(channel, value)]


NOTHING = Outcome()


class Pending:
    def __init__(self, saved: Iterable[tuple[Any, str, Any]] | None) -> None:
        self.tasks: dict[str, Outcome] = {}
        self.callers_writes: list[Write] = []  # of the Commands that earlier runs were given
        self.answer: Any = None  # one that came without an interrupt id
        for task_id, channel, value in saved or ():
            if task_id != NULL_TASK_ID:
                self.tasks.setdefault(str(task_id), Outcome()).add(channel, value)
            elif channel == RESUME:
                self.answer = value
            else:
                self.callers_writes.append((channel, value))

    def of(self, task_id: str) -> Outcome:
        return self.tasks.get(task_id, NOTHING)

    def open_questions(self) -> set[str]:
        waiting = (task for task in self.tasks.values() if not (task.writes or task.is_handled))
        return {pause.id for task in waiting for pause in task.interrupts}

    def unused_answer(self) -> Any:
        """The stored bare answer, unless a task has taken it: it must not also answer that task's next question."""
        if self.answer is None:
            return None
        taken = (task.answers[-1] for task in self.tasks.values() if task.answers)
        return None if any(_same(answer, self.answer) for answer in taken) else self.answer

    def forget_answers(self) -> None:
        self.answer = None
        for task in self.tasks.values():
            task.answers = ()


def _same(first: Any, second: Any) -> bool:
    try:
        return bool(first == second)
    except ValueError:  # arrays compare item by item
        return repr(first) == repr(second)
