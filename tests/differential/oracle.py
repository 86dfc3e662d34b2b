"""What the LangGraph workers change in LangGraph: they note its races, and mend faults that would hide other ones."""

import collections
import copy
import dataclasses
import sys

from langgraph._internal._constants import CONFIG_KEY_REPLAY_STATE
from langgraph.channels import NamedBarrierValue, NamedBarrierValueAfterFinish, Topic
from langgraph.errors import GraphBubbleUp, GraphInterrupt, InvalidUpdateError, ParentCommand
from langgraph.pregel import _algo, _loop, _utils, main
from langgraph.pregel._executor import AsyncBackgroundExecutor, BackgroundExecutor
from langgraph.pregel._loop import PregelLoop
from langgraph.pregel._runner import PregelRunner
from langgraph.runtime import RunControl
from langgraph.types import Command


def watch(notes):
    """Add to `notes` what happens during a call that leaves an order to chance."""

    askers = set()  # the tasks that have looked for an answer without an id, in this step of the root

    def scratchpad(parent, writes, task_id, *arguments, scratchpad=_algo._scratchpad):
        made = scratchpad(parent, writes, task_id, *arguments)

        def get_null_resume(consume=False):
            answer = made.get_null_resume(consume)
            if consume and sys._getframe(1).f_code.co_name == "interrupt":
                askers.add((task_id, answer is not None))
                if len({task for task, _ in askers}) > 1 and any(got for _, got in askers):
                    notes.add("two ask")
                if sum(got for _, got in askers) > 1:
                    notes.add("known fault")  # a task that starts after another has ended does not use its answer up
            return answer

        return dataclasses.replace(made, get_null_resume=get_null_resume)

    def watching(tick):
        def watched(runner, tasks, **options):
            runner.width, runner.commands = len(tasks), 0
            return tick(runner, tasks, **options)

        return watched

    def commit(runner, task, error, commit=PregelRunner.commit):
        race = "nested race" if "|" in task.config["configurable"]["checkpoint_ns"] else "race"
        if isinstance(error, TypeError) and isinstance(error.__context__, ParentCommand):
            notes.add("known fault")  # after a subgraph's Command.PARENT, an async router is called as a sync one
        if isinstance(error, ParentCommand):
            notes.add("commanded")
        if isinstance(error, GraphBubbleUp):
            runner.commands += not isinstance(error, GraphInterrupt)
            if runner.commands > 1:
                notes.add("nested race")
        elif error is not None and not runner._should_route_to_error_handler(task):
            notes.add(race if runner.width > 1 else "failed")
        elif error is not None:
            notes.add("handled")
        return commit(runner, task, error)

    def first(loop, first=PregelLoop._first, **arguments):
        if isinstance(loop.input, Command) and not loop.checkpoint["channel_versions"]:
            notes.add("known fault")  # a Command that starts a thread is applied twice
        if isinstance(loop.input, Command) and loop.checkpoint_metadata.get("source") in ("update", "fork"):
            place = {key: loop.checkpoint_config["configurable"][key] for key in ("thread_id", "checkpoint_ns")}
            if loop.checkpointer.get({"configurable": place})["id"] != loop.checkpoint["id"]:
                notes.add("known fault")  # it is saved against a fork that a run has left, and reaches its replays
        return first(loop, **arguments)

    def tick(loop, tick=PregelLoop.tick):
        goes_on = tick(loop)
        if loop.is_nested:
            notes.add("nested")
        else:
            askers.clear()
        if len(loop.tasks) > 1:
            notes.add("parallel")
        return goes_on

    def request_drain(control, *reason, request_drain=RunControl.request_drain):
        notes.add("drained")
        request_drain(control, *reason)

    def after_tick(loop, after_tick=PregelLoop.after_tick):
        try:
            return after_tick(loop)
        except InvalidUpdateError:
            notes.add("conflict")
            raise

    PregelRunner.tick, PregelRunner.atick = watching(PregelRunner.tick), watching(PregelRunner.atick)
    PregelRunner.commit, PregelLoop.tick, PregelLoop.after_tick = commit, tick, after_tick
    PregelLoop._first, _algo._scratchpad, RunControl.request_drain = first, scratchpad, request_drain


