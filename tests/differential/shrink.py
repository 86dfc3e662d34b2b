"""Cuts a case down to the lines, calls and arguments that its difference needs."""

import re

from tests.differential.compare import Case

ARGUMENT = re.compile(r", \w+=(?:\w+\(.*?\)|\[.*?\]|[\w'*]+)|, '\w+': (?:\[.*?\]|[\w']+)")


def explain(case, difference, engines):
    """The smallest form of a case that has the same kind of difference, and that difference."""
    if found := re.search(r"^in call (\d+)", difference, re.MULTILINE):
        case = Case(case.source, case.calls[: int(found[1]) + 1])

    def last_difference(case):
        return engines.difference(case, first_call=len(case.calls) - 1) or ""

    case = shrink(case, lambda smaller: _kind(last_difference(smaller)) == _kind(difference))
    return f"{case}{last_difference(case) or difference}"


def _kind(difference):
    return re.sub(r"/[^/]*[@\d][^/]*", "", difference.partition("\n")[0]), "NameError" in difference


def shrink(case, still_differs):
    lines = str(case).splitlines()
    for _ in range(2):
        for at in reversed(range(len(lines))):
            for smaller in _cuts(lines, at) if at < len(lines) else ():
                if still_differs(parse("\n".join(smaller))):
                    lines = smaller
                    break
    return parse("\n".join(lines))


def parse(text):
    """The case that prints as `text`."""
    lines = text.splitlines()
    calls = tuple(line.removeprefix(">>> ") for line in lines if line.startswith(">>> "))
    return Case("".join(f"{line}\n" for line in lines if not line.startswith(">>> ")), calls)


def _cuts(lines, at):
    line, end = lines[at], at + 1
    if node := re.search(r"add_node\(('\w+')", line):
        yield [other for other in lines if not (node[1] in other and "_builder." in other)]
    while end < len(lines) and lines[end].startswith(" ") and not line.startswith(" "):
        end += 1
    yield lines[:at] + lines[end:]
    for found in () if line.startswith("saver") else ARGUMENT.finditer(line):
        yield [*lines[:at], line[: found.start()] + line[found.end() :], *lines[at + 1 :]]
