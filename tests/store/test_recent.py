"""Recent readings that are carried from slot to slot are those that a fresh read gives."""

import numpy as np
import pytest

from bacs.store import readings
from bacs.store.recent import RecentReadings
from bacs.store.records import Origin, Quality, Reading
from tests.support.sites import DAY, HOUR, SLOT, T0

SITE = '[points.air]\nunit = "degC"\n[points.other]\nunit = "degC"\n'


def save(store, name, first, values, quality=Quality.GOOD):
    new = [Reading(name, first + n * SLOT, value, quality, Origin.IMPORTED, 1.0) for n, value in enumerate(values)]
    readings.save(store, new, "always")


@pytest.mark.parametrize("trusted", [True, False])
def test_late_values_and_new_doubts_show_in_the_next_slot(make_store, trusted):
    store = make_store(SITE)
    save(store, "air", T0 - DAY, np.linspace(18, 22, 97).tolist())
    save(store, "other", T0 - DAY, [5.0] * 90)
    recent = RecentReadings(store, T0)
    for step in range(1, 12):
        slot = T0 + step * SLOT
        for name in ("air", "other"):
            recent.values(name, DAY, trusted)
        save(store, "air", slot, [20.0 + step])
        save(store, "other", slot - 2 * HOUR, [float(step)], Quality.SUSPECT if step % 2 else Quality.GOOD)
        recent = recent.moved_on(store, slot)
        for name in ("air", "other"):
            fresh = RecentReadings(store, slot).values(name, DAY, trusted)
            np.testing.assert_array_equal(recent.values(name, DAY, trusted), fresh)


def test_history_that_is_imported_into_an_empty_point_shows_in_the_next_slot(make_store):
    store = make_store(SITE)
    save(store, "air", T0, [20.0])
    recent = RecentReadings(store, T0)
    recent.values("air", DAY)
    save(store, "air", T0 - DAY, [19.0] * 96)
    assert recent.moved_on(store, T0 + SLOT).values("air", DAY)[0] == 19


def test_a_change_to_old_history_shows_within_six_hours(make_store):
    store = make_store(SITE)
    save(store, "air", T0 - DAY, [19.0] * 130)
    recent = RecentReadings(store, T0)
    recent.values("air", DAY)
    save(store, "air", T0 - DAY, [21.0] * 130)
    for step in range(1, 25):
        recent = recent.moved_on(store, T0 + step * SLOT)
        latest = recent.values("air", DAY)
    assert set(latest) == {21}