def record_deltas(values):
    """Put in `values` what the delta channel held at each checkpoint. LangGraph's saved writes may rebuild another."""

    def create_checkpoint(checkpoint, channels, *arguments, create_checkpoint=_loop.create_checkpoint, **keywords):
        created = create_checkpoint(checkpoint, channels, *arguments, **keywords)
        if channels and "delta" in channels and channels["delta"].is_available():
            values[created["id"]] = list(channels["delta"].get())
        return created

    # Each step of a bulk update reads back the checkpoint that the step before it made.
    def as_recorded(checkpoint, channels, managed):
        if checkpoint["id"] in values:
            channels["delta"].value = list(values[checkpoint["id"]])
        return channels, managed

    def load(specs, checkpoint, load=main.channels_from_checkpoint, **keywords):
        return as_recorded(checkpoint, *load(specs, checkpoint, **keywords))

    async def aload(specs, checkpoint, aload=main.achannels_from_checkpoint, **keywords):
        return as_recorded(checkpoint, *await aload(specs, checkpoint, **keywords))

    _loop.create_checkpoint = main.create_checkpoint = create_checkpoint
    main.channels_from_checkpoint, main.achannels_from_checkpoint = load, aload


class NothingToSave:
    def result(self):
        pass

    def __await__(self):
        return iter(())


def mend():
    # These hand their own list or set to a background save, and change it in the next step.
    for channel in (Topic, NamedBarrierValue, NamedBarrierValueAfterFinish):
        channel.checkpoint = lambda self, checkpoint=channel.checkpoint: copy.deepcopy(checkpoint(self))
    # Under durability="sync", a subgraph with checkpointer=False waits for a save that it never started.
    PregelLoop._put_checkpoint_fut = NothingToSave()

    # 1.2.9 raises an error that a handler took when the run ends. 1.3.6 does not, but it may have forked.
    handled = collections.deque(maxlen=1000)

    def commit(runner, task, error, commit=PregelRunner.commit):
        if error is not None and runner._should_route_to_error_handler(task):
            handled.append(error)
        return commit(runner, task, error)

    def forgetting_handled(leave):
        def left(executor, *raised):
            for job in [job for job in executor.tasks.copy() if job.done() and not job.cancelled()]:
                if job.exception() in handled:
                    executor.tasks.pop(job, None)
            return leave(executor, *raised)

        return left

    PregelRunner.commit = commit
    BackgroundExecutor.__exit__ = forgetting_handled(BackgroundExecutor.__exit__)
    AsyncBackgroundExecutor.__aexit__ = forgetting_handled(AsyncBackgroundExecutor.__aexit__)

    # A resumed step runs an error handler again, though it had finished.
    def resume_handlers(loop, resume_handlers=PregelLoop._resume_error_handlers_if_applicable):
        known = set(loop.tasks)
        resume_handlers(loop)
        loop._reapply_writes_to_succeeded_nodes({key: task for key, task in loop.tasks.items() if key not in known})

    PregelLoop._resume_error_handlers_if_applicable = resume_handlers

    # Under durability="exit", a replay winds subgraphs back to another checkpoint than the one that it starts from.
    def first(loop, first=PregelLoop._first, **arguments):
        source = loop.checkpoint_metadata.get("source")
        updated = first(loop, **arguments)
        if source not in ("update", "fork") and loop.checkpoint_metadata.get("source") == "fork" and not loop.is_nested:
            loop.config["configurable"][CONFIG_KEY_REPLAY_STATE].checkpoint_id = loop.checkpoint_id_saved
        return updated

    PregelLoop._first = first

    # 1.2.9 raises a lone task's error before it streams the task's result. 1.3.6 does not, but it may have forked.
    def tick(runner, tasks, tick=PregelRunner.tick, **options):
        try:
            yield from tick(runner, tasks, **options)
        except Exception as error:
            if not isinstance(error, GraphBubbleUp):
                yield
            raise

    async def atick(runner, tasks, atick=PregelRunner.atick, **options):
        try:
            async for _ in atick(runner, tasks, **options):
                yield
        except Exception as error:
            if not isinstance(error, GraphBubbleUp):
                yield
            raise

    PregelRunner.tick, PregelRunner.atick = tick, atick


def hurry():
    """1.2.9 parses the source of every node to look for a subgraph. Each of a program's has "graph" in its name."""

    def get_function_nonlocals(function, search=_utils.get_function_nonlocals):
        code = getattr(function, "__code__", None)
        has_none = code and not code.co_freevars and not any("graph" in name for name in code.co_names)
        return [] if has_none else search(function)

    _utils.get_function_nonlocals = get_function_nonlocals
