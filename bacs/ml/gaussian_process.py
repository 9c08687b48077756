"""Forecasting an hourly series by Gaussian process regression on its last four weeks. It needs no earlier training.

The standardised series y is taken as a sum of independent components, so its covariance is

    K = Σ θₖ·Kₖ + F·diag(β)·Fᵀ + 1

Each Kₖ is a function of the time between two hours, multiplied by how alike they are otherwise: see `_COMPONENTS`. F
holds the linear features: each input, its moving averages, and the typical values of the series and the inputs at that
time. An hour's forecast is the posterior mean kᵀ·K⁻¹·y, where k is that hour's covariance with the known ones.

The variances θ and β start equal. MacKay's fixed-point update moves them towards the greatest marginal likelihood:

    θₖ ← θₖ · (aᵀ·Kₖ·a) / trace(K⁻¹·Kₖ),    a = K⁻¹·y

It is applied only twice. The likelihood scores one hour ahead, and its very maximum forecasts a day ahead worse.

With the Cholesky factor K = L·Lᵀ, the mean is Σⱼ (L⁻¹·k)ⱼ·(L⁻¹·y)ⱼ, and the first n terms of that sum are the forecast
from the first n hours alone. So one factorisation gives the forecasts from every origin.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from bacs.ml.arrays import Array, Indices, Mask
from bacs.ml.hourly_series import STALE_HOURS, HourlySeries
from bacs.ml.series import at, known_median

WINDOW_HOURS = 28 * 24  # with values; a longer window forecasts no better, and the cost grows with its cube
_LEAST_HOURS = 48
_WEEK = 7 * 24
_LONGEST_BREAK_WEEKS = 2  # a longer break is shortened by whole weeks, so that the weeks before it still count
_SMOOTHING_HOURS = (1.5, 6, 24)  # time constants of the inputs' moving averages
_DAYS_BACK = np.arange(2, 29)  # for typical values; yesterday is not known on the second day of a forecast
_SIMILAR_DAYS = 7  # the first so many of those give the typical value on a day of the same type

_UPDATES = 2
_FIRST_COMPONENT_VARIANCE = 0.02
_FIRST_SLOPE_VARIANCE = 0.03  # of each linear feature, until they add up to the series' whole variance
_SLOPE_DAMPING = 0.3  # added above and below in a slope's update, which rests on a single degree of freedom
_JITTER = 1e-4  # keeps K positive definite, although its components are in single precision
_FEATURE_LIMIT = 6  # standard deviations; an input that hardly moved in the window must not swamp the others
_SPIKE_LIMIT = 3  # times the range of 98% of the window; the series is clipped so far outside that range
_PRIOR_CHANGES = 2  # hours of mean volatility that are added to those of each time of day


@dataclass(frozen=True)
class _Lag:
    """How a component's correlation falls with the time between two hours. All lengths are in hours."""

    memory: float  # the time constant of its decay
    is_smooth: bool = False  # Matérn 3/2 instead of exponential decay
    daily_width: float | None = None  # if given, it repeats each day, and times of day this close are alike
    has_corners: bool = False  # its daily pattern may jump, as a schedule does

    def __call__(self, hours: Array) -> Array:
        correlation: Array = np.exp(-hours / self.memory)
        if self.is_smooth:
            correlation *= 1 + hours / self.memory
        if self.daily_width:
            distance = np.abs(np.sin(np.pi * hours / 24)) * 24 / np.pi / self.daily_width
            correlation *= np.exp(-distance if self.has_corners else -(distance**2) / 2)
        return correlation


_NOISE = _Lag(memory=0.01)

