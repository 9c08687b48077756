import pytest

from bacs.intake.polling import advance, reading_of
from bacs.store.records import Quality, Sample
from tests.support.sites import SLOT, T0, wired

POLL = SLOT / 3


def reduced(point, values):
    """Three polls a slot. Gives the value and coverage of each slot that closed."""
    tally, found = None, []
    for number, value in enumerate(values):
        sample = Sample(value, Quality.MISSING if value is None else Quality.GOOD)
        tally, closed, _ = advance(point, tally, sample, T0 + number * POLL, SLOT, POLL)
        if closed:
            reading = reading_of("p", closed, SLOT)
            found.append(
                (reading.quality if reading.value is None else round(reading.value, 6), round(reading.coverage * 3))
            )
    return found


def test_a_measurement_is_the_mean_of_its_good_samples():
    assert reduced(wired(), [1, 2, 6, None, 0, None, None, None, None, 9]) == [(3, 3), (0, 1), ("missing", 0)]


@pytest.mark.parametrize("keys", [{"kind": "setpoint"}, {"type": "bool"}])
def test_a_state_or_setpoint_is_its_last_value(keys):
    assert reduced(wired(**keys), [0, 1, 1, 1, 0, None, 1]) == [(1, 3), (0, 2)]


@pytest.mark.parametrize(
    ("totals", "slots"),
    [
        ([100, 101, 103, 106, 106, 106, 107], [(6, 3), (1, 3)]),
        ([65530, 65534, 2, 6], [(12, 3)]),
        ([500, 0, 504, 506], [(6, 3)]),
        ([65000, 0, 0, 65006], [(6, 3)]),
        ([500, 7, 504, 506], [(6, 3)]),
        ([30000, 3, 5, 8, 9, 10, 11], [(3, 1), (3, 3)]),
        ([50000, 50001, 2, 3, 50004, 50005, 50006], [(1, 1), (1, 1)]),
        ([1000, 1001, 59999, 1003], [(3, 3)]),
        ([0, 30000, 30001, 30002], [(2, 2)]),
        ([0, 0, 0, 0], [(0, 3)]),
        ([100, 101, None, 103, None, None, None, None, 120, 121], [(3, 3), ("missing", 0), (7.8, 3)]),
    ],
    ids=[
        "plain",
        "wrap",
        "drop to 0",
        "long drop",
        "glitch",
        "reset",
        "long glitch",
        "spike",
        "0 at boot",
        "idle",
        "outage",
    ],
)
def test_a_counter_books_only_true_consumption(totals, slots):
    assert reduced(wired(type="uint16", kind="counter"), totals) == slots
