#!/usr/bin/env python3
"""Plot the output of `run.py --json`, read from standard input. It needs matplotlib."""

import argparse
import json
import sys

import matplotlib.pyplot as plt

SERIES = (
    ("second", "LangGraph 1.3.6", "#999999", "s"),
    ("wall", "graphgen", "#1f6feb", "o"),
    ("floor", "a plain Python loop", "#d9822b", "|"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", help="the file to write, such as docs/images/benchmarks.png")
    picture = parser.parse_args().picture
    rows = sorted(json.load(sys.stdin)["workloads"], key=lambda row: (row["kind"], row["ratio"]["wall"]))
    figure, axes = plt.subplots(figsize=(8, 7), layout="constrained")
    for place, row in enumerate(rows):
        ratio = row["ratio"]["wall"]
        axes.plot([1, ratio], [place, place], color="#c8dcfa", zorder=1)
        axes.annotate(f"{ratio:.3g}x", (ratio, place), xytext=(6, -3), textcoords="offset points", fontsize=8)
    for key, label, color, marker in SERIES:
        if points := [(row["ratio"][key], place) for place, row in enumerate(rows) if key in row["ratio"]]:
            axes.scatter(*zip(*points, strict=True), label=label, color=color, marker=marker, zorder=2)
    axes.set_yticks(range(len(rows)), [f"{row['kind']}: {row['name']}" for row in rows], fontsize=9)
    axes.set(xscale="log", xlabel="times as fast as LangGraph 1.2.9")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.grid(axis="x", color="#eeeeee")
    axes.set_axisbelow(True)
    axes.legend(loc="lower right")
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main()