# By the likeness that multiplies them, as `_likenesses` names it. The lengths were fitted to the day-ahead errors on
# the benchmark's tuning archives, and rounded.
_COMPONENTS = {
    # Noise, wandering over hours to weeks, and a daily cycle with a quickly and a slowly changing part.
    "always": [
        _NOISE,
        _Lag(48),
        _Lag(150),
        _Lag(1.5, is_smooth=True),
        _Lag(5, is_smooth=True),
        _Lag(40, is_smooth=True),
        _Lag(60, daily_width=3.5),
        _Lag(2500, daily_width=3.5),
    ],
    "day_type": [_Lag(300, daily_width=1.2, has_corners=True), _Lag(600, daily_width=6)],
    "weekday": [_Lag(1200, daily_width=1.2, has_corners=True), _Lag(2000, daily_width=8)],
    "volatility": [_NOISE, _Lag(2)],  # more noise at the busy times of day
    "profile": [_Lag(12), _Lag(150)],  # the weekly profile grows and shrinks
    "input_product": [_Lag(150)],  # the inputs' effects drift
    "input_product_by_day_type": [_Lag(np.inf, daily_width=1.2)],  # and depend on the time of day
    "input_nearness": [_Lag(1000)],  # and are not linear
    "input_nearness_by_day_type": [_Lag(np.inf, daily_width=3.5)],
}


@dataclass(frozen=True, eq=False)
class _Features:
    """A row for each hour."""

    clock: Indices  # in hours of local time, with long breaks shortened
    weekday: Array
    is_day_off: Array
    volatility: Array  # of that time of day; its mean square is 1
    profile: Array  # the typical value above the base load; its mean square is 1
    inputs: Array  # standardised, with their moving averages
    linear: Array  # F

    def take(self, rows: Indices) -> "_Features":
        return _Features(*(getattr(self, field.name)[rows] for field in fields(self)))


def forecast(series: HourlySeries, fit_end: int, origins: Indices, hours: int) -> Array:
    """By origin and hour ahead, or NaN where too little is known. An origin is the first row that is not known.

    The scales and variances are fitted to the rows before `fit_end`.
    """
    clock = series.clock
    has_inputs = ~np.isnan(series.inputs).any(axis=1)
    is_repeated = np.diff(clock, prepend=-1) == 0  # as the clocks go back
    known = np.flatnonzero(~np.isnan(series.values) & has_inputs & ~is_repeated)
    known = known[known < max(origins.max(), fit_end)]
    window = known[known < fit_end][-WINDOW_HOURS:]
    if len(window) < _LEAST_HOURS:
        return np.full((len(origins), hours), np.nan)

    values = _without_spikes(series.values, window)
    mean = values[window].mean()
    deviation = values[window].std() or 1.0
    standardised = (values - mean) / deviation
    features = _features(series, standardised, _with_short_breaks(clock, known), known, window)
    variances = _fit_variances(features.take(window), standardised[window])

    known = known[known >= window[0]]
    wanted = origins[:, None] + np.arange(hours)
    rows = np.union1d(known, wanted[wanted < len(values)])
    covariance = _covariance(features.take(rows), variances)
    is_known = np.isin(rows, known)
    running_means = _running_means(covariance[is_known], is_known, standardised[known])

    last_known = np.searchsorted(known, origins) - 1
    means = running_means[np.searchsorted(rows, wanted).clip(max=len(rows) - 1), last_known[:, None]]
    is_ready = (last_known >= _LEAST_HOURS - 1) & (origins - known[last_known] <= STALE_HOURS)
    is_valid = is_ready[:, None] & (at(has_inputs.astype(float), wanted) == 1)
    return np.where(is_valid, mean + deviation * means, np.nan)


def _running_means(covariance: Array, is_known: Mask, values: Array) -> Array:
    """By row and n, the posterior mean given the first n + 1 known values. `covariance` is by known row and row."""
    from scipy.linalg import cholesky, solve_triangular

    factor = cholesky(covariance[:, is_known], lower=True, check_finite=False)
    innovations = solve_triangular(factor, values, lower=True, check_finite=False)
    gains = np.empty(covariance.shape[::-1])
    gains[is_known] = factor  # L⁻¹·K = Lᵀ
    gains[~is_known] = solve_triangular(factor, covariance[:, ~is_known], lower=True, check_finite=False).T
    return np.cumsum(gains * innovations, axis=1)


@dataclass(frozen=True, eq=False)
class _Variances:
    components: dict[str, Array]  # θ, in the order of `_COMPONENTS`
    slopes: Array  # β


