"""`[tool.graphgen]` in pyproject.toml. Its keys are the commands' own options, so a new option needs nothing here."""

from __future__ import annotations

import argparse
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from graphgen.diagnostics import CompileError, Diagnostic, Site, did_you_mean, refusal

PYPROJECT, LANGGRAPH_JSON = "pyproject.toml", "langgraph.json"

Parsers = Mapping[str, argparse.ArgumentParser]

_PATHS = ("FILE", "OUT", "FOLDER", "SCRIPT", "DB", "PATH|URL", LANGGRAPH_JSON)  # by their metavar
_NUMBERS = ("N", "SECONDS")
_ARCHIVES = (".pyz", ".zip")
# For a bare command. Under `build`, since setuptools would take any other new folder for a package.
_OUTPUTS = {"compile": "build/compiled", "bundle": "build/bundle"}
_EPILOG = f"Options can also be set under [tool.graphgen] in {PYPROJECT}. --no-FLAG turns a flag of that file off."


def parse(parser: argparse.ArgumentParser, commands: Parsers, argv: Sequence[str] | None) -> argparse.Namespace:
    """The command line over the project's settings, over the defaults. `from_settings` names what was not typed."""
    options = {name: _options_of(each) for name, each in commands.items()}
    required = {action for each in options.values() for action in each.values() if action.required}
    for name, each in commands.items():
        _relax(each, name, options[name])
    arguments = parser.parse_args(argv)
    own = options[arguments.command]
    for action in own.values():
        action.default = argparse.SUPPRESS
    typed = vars(parser.parse_args(argv))

    folder = _project_folder()
    table = {} if arguments.no_config else _read(folder / PYPROJECT)
    if faults := list(_faults(table, options, folder / PYPROJECT)):
        raise CompileError(*faults)
    settings = _for_command(table, arguments.command, own)
    if (folder / LANGGRAPH_JSON).is_file():
        settings.setdefault("targets" if "targets" in own else "project", LANGGRAPH_JSON)
    if arguments.command in _OUTPUTS and "targets" not in typed and "output" not in table:
        settings.setdefault("output", _OUTPUTS[arguments.command])
    arguments.from_settings = set()
    for key, action in own.items():
        if action.dest not in typed and key in settings:
            setattr(arguments, action.dest, _argument(settings[key], key, action, folder))
            arguments.from_settings.add(action.dest)
        elif action.dest not in typed and action in required:
            raise _missing(key, action, arguments.command)
    return arguments


