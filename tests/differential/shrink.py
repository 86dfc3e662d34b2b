"""Cuts a case down to the lines, calls and arguments that its difference needs."""

import re

from tests.differential.compare import Case

ARGUMENT = re.compile(r", \w+=(?:\w+\(.*?\)|\[.*?\]|[\w'*]+)|, '\w+': (?:\[.*?\]|[\w']+)")


def explain(case, difference_of):
    """The smallest form of a case that has the same kind of difference, and that difference."""

    def kind(difference):
        return difference and re.sub(
            r"/[^/]*[@\d][^/]*", "", difference.partition("\n")[0]
        ), "NameError" in f"{difference}"

    found = difference_of(case)
    small = shrink(case, lambda smaller: kind(difference_of(smaller)) == kind(found)) if found else case
    return f"{small}{difference_of(small) or 'It does not differ every time.'}"


def shrink(case, still_differs):
    lines = str(case).splitlines()
    is_shrinking = True
    while is_shrinking:
        is_shrinking = False
        for at in reversed(range(len(lines))):
            for smaller in _cuts(lines, at) if at < len(lines) else ():
                if still_differs(parse("\n".join(smaller))):
                    lines, is_shrinking = smaller, True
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
    for found in ARGUMENT.finditer(line):
        yield [*lines[:at], line[: found.start()] + line[found.end() :], *lines[at + 1 :]]