def _fit_variances(features: _Features, values: Array) -> _Variances:
    lags = _lags(features)
    components = {
        name: (likeness * _correlations(name, lags).take(lags, axis=1)).reshape(-1, lags.size)
        for name, likeness in _likenesses(features)
    }
    linear = features.linear
    variances = {name: np.full(len(matrices), _FIRST_COMPONENT_VARIANCE) for name, matrices in components.items()}
    slopes = np.full(linear.shape[1], min(_FIRST_SLOPE_VARIANCE, 1 / linear.shape[1]))
    for _ in range(_UPDATES):
        summed = sum(variances[name].astype(np.float32) @ matrices for name, matrices in components.items())
        covariance = _total_covariance(np.reshape(summed, lags.shape), linear, slopes)
        precision = _inverse(covariance)
        weights = precision @ values
        fit_matrix = np.outer(weights, weights).astype(np.float32).ravel()
        trace_matrix = precision.astype(np.float32).ravel()
        for name, matrices in components.items():
            variances[name] *= (matrices @ fit_matrix).clip(1e-6) / (matrices @ trace_matrix).clip(1e-6)
        slope_fits = slopes * (weights @ linear) ** 2
        slope_traces = slopes * np.sum(precision @ linear * linear, axis=0)
        slopes *= (slope_fits + _SLOPE_DAMPING) / (slope_traces + _SLOPE_DAMPING)
    return _Variances(variances, slopes)


def _inverse(covariance: Array) -> Array:
    """By way of its Cholesky factor, which takes a third of the work of a general inverse."""
    from scipy.linalg import cholesky, lapack

    lower, _ = lapack.dpotri(cholesky(covariance, lower=True, check_finite=False), lower=True, overwrite_c=True)
    return np.asarray(lower + np.tril(lower, -1).T)


def _covariance(features: _Features, variances: _Variances) -> Array:
    lags = _lags(features)
    summed = np.zeros(lags.shape, np.float32)
    for name, likeness in _likenesses(features):
        by_lag = variances.components[name].astype(np.float32) @ _correlations(name, lags)
        summed += likeness * by_lag.take(lags)
    return _total_covariance(summed, features.linear, variances.slopes)


def _total_covariance(of_components: Array, linear: Array, slopes: Array) -> Array:
    covariance: Array = (linear * slopes) @ linear.T
    covariance += of_components
    covariance += 1  # for the unknown mean
    covariance[np.diag_indices(len(linear))] += _JITTER * np.diag(of_components).clip(1)
    return covariance


def _lags(features: _Features) -> Indices:
    return np.asarray(np.abs(features.clock[:, None] - features.clock))


def _correlations(likeness: str, lags: Indices) -> Array:
    """By component of that likeness, and lag."""
    hours = np.arange(lags[0].max() + 1.0)
    return np.array([component(hours) for component in _COMPONENTS[likeness]], np.float32)


def _likenesses(features: _Features) -> Iterator[tuple[str, Array]]:
    """How alike each pair of hours is, in each respect but the time between them."""
    same_day_type = features.is_day_off[:, None] == features.is_day_off
    yield "always", np.ones(1, np.float32)
    yield "day_type", same_day_type
    yield "weekday", features.weekday[:, None] == features.weekday
    yield "volatility", np.outer(features.volatility, features.volatility)
    yield "profile", np.outer(features.profile, features.profile)
    if count := features.inputs.shape[1]:
        products = features.inputs @ features.inputs.T / count
        half_squares = np.diag(products) / 2
        nearness = np.exp(products - half_squares - half_squares[:, None])  # the squared exponential kernel
        yield "input_product", products
        yield "input_product_by_day_type", products * same_day_type
        yield "input_nearness", nearness
        yield "input_nearness_by_day_type", nearness * same_day_type


