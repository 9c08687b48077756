from dataclasses import replace

import numpy as np
import pytest

from bacs.ml.hourly_series import HourlySeries
from bacs.ml.similar_days import forecast

DAY, WEEK = 24, 168
FRIDAY_NOON = 2 * WEEK + 4 * DAY + 12


def fan(clock_change=0):
    """It takes 10 in working hours and 2 otherwise. The clocks change on the last Sunday before `FRIDAY_NOON`."""
    rows = np.arange(4 * WEEK)
    clock = rows + clock_change * (rows >= 2 * WEEK - 20)
    hour, weekday = (clock % DAY).astype(float), (clock // DAY % 7).astype(float)
    power = 2.0 + 8 * ((weekday < 5) & (hour >= 8) & (hour < 18))
    return HourlySeries(power, np.empty((len(rows), 0)), hour, weekday, (weekday >= 5).astype(float))


def two_days(series, origin=FRIDAY_NOON):
    return forecast(series, np.array([origin]), 2 * DAY)[0]


def changed(series, rows, value):
    values = series.values.copy()
    values[rows] = value
    return replace(series, values=values)


@pytest.mark.parametrize("clock_change", [0, 1, -1])
def test_it_keeps_a_schedules_edges_into_the_weekend_and_across_a_clock_change(clock_change):
    series = fan(clock_change)
    assert two_days(series) == pytest.approx(series.values[FRIDAY_NOON:][: 2 * DAY], abs=0.1)


@pytest.mark.parametrize("clock_change", [1, -1])
def test_a_schedule_keeps_to_the_local_clock_when_that_changes_within_the_forecast(clock_change):
    series, saturday_evening = fan(clock_change), 2 * WEEK - 28
    expected = series.values[saturday_evening:][: 2 * DAY]
    assert two_days(series, saturday_evening) == pytest.approx(expected, abs=0.1)


def test_one_odd_day_among_many_has_no_effect():
    series = fan()
    with_late_opening = changed(series, np.s_[WEEK + 2 * DAY + 18 : WEEK + 2 * DAY + 22], 50)
    assert two_days(with_late_opening) == pytest.approx(two_days(series), abs=0.1)


def test_plant_that_has_been_switched_off_is_forecast_to_stay_off():
    series = changed(fan(), np.s_[FRIDAY_NOON - 4 * DAY :], 0)
    assert two_days(series)[:6] == pytest.approx(0, abs=0.1)


def test_it_sees_no_value_from_the_origin_on():
    assert two_days(changed(fan(), np.s_[FRIDAY_NOON:], 99)).tolist() == two_days(fan()).tolist()


def test_it_gives_nothing_from_too_few_or_stale_values():
    stale = changed(fan(), np.s_[FRIDAY_NOON - 7 :], np.nan)
    assert np.isnan([two_days(fan(), origin=2 * DAY), two_days(stale)]).all()
