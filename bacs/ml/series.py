"""Time series as arrays with a row for every slot, and NaN in the gaps."""

from collections.abc import Sequence

import numpy as np

from bacs.ml.arrays import Array, Indices


def at(values: Array, rows: Indices) -> Array:
    """`values[rows]`, with NaN for a row beyond either end. `rows` may have any shape."""
    picked: Array = values[rows.clip(0, len(values) - 1)]
    picked[(rows < 0) | (rows >= len(values))] = np.nan
    return picked


def following(values: Array, origins: Indices, steps: int) -> Array:
    """The values from each origin on, by origin and step. Step 0 is the origin itself."""
    return at(values, origins[:, None] + np.arange(steps))


def shifted(values: Array, slots: int) -> Array:
    """Each row holds the value of so many slots earlier or, for a negative number, later."""
    return at(values, np.arange(len(values)) - slots)


def slots_in(hours: float, slots_per_day: int) -> int:
    """The nearest whole number of slots."""
    return round(hours * slots_per_day / 24)


def interpolation_matrix(steps: Sequence[int], known_steps: Sequence[int]) -> Array:
    """The matrix that interpolates linearly from values at `known_steps` to values at `steps`."""
    return np.column_stack([np.interp(steps, known_steps, unit) for unit in np.eye(len(known_steps))])


def smoothing_factors(time_constants_hours: tuple[float, ...], slots_per_day: int) -> Array:
    """For each time constant τ, the factor 1 - exp(-Δt/τ) of an exponential moving average."""
    return np.asarray(1 - np.exp(-24 / (slots_per_day * np.array(time_constants_hours))))


def trailing_mean(values: Array, slots: int, min_count: int | None = None) -> Array:
    """The mean of the last `slots` rows. NaN unless `min_count` of them have a value, by default half."""
    known = ~np.isnan(values)
    totals = np.cumsum([np.where(known, values, 0), known], axis=1, dtype=float)
    totals[:, slots:] -= totals[:, :-slots].copy()
    sums, counts = totals
    return np.where(counts >= (min_count or max(slots // 2, 1)), sums / counts.clip(1), np.nan)


def known_mean(values: Array) -> Array:
    """The mean over the first axis, ignoring NaN. Unlike `np.nanmean`, it gives no warning where all are NaN."""
    count = (~np.isnan(values)).sum(axis=0)
    return np.where(count > 0, np.nansum(values, axis=0) / count.clip(1), np.nan)


def known_median(values: Array) -> Array:
    """Over the first axis, ignoring NaN. It is quicker than `np.nanmedian`, and gives no warning where all are NaN."""
    counts = (~np.isnan(values)).sum(axis=0)
    middle = np.array([(counts - 1) // 2, counts // 2])
    return known_mean(np.take_along_axis(np.sort(values, axis=0), middle, axis=0))