def _with_short_breaks(clock: Indices, known: Indices) -> Indices:
    """The rows inside a shortened break get the time of its end at the latest."""
    cuts = np.zeros(len(clock), int)
    cuts[known[1:]] = (np.diff(known) // _WEEK - _LONGEST_BREAK_WEEKS).clip(0) * _WEEK
    return np.minimum.accumulate((clock - np.cumsum(cuts))[::-1])[::-1]


def _without_spikes(values: Array, window: Indices) -> Array:
    low, high = np.quantile(values[window], [0.01, 0.99])
    margin = _SPIKE_LIMIT * (high - low) or np.inf  # plant that has been off may start at any level
    return values.clip(low - margin, high + margin)


def _features(series: HourlySeries, values: Array, clock: Indices, known: Indices, window: Indices) -> _Features:
    """`values` is the standardised series."""
    varying = series.inputs[:, np.ptp(series.inputs[window], axis=0) > 0]
    inputs = _smoothed_inputs(varying, window)
    # The inputs' typical values let it take their part out of the series' own.
    columns = [values, *inputs.T[: varying.shape[1]]]
    typical = [_typical_values(series, column, clock, known, window) for column in columns]
    _, of_weekday = typical[0]
    profile = of_weekday - np.quantile(values[window], 0.05)
    return _Features(
        clock=clock,
        weekday=series.weekday,
        is_day_off=series.is_day_off,
        volatility=_normalised(_volatility(series, values, window), window),
        profile=_normalised(profile, window),
        inputs=inputs.astype(np.float32),
        linear=np.column_stack([inputs, *np.concatenate(typical)]),
    )


def _normalised(values: Array, window: Indices) -> Array:
    scale = np.sqrt(np.mean(values[window] ** 2)) or 1.0
    return (values / scale).clip(-_FEATURE_LIMIT, _FEATURE_LIMIT).astype(np.float32)


def _smoothed_inputs(inputs: Array, window: Indices) -> Array:
    """The inputs and their exponential moving averages, all standardised."""
    frame = pd.DataFrame(inputs)
    averages = [frame.ewm(alpha=1 - np.exp(-1 / hours), ignore_na=True).mean() for hours in _SMOOTHING_HOURS]
    columns = np.hstack([inputs, *averages]).astype(float)
    standardised = (columns - columns[window].mean(axis=0)) / columns[window].std(axis=0)
    return np.asarray(np.nan_to_num(standardised).clip(-_FEATURE_LIMIT, _FEATURE_LIMIT))


def _typical_values(series: HourlySeries, values: Array, clock: Indices, known: Indices, window: Indices) -> Array:
    """Two rows: each hour's median at that time on earlier days of its type, and on earlier days of its weekday.

    Each stands in for the other. On the first days, which have neither, the window's mean for that time does.
    """
    by_clock = np.full((clock[-1] + 1, 3), np.nan)
    by_clock[clock[known]] = np.column_stack([values, series.is_day_off, series.weekday])[known]
    needed = np.s_[window[0] :]
    earlier, was_day_off, weekday = at(by_clock, clock[needed] - 24 * _DAYS_BACK[:, None]).transpose(2, 0, 1)
    medians = np.full((2, len(values)), np.nan)
    medians[0, needed] = known_median(
        np.where(was_day_off == series.is_day_off[needed], earlier, np.nan)[:_SIMILAR_DAYS]
    )
    medians[1, needed] = known_median(np.where(weekday == series.weekday[needed], earlier, np.nan))
    medians = np.where(np.isnan(medians), medians[::-1], medians)
    return np.where(np.isnan(medians), _mean_by_time_of_day(series, values[window], window), medians)


def _volatility(series: HourlySeries, values: Array, window: Indices) -> Array:
    """For each hour, the mean unexpected change at its time of day, on days of its type."""
    usual = _mean_by_time_of_day(series, values[window], window)
    changes = np.abs(np.diff(values[window] - usual[window], prepend=0))
    return _mean_by_time_of_day(series, changes, window, _PRIOR_CHANGES)


def _mean_by_time_of_day(series: HourlySeries, samples: Array, window: Indices, prior_count: float = 1e-6) -> Array:
    """For each hour, the mean of the window's samples at its time of day on days of its type, shrunk to that of all."""
    group = (series.hour_of_day.astype(int) + 24 * series.is_day_off).astype(int)
    totals = np.bincount(group[window], samples, 48) + prior_count * samples.mean()
    counts = np.bincount(group[window], minlength=48) + prior_count
    return np.asarray((totals / counts)[group])
