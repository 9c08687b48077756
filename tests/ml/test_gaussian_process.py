from dataclasses import replace

import numpy as np
import pytest

from bacs.ml.gaussian_process import forecast
from bacs.ml.hourly_series import HourlySeries

DAY, WEEK = 24, 168
END = 2 * WEEK


def office(hours=3 * WEEK, clock_change=0):
    """It uses 10 in working hours, 2 otherwise, and 1 more for each unit of cold. The clocks change on day 12."""
    rng = np.random.default_rng(0)
    clock = np.arange(hours) + clock_change * (np.arange(hours) >= END - 3 * DAY)
    hour, weekday = clock % DAY, clock // DAY % 7
    cold = np.interp(np.arange(hours), np.arange(0, hours, 12), rng.uniform(0, 5, hours // 12))
    is_open = (weekday < 5) & (hour >= 8) & (hour < 18)
    use = 2 + 8 * is_open + cold + rng.normal(0, 0.05, hours)
    return HourlySeries(use, cold[:, None], hour.astype(float), weekday.astype(float), (weekday >= 5).astype(float))


def error(series, origin=END, truth=None):
    """The RMSE over two days."""
    result = forecast(series, origin, np.array([origin]), 2 * DAY)[0]
    return np.sqrt(np.mean((result - (truth or series).values[origin : origin + 2 * DAY]) ** 2))


@pytest.mark.parametrize("clock_change", [0, 1, -1])
def test_two_weeks_teach_it_a_schedule_and_an_input_across_a_clock_change(clock_change):
    assert error(office(clock_change=clock_change)) < 0.4


def test_no_origin_sees_a_value_from_itself_on():
    series, origins = office(), np.array([END, END + 30])
    changed = replace(series, values=series.values + 5 * (np.arange(3 * WEEK) >= END))
    before, after = (forecast(each, END, origins, 2 * DAY) for each in (series, changed))
    assert after[0] == pytest.approx(before[0])
    assert (after[1] - before[1]).mean() > 1


def test_the_weeks_before_a_long_break_still_give_the_schedule():
    series = office(30 * WEEK)
    values = series.values.copy()
    values[END : 28 * WEEK - 6] = np.nan
    assert error(replace(series, values=values), 28 * WEEK) < 0.4


def test_one_wild_reading_does_not_spoil_the_forecast():
    series = office()
    values = series.values.copy()
    values[END - 5 * DAY] = 1e6
    assert error(replace(series, values=values)) < 2.5


def test_a_constant_series_and_a_constant_input_give_that_constant():
    series = replace(office(), values=np.full(3 * WEEK, 7.0), inputs=np.zeros((3 * WEEK, 1)))
    assert error(series) == pytest.approx(0)


def test_it_gives_nothing_from_too_few_or_stale_values():
    series = office()
    values = series.values.copy()
    values[END - 7 : END] = np.nan
    too_few = forecast(series, 40, np.array([40]), DAY)
    stale = forecast(replace(series, values=values), END, np.array([END]), DAY)
    assert np.isnan([too_few, stale]).all()
