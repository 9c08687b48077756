"""Forecasting an hourly series by the similar-day method: what followed when it last behaved as it does now.

Each of the last 28 days gives a forecast: its own values from the origin's time of day on, moved to join the present.
With Δ the present minus that day, over the 48 hours before the origin,

    forecast(h) = that day's value(h) + offset + (latest Δ - offset)·exp(-h / 12),    offset = 0.8·mean Δ

A day's weight is inversely proportional to the mean of (Δ - offset)². It is greater for a recent day, and for one of
the same type and weekday. Both means favour the latest hours. The result is a weighted trimmed mean of the days'
forecasts, so an odd day among many has no effect on it.

It ignores the inputs. Unlike a regression, it follows plant that switches between modes, and keeps a schedule's edges.
"""

import numpy as np
import pandas as pd

from bacs.ml.arrays import Array, Indices
from bacs.ml.hourly_series import STALE_HOURS, HourlySeries
from bacs.ml.series import at, known_mean, known_median

_DAYS_BACK = np.arange(1, 29)
_HOURS_BACK = np.arange(1, 49)
_LEAST_DAYS = 3  # with a value for the hour

# Time constants.
_OFFSET_HOURS = 24
_DISTANCE_HOURS = 4
_JOINING_HOURS = 12
_RECENCY_DAYS = 14

_LASTING_SHARE = 0.8  # of the mean difference from an earlier day
_DISTANCE_FLOOR = 0.1  # of the days' median distance; keeps a chance match from taking all the weight
_OTHER_DAY_TYPE_WEIGHT = 0.05
_SAME_WEEKDAY_WEIGHT = 2
_TRIMMED_SHARE = 0.3  # of the weight, at each end


def forecast(series: HourlySeries, origins: Indices, hours: int) -> Array:
    """By origin and hour ahead, or NaN where too little is known. An origin is the first row that is not known."""
    ahead = np.arange(hours)
    clock = series.clock
    clock = np.append(clock, clock[-1] + 1 + ahead)  # a forecast may run past the calendar's end
    rows = origins[:, None, None] + ahead
    earlier_rows = np.searchsorted(clock, clock[rows] - 24 * _DAYS_BACK[:, None])  # by origin, day and hour ahead
    held = pd.Series(series.values).ffill(limit=STALE_HOURS).to_numpy()
    differences = at(held, origins[:, None, None] - _HOURS_BACK) - at(held, earlier_rows[..., :1] - _HOURS_BACK)
    offsets = _LASTING_SHARE * _recent_mean(differences, _OFFSET_HOURS)
    distances = _recent_mean((differences - offsets) ** 2, _DISTANCE_HOURS)

    # From here on, arrays are by origin, day and hour ahead.
    earlier_values = np.where(earlier_rows < origins[:, None, None], at(series.values, earlier_rows), np.nan)
    joins = (differences[..., :1] - offsets) * np.exp(-(ahead + 1) / _JOINING_HOURS)
    forecasts = earlier_values + offsets + joins

    floors = _DISTANCE_FLOOR * known_median(distances.swapaxes(0, 1))[:, None]
    weights = np.exp(-_DAYS_BACK[:, None] / _RECENCY_DAYS) / (distances + floors + 1e-12)
    weights = weights * _calendar_weights(series, rows, earlier_rows)
    return _trimmed_mean(forecasts, np.where(np.isnan(forecasts), 0, weights))


def _recent_mean(values: Array, time_constant_hours: float) -> Array:
    """Over the last axis, which is `_HOURS_BACK`. That axis is kept, with a length of one."""
    weights = np.where(np.isnan(values), np.nan, np.exp(-_HOURS_BACK / time_constant_hours))
    return np.asarray(known_mean((weights * values).T) / known_mean(weights.T)).T[..., None]


def _calendar_weights(series: HourlySeries, rows: Indices, earlier_rows: Indices) -> Array:
    is_same_type = at(series.is_day_off, rows) == at(series.is_day_off, earlier_rows)
    is_same_weekday = at(series.weekday, rows) == at(series.weekday, earlier_rows)
    return np.where(is_same_type, np.where(is_same_weekday, _SAME_WEEKDAY_WEIGHT, 1), _OTHER_DAY_TYPE_WEIGHT)


def _trimmed_mean(forecasts: Array, weights: Array) -> Array:
    """Over the days: the mean of those that hold the middle of the weight, when sorted by their forecasts."""
    order = forecasts.argsort(axis=1)
    cumulative = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    cumulative /= cumulative[:, -1:].clip(1e-300)
    shares = np.diff(cumulative.clip(_TRIMMED_SHARE, 1 - _TRIMMED_SHARE), axis=1, prepend=_TRIMMED_SHARE)
    means = np.nansum(shares * np.take_along_axis(forecasts, order, axis=1), axis=1) / (1 - 2 * _TRIMMED_SHARE)
    return np.where(np.count_nonzero(weights, axis=1) >= _LEAST_DAYS, means, np.nan)
