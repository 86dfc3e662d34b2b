"""Summarize web server logs: parse each file in parallel, rank errors and latency side by side, then report.

python log_report.py [ACCESS_LOG ...]     # lines of "METHOD PATH STATUS MILLISECONDS"; with none, a sample
"""

import operator
import sys
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Annotated, TypedDict

from langgraph.errors import NodeError
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, RetryPolicy, Send

SAMPLE = {
    "web-1.log": "GET /cart 200 31\nPOST /pay 502 950\nGET /cart 200 45\nPOST /pay 200 410",
    "web-2.log": "GET /search 500 120\nPOST /pay 502 1020\nGET /search 200 88",
}


class Report(TypedDict, total=False):
    files: list[str]
    requests: Annotated[list[tuple[str, int, int]], operator.add]
    skipped: Annotated[list[str], operator.add]
    errors: list[tuple[str, int]]
    latency: dict[str, float]
    text: str


class Job(TypedDict):
    file: str


def each_file(report: Report):
    return [Send("parse", {"file": file}) for file in report["files"]]


def parse(job: Job):
    text = SAMPLE.get(job["file"]) or Path(job["file"]).read_text(encoding="utf-8")
    rows = (line.split() for line in text.splitlines())
    return {"requests": [(path, int(status), int(millis)) for _, path, status, millis in rows]}


def skip(job: Job, error: NodeError):
    # A handler has no edges of its own, so it says where the run goes on.
    return Command(update={"skipped": [f"{job['file']}: {error.error}"]}, goto=["rank_errors", "rank_latency"])


def rank_errors(report: Report):
    return {"errors": Counter(path for path, status, _ in report["requests"] if status >= 500).most_common(3)}


def rank_latency(report: Report):
    times: dict[str, list[int]] = {}
    for path, _, millis in report["requests"]:
        times.setdefault(path, []).append(millis)
    return {"latency": {path: median(found) for path, found in sorted(times.items())}}


def write_report(report: Report):
    lines = [f"{len(report['requests'])} requests"]
    lines += [f"errors   {path}: {count}" for path, count in report["errors"]]
    lines += [f"median   {path}: {millis:g} ms" for path, millis in report["latency"].items()]
    lines += [f"skipped  {reason}" for reason in report["skipped"]]
    return {"text": "\n".join(lines)}


builder = StateGraph(Report)
builder.add_node(parse, retry_policy=RetryPolicy(retry_on=TimeoutError), error_handler=skip)
builder.add_node(rank_errors)
builder.add_node(rank_latency)
builder.add_node(write_report)
builder.add_conditional_edges(START, each_file, ["parse"])
builder.add_edge("parse", "rank_errors")
builder.add_edge("parse", "rank_latency")
builder.add_edge(["rank_errors", "rank_latency"], "write_report")
builder.add_edge("write_report", END)
graph = builder.compile()

if __name__ == "__main__":
    print(graph.invoke({"files": sys.argv[1:] or list(SAMPLE)})["text"])
