"""Random programs under random calls do on graphgen what they do on LangGraph."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.differential.compare import Case, mismatches
from tests.differential.linking import differences_when_linked
from tests.differential.shrink import explain

slow = pytest.mark.slow


@st.composite
def cases(draw):
    return Case.random(lambda count: draw(st.integers(0, count - 1)), of_workflow=draw(st.integers(0, 3)) == 3)


def seeded(first, count):
    return [Case.seeded(seed) for seed in range(first, first + count)]


def assert_alike(engines, cases, differences):
    for case, difference in zip(cases, differences, strict=True):
        assert difference is None, explain(case, difference, engines)


@pytest.mark.parametrize("count", [60, pytest.param(600, marks=slow)])
def test_programs_that_hypothesis_draws(engines, count):
    # `explain` cuts whole lines and calls, which takes far fewer runs than shrinking the draws.
    quick = {"phases": [Phase.generate], "deadline": None, "suppress_health_check": list(HealthCheck)}

    @settings(max_examples=count, derandomize=True, database=None, **quick)
    @given(cases())
    def check(case):
        assert_alike(engines, [case], [engines.difference(case)])

    check()


@pytest.mark.parametrize("first, count", [(0, 120), pytest.param(120, 700, marks=slow)])
def test_evenly_random_programs(engines, first, count):
    engines.counts.clear()
    programs = seeded(first, count)
    assert_alike(engines, programs, map(engines.difference, programs))
    # The comparison means little unless most programs build and most calls are compared whole.
    assert engines.counts["programs that neither builds"] < count / 50
    assert (
        engines.counts["calls"] > 3 * count and engines.counts["calls compared in part"] < engines.counts["calls"] / 10
    )


@pytest.mark.parametrize("first, count", [(1000, 8), pytest.param(1008, 60, marks=slow)])
def test_programs_that_are_compiled_to_files(engines, first, count, tmp_path):
    programs = seeded(first, count)
    assert_alike(engines, programs, differences_when_linked(programs, engines, tmp_path))


def test_each_part_must_match_one_of_the_releases():
    first, second = {"next": ("a",), "values": {"n": 1}}, {"next": (), "values": {"n": 2}}
    assert list(mismatches({"next": ("a",), "values": {"n": 2}}, first, second)) == []
    for wrong in ({"next": ("b",), "values": {"n": 1}}, {"next": (), "values": {}}, {**first, "more": 1}):
        assert len(list(mismatches(wrong, first, second))) == 1
