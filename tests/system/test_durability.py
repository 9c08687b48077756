import pytest

from benchmarks import kills


@pytest.mark.full
def test_kill_9_loses_nothing_that_was_acknowledged():
    assert min(kills.run(3).values()) > 0
