"""A long-lived process that runs programs on one engine: `python -m tests.differential.worker ENGINE`."""

import asyncio
import copy
import functools
import gc
import importlib
import inspect
import itertools
import linecache
import logging
import pickle
import sys
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

from tests.differential import kit, observe
from tests.differential.accepted import without_used_answers
from tests.differential.calls import LEAVE_AFTER, THREAD, fill_in
from tests.differential.programs import HEADER, IN_SQLITE
from tests.support.process import serve

LOOK = f"graph.get_state({THREAD}, subgraphs=True)"


class Worker:
    def __init__(self, engine):
        self.loop = asyncio.new_event_loop()
        self.threads = ThreadPoolExecutor()
        self.loop.set_default_executor(self.threads)
        self.notes, self.deltas = set(), {}
        sys.modules["kit"] = kit
        self.is_oracle = engine == "langgraph"
        if self.is_oracle:
            from tests.differential import oracle

            oracle.watch(self.notes)
            oracle.record_deltas(self.deltas)
            oracle.mend()
            oracle.hurry()
        elif engine == "graphgen":
            importlib.import_module("graphgen.compat").install()
        elif engine == "late":
            importlib.import_module("graphgen_runtime.aliases").install()
        else:  # a folder of compiled programs
            sys.path.insert(0, engine)

    def load(self, source, module=None):
        """The outcome of building the graphs."""
        self.tables = {}, {}, {}
        try:
            if module:
                self.names = vars(importlib.import_module(module))
            else:
                self.names = vars(sys.modules.setdefault("program", types.ModuleType("program")))
                self.names.clear()
                self.names.update(imported(), __name__="program")
                remember_source(source)
                exec(compile(source, "<program>", "exec"), self.names)
        except Exception as error:
            return observe.describe(error)
        return None if "graph" in self.names else "no graph"

    def lead(self, source, calls, module):
        """Make the calls in turn, and look at the thread after each one that changes it."""
        if refusal := self.load(source, module):
            return refusal
        steps = []
        for number, call in enumerate(calls):
            try:
                call = fill_in(call, self.names["graph"], number)
            except Exception:  # the thread cannot be read, which the last look has shown
                break
            steps.append(self.observe(number, call))
            if kit.has_run_away():
                return steps[:-1]
            if steps[-1]["seen"]["stored"]:
                steps.append(self.observe(number, LOOK))
        return steps

    def follow(self, source, steps):
        """Make each call on the thread as the leader had it, so that one difference does not bring on others."""
        if refusal := self.load(source.replace(IN_SQLITE, "InMemorySaver()")):
            return refusal
        followed = []
        for number, call, before in steps:
            if saver := self.names.get("saver"):
                self.tables = without_used_answers(before, saver.serde.loads_typed)
                observe.restore(saver, self.tables)
            followed.append({**self.observe(number, call), "before": None})
        return followed

    def readable(self, saver):
        """A saver in memory with the same content. Ours saves another way once its tables have been looked at."""
        if hasattr(saver, "conn"):
            saver.setup()  # a shrunk program may never have used it
            return observe.from_sqlite(saver.conn, self.names["InMemorySaver"]())
        return saver if self.is_oracle else pickle.loads(pickle.dumps(saver))

    def wait_for_threads(self):
        """Cancelling a plain node does not stop its thread, whose visits would count for the next call."""
        self.threads.shutdown()
        self.threads = ThreadPoolExecutor()
        self.loop.set_default_executor(self.threads)

    def observe(self, number, call):
        before, saver = self.tables, self.names.get("saver")
        kit.begin(number, call)
        self.notes.clear()
        self.deltas.clear()
        chunks, result, error = [], None, None
        most = int(call.partition(LEAVE_AFTER)[2] or sys.maxsize)
        try:
            result = eval(call, self.names)
            if inspect.isawaitable(result) or inspect.isasyncgen(result):
                result = self.loop.run_until_complete(finish(result, chunks, most))
            elif inspect.isgenerator(result):
                chunks.extend(map(copy.deepcopy, itertools.islice(result, most)))
                result = result.close()
        except Exception as raised:
            result, error = None, observe.describe(raised)
            self.notes.add("raised")
        if error or len(chunks) == most:
            self.wait_for_threads()
        if saver and "get_state" not in call:
            saver = self.readable(saver)
            self.tables = observe.export(saver)
        observer = observe.Observer(saver, before, self.tables, keeps_ids="get_state" in call)
        seen = {
            "error": error,
            "result": observer.plain(result),
            "keys": list(result) if isinstance(result, dict) and "invoke" in call else None,
            "chunks": observer.plain(chunks),
            "visits": list(kit.visits),
            "places": sorted(kit.places),
            "stored": observer.stored(self.deltas),
            "context": kit.mark.get(),
        }
        return {"number": number, "call": call, "before": before, "seen": seen, "notes": set(self.notes)}


async def finish(started, chunks, most):
    kit.caller_task = asyncio.current_task()
    if inspect.isawaitable(started):
        return await started
    async for chunk in started:
        chunks.append(copy.deepcopy(chunk))
        if len(chunks) == most:
            await started.aclose()


@functools.cache
def imported():
    names = {}
    exec(HEADER, names)
    gc.freeze()  # or each full collection would walk all the modules
    return names


def remember_source(text):
    """LangGraph finds a node's subgraph by reading the node's source."""
    linecache.cache["<program>"] = (len(text), None, text.splitlines(keepends=True), "<program>")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    gc.set_threshold(20_000)
    worker = Worker(sys.argv[1])
    serve(lambda method, *arguments: getattr(worker, method)(*arguments))
