"""The public names that graphgen lacks are exactly those that docs/graph-object.md lists."""

import re
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from tests.support.environment import ROOT, second_oracle


def listed():
    section = (ROOT / "docs" / "graph-object.md").read_text().partition("## Names that are not served")[2]
    return {name for row in re.findall(r"^\|(.*?)\|", section, re.M) for name in re.findall(r"`(.+?)`", row)}


def gaps(python):
    command = [python, Path(__file__).with_name("survey.py")]
    return set(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split())


def matches(gap, pattern):
    return fnmatchcase(gap, pattern.replace("[", "[[]"))


@pytest.mark.slow
def test_the_page_lists_each_gap_and_nothing_else():
    found, patterns = gaps(sys.executable) | gaps(second_oracle()), listed()
    assert [gap for gap in sorted(found) if not any(matches(gap, each) for each in patterns)] == []
    assert [each for each in sorted(patterns) if not any(matches(gap, each) for gap in found)] == []
