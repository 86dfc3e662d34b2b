"""Notes on what happened inside LangGraph during a call. They say which orders were left to chance."""

from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.pregel._runner import PregelRunner


def watch_langgraph(notes):
    def watching(tick):
        def watched(runner, tasks, **options):
            runner.width, runner.commands = len(tasks), 0
            if len(tasks) > 1:
                notes.add("parallel")
            return tick(runner, tasks, **options)

        return watched

    def commit(runner, task, error, commit=PregelRunner.commit):
        if isinstance(error, GraphBubbleUp):
            runner.commands += not isinstance(error, GraphInterrupt)
            if runner.commands > 1:
                notes.add("race")
        elif error is not None:
            is_handled = runner._should_route_to_error_handler(task)
            notes.add("handled" if is_handled else "race" if runner.width > 1 else "failed")
        return commit(runner, task, error)

    PregelRunner.tick, PregelRunner.atick = watching(PregelRunner.tick), watching(PregelRunner.atick)
    PregelRunner.commit = commit
