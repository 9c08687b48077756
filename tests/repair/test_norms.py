import numpy as np
import pandas as pd
import pytest

from bacs.repair.autoencoder import Windows
from bacs.repair.norms import Norms
from bacs.repair.symptoms import episodes
from tests.support.sites import SLOT, slots

DAY = 96
ROW = 22 * DAY + 8  # at night, on a day that the norms have not seen


def found(rows):
    """The kind and the points of each episode after the first three weeks, by the norms of those."""
    past, later = (Windows.of(own, np.zeros(1), np.ones(1), SLOT) for own in (rows[: 21 * DAY], rows[21 * DAY :]))
    count = rows.shape[1]
    return [(e.kind, e.columns) for e in episodes(Norms.of(past), later, np.ones(count, bool), np.full(count, np.inf))]


def lively(points):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(24 * DAY, points)), slots(24 * DAY))


@pytest.mark.parametrize(
    ("starts", "expected"), [((6, 6, 7), [("frozen", (0, 1, 2))]), ((0, 3, 6), [])], ids=["together", "by chance"]
)
def test_three_still_points_are_frozen_only_if_they_stopped_together(starts, expected):
    rows = lively(6)
    for column, start in enumerate(starts):
        rows.iloc[ROW + start : ROW + 12, column] = 0.5
    assert found(rows) == expected


@pytest.mark.parametrize(("value", "expected"), [(1.63, []), (40.0, [("frozen", (0,))])], ids=["shut", "part open"])
def test_a_valve_rests_near_its_end_though_it_never_read_that_value_before(value, expected):
    rows = lively(2)
    rows[0] = np.where(rows.index.hour < 8, 1.6 + 0.02 * rows[0], 50 + 10 * rows[0])
    rows.iloc[ROW : ROW + 24, 0] = value
    assert found(rows) == expected
