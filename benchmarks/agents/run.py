"""Real agents on LangGraph, bundled, and packed: start, memory, a turn and size. Linux only. See docs/pack.md.

    python benchmarks/agents/run.py [--rounds 10] [AGENT ...]

Each side is a folder with only the distributions that it needs, and their bytecode. It runs under `python -I -S`.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from graphgen.emit.installed import Installed

HERE = Path(__file__).resolve().parent
AGENTS = {  # with what each needs on LangGraph
    "tool_loop": ["langgraph", "langchain-openai", "langgraph-checkpoint-sqlite"],
    "streamed_agent": ["langchain", "langchain-openai"],
}
COLUMNS = {"start": "First answer, ms", "memory": "Memory, MB", "turn": "Turn, ms", "size": "Size, MB"}
TURNS = 10
WORKER = f"""
import gc, sys, time
sys.path.insert(0, sys.argv[1])
turn = __import__(sys.argv[2]).turn
answers, start = [turn("first", "When does my train go?")], time.process_time()
memory = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
gc.collect()  # one that the start is owed would take as long as ten turns, on whichever side it happened to fall
began = time.process_time()
answers += [turn("second", f"And train {{number}}?") for number in range({TURNS})]
each = (time.process_time() - began) / {TURNS}
print(__import__("json").dumps(dict(start=start * 1e3, memory=memory / 1024, turn=each * 1e3, answers=answers)))
"""


def install(names: Iterable[str], folder: Path) -> None:
    """As pip leaves them."""
    installed = Installed()
    for name in names:
        for file in installed.get(name).files:
            if ".." not in file.parts and file.suffix != ".pyc":
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file.locate(), folder / file)
    subprocess.run([sys.executable, "-m", "compileall", "-qq", folder])


def deploy(agent: str, scratch: Path, env: dict[str, str]) -> dict[str, Path]:
    sides = {side: scratch / side for side in ("LangGraph", "bundled", "packed")}
    for folder in (source := scratch / "source", sides["LangGraph"]):
        folder.mkdir()
        shutil.copy(HERE / f"{agent}.py", folder)
    usual = Installed().with_dependencies(AGENTS[agent])
    install(usual, sides["LangGraph"])
    bundle, pins = [sys.executable, "-m", "graphgen", "bundle", f"{agent}.py", "-o"], scratch / "pins.txt"
    for options in ([sides["bundled"], "--requirements", pins], [sides["packed"], "--pack"]):
        subprocess.run([*bundle, *options], cwd=source, env=env, stdout=subprocess.DEVNULL, check=True)
    # The tests' environment has optional libraries too, which the list takes in and no other side has.
    listed = {line.partition("==")[0] for line in pins.read_text().splitlines()}
    install(listed & {*usual, "msgpack"}, sides["bundled"])
    return sides


def measure(agent: str, sides: dict[str, Path], env: dict[str, str], rounds: int) -> dict[str, dict[str, float]]:
    """The sides take turns, and each one's best round counts."""
    runs: dict[str, list[dict]] = {side: [] for side in sides}
    for _ in range(rounds):
        for side, folder in sides.items():
            command = [sys.executable, "-I", "-S", "-B", "-c", WORKER, folder, agent]
            runs[side].append(json.loads(subprocess.check_output(command, env=env)))
            if runs[side][-1]["answers"] != runs["LangGraph"][0]["answers"]:
                sys.exit(f"{agent} answers otherwise when it is {side}")
    return {
        side: {column: min(run[column] for run in runs[side]) for column in ("start", "memory", "turn")}
        | {"size": sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6}
        for side, folder in sides.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("agents", metavar="AGENT", nargs="*", default=list(AGENTS), help=" or ".join(AGENTS))
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not AGENTS.keys() >= set(arguments.agents):
        parser.error(f"give one round or more, of {' or '.join(AGENTS)}")
    print(f"| Agent | Deployed | {' | '.join(COLUMNS.values())} |\n{'| --- ' * (len(COLUMNS) + 2)}|")
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, HERE / "endpoint.py"], stdin=pipe, stdout=pipe, text=True) as endpoint:
        env = {"OPENAI_BASE_URL": endpoint.stdout.readline().strip(), "OPENAI_API_KEY": "placeholder"}
        for agent in arguments.agents:
            with tempfile.TemporaryDirectory() as scratch:
                figures = measure(agent, deploy(agent, Path(scratch), env), env, arguments.rounds)
            for side, row in figures.items():
                ratios = {key: f" ({figures['LangGraph'][key] / row[key]:.2f}x)" for key in row if side != "LangGraph"}
                cells = (f"{row[key]:,.{int(key == 'turn')}f}{ratios.get(key, '')}" for key in COLUMNS)
                print(f"| `{agent}` | {side} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
