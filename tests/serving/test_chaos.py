import pytest

from benchmarks.serving.chaos import chaos


@pytest.mark.slow
def test_no_run_is_lost_repeated_or_reordered_when_workers_and_postgres_fail():
    report = chaos(rounds=1, threads=12)
    assert report["faults"] == []
    assert report["acknowledged"] > 24 and report["taken_over"] > 0