def _options_of(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    """By their key in the file."""

    def key(action: argparse.Action) -> str:
        if action.option_strings:
            return max(action.option_strings, key=len).lstrip("-")
        return "targets" if action.nargs == "+" else action.dest

    return {key(action): action for action in parser._actions if action.dest != "help"}


def _relax(parser: argparse.ArgumentParser, name: str, options: Mapping[str, argparse.Action]) -> None:
    for key, action in options.items():
        action.required = False
        if action.nargs == "+":
            action.nargs = "*"
        elif action.nargs == 0 and not key.startswith("no-"):
            off = argparse.SUPPRESS
            parser.add_argument(f"--no-{key}", dest=action.dest, action="store_false", default=off, help=off)
    parser.add_argument("--no-config", action="store_true", help=f"do not read [tool.graphgen] in {PYPROJECT}")
    parser.epilog = f"{_EPILOG} {parser.epilog or ''}".strip()
    parser.set_defaults(command=name)


def _project_folder() -> Path:
    """The nearest that has either file, within the repository. Failing that, the working folder."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if any(os.path.isfile(folder / name) for name in (PYPROJECT, LANGGRAPH_JSON)):
            return folder
        if os.path.exists(folder / ".git") or folder.parent == Path.home():
            break
    return here


def _read(file: Path) -> Any:
    from graphgen.project.files import read_bytes, read_text

    # A file that does not speak of graphgen may be as broken as it likes. In UTF-16 it has NULs between the letters.
    if not os.path.isfile(file) or b"graphgen" not in read_bytes(file).replace(b"\0", b""):
        return {}
    try:
        tools = tomllib.loads(read_text(file)).get("tool")
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        site = Site(str(file), int(line[1]) if line else 0)
        raise refusal(f"this is not TOML: {error}", site, "Fix it, or add --no-config.") from None
    except RecursionError:
        raise refusal("this TOML nests too deeply", file, "Fix it, or add --no-config.") from None
    return tools.get("graphgen", {}) if isinstance(tools, dict) else {}


def _for_command(table: dict[str, Any], command: str, own: Mapping[str, argparse.Action]) -> dict[str, Any]:
    shared = {key: value for key, value in table.items() if not isinstance(value, dict)}
    output = shared.get("output", "")
    if command not in (["bundle"] if output.endswith(_ARCHIVES) else ["compile", *["bundle"] * (output[-3:] != ".py")]):
        shared.pop("output", None)  # a picture or a wheel does not belong there
    targets = _several(shared.get("targets", []))
    if "project" in own and len(targets) == 1 and targets[0].endswith(".json"):
        shared.setdefault("project", targets[0])
    return shared | table.get(command, {})


def _faults(table: Any, options: Mapping[str, Mapping[str, argparse.Action]], file: Path) -> Iterator[Diagnostic]:
    """Of the whole table, so that a slip shows whichever command is run."""
    if not isinstance(table, dict):
        yield Diagnostic("tool.graphgen is not a table", Site(str(file)), "Write its keys under [tool.graphgen].")
        return
    shared = {key: action for each in options.values() for key, action in each.items() if key not in options}
    entries = [("", key, value) for key, value in table.items() if not (key in options and isinstance(value, dict))]
    for name in (name for name in options if isinstance(table.get(name), dict)):
        entries += [(name, key, value) for key, value in table[name].items()]
    for command, key, value in entries:
        known, where = options[command] if command else shared, f"[tool.graphgen{command and '.'}{command}]"
        takers = [name for name in options if key in options[name]]
        if not command and key in options:
            message, remedy = f'"{key}" names a command, and is not a table', f"Write [tool.graphgen.{key}]."
        elif key not in known:
            message = f'{where} has no key "{key}"'
            remedy = f"It is an option of {', '.join(takers)}." if takers else ""
            remedy = remedy or did_you_mean(key, [*known, *(() if command else options)])
            remedy = remedy or f"The keys are: {', '.join(sorted(known))}."
        elif not command and key == "format":
            message, remedy = "each command has formats of its own", f"Move it to [tool.graphgen.{takers[0]}], say."
        elif wanted := _misfit(value, known[key]):
            message, remedy = f'"{key}" in {where} is not {wanted}', f"Write it as: {key} = {_example(known[key])}"
        else:
            continue
        yield Diagnostic(message, Site(str(file), _line_of(key, where, file)), remedy)


def _takes_several(action: argparse.Action) -> bool:
    return action.nargs == "*" or isinstance(action, argparse._AppendAction)


def _several(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _misfit(value: Any, action: argparse.Action) -> str:
    """What the value should be, if it is not that."""
    if action.nargs == 0:
        return "" if isinstance(value, bool) else "true or false"
    if action.metavar in _NUMBERS:
        kinds, wanted = ((int,), "a whole number") if action.metavar == "N" else ((int, float), "a number")
        return "" if type(value) in kinds and abs(value) < 2**63 else wanted
    if action.choices:
        return "" if value in action.choices else f"one of {', '.join(action.choices)}"
    values = _several(value) if _takes_several(action) else [value]
    if not all(isinstance(each, str) and each and "\0" not in each for each in values):
        return "a list of strings, none of them empty" if _takes_several(action) else "a string with text in it"
    return "a list with a target in it" if action.nargs == "*" and not values else ""


def _example(action: argparse.Action) -> str:
    if action.nargs == 0 or action.metavar in _NUMBERS:
        return "true" if action.nargs == 0 else "10"
    text = f'"{next(iter(action.choices)) if action.choices else action.metavar or action.dest.upper()}"'
    return f"[{text}]" if _takes_several(action) else text


def _line_of(key: str, table: str, file: Path) -> int:
    """Zero where the table is written in another of TOML's ways."""
    from graphgen.project.files import read_text

    current = ""
    for number, line in enumerate(read_text(file).split("\n"), 1):
        line = re.sub(r"""[\s"']""", "", line)
        current = line.partition("#")[0] if re.fullmatch(r"\[[\w.-]+\](#.*)?", line) else current
        if (current == table and line.startswith(f"{key}=")) or current == f"{table[:-1]}.{key}]":
            return number
    return 0


def _argument(value: Any, key: str, action: argparse.Action, folder: Path) -> Any:
    """The value as the command line would give it, from the working folder."""

    def one(value: Any) -> Any:
        if not isinstance(value, str):
            return value if action.nargs == 0 else action.type(value) if callable(action.type) else str(value)
        is_path = action.metavar in _PATHS or key == "script"
        if key in ("targets", "python"):
            is_path = bool(re.search(r"[\\/]|\.(py|ipynb|json)(:|$)", value)) or (folder / value).is_dir()
        if not is_path or "://" in value or value == ":memory:":
            return value
        value = value.replace("\\", "/")
        return value if folder == Path.cwd() else str(folder / value)

    return [one(each) for each in _several(value)] if _takes_several(action) else one(value)


def _missing(key: str, action: argparse.Action, command: str) -> CompileError:
    if key == "targets":
        remedy = f'Name one, or set targets = ["app.py"] under [tool.graphgen] in {PYPROJECT}.'
        return refusal(f"no target was given, and there is no {LANGGRAPH_JSON} here", remedy=remedy)
    setting = f"{key} = {_example(action)} under [tool.graphgen.{command}] in {PYPROJECT}"
    return refusal(f"{command} needs --{key}", remedy=f"Give it, or set {setting}.")
