"""Forecasting one series directly: for each step ahead, a ridge regression of the change since its last value.

An origin is the first slot that is not known. Nothing here looks at a series at or after its origin.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bacs.nets.network import Array

Origins = NDArray[np.intp]
Features = dict[str, list[Array]]  # columns, or blocks of them, by family

WEEKS = 4  # of the past that a forecast looks at
_MEMORIES = (1, 4, 16)  # hours: the time constants by which drivers are smoothed
_LAGS = (0.25, 0.5, 1, 2, 3, 6, 12, 24)  # hours
# The steps, in hours, at which regressions are fitted. The weights of those between are interpolated.
_ANCHORS = (0, 0.25, 0.5, 1, 2, 3, 4.5, 6, 9, 12, 15, 18, 21, 24, 30, 36, 42)
_PENALTIES = (3e-4, 3e-3, 3e-2, 3e-1)
_FAMILIES = [
    ["own"],
    ["own", "weeks"],
    ["own", "drivers"],
    ["own", "drivers", "weeks"],
    ["own", "weeks", "guess"],
    ["own", "drivers", "weeks", "guess"],
]
_SHARPNESS = 3
_MOST_ORIGINS = 6000


@dataclass(frozen=True, eq=False)
class Past:
    """A series and what drives it, on a full grid of slots, with NaN in the gaps."""

    series: Array
    drivers: Array  # a column a driver
    guess: Array | None  # what the estimator makes of each slot's inputs
    day: int  # slots

    def at(self, values: Array, rows: NDArray[np.intp]) -> Array:
        return np.where(
            ((rows >= 0) & (rows < len(values))).reshape(-1, *[1] * (values.ndim - 1)),
            values.take(rows, 0, mode="clip"),
            np.nan,
        )

    @cached_property
    def held(self) -> Array:
        """The series with its last value held for up to six hours."""
        return pd.Series(self.series).ffill(limit=self.day // 4).to_numpy()

    @cached_property
    def rates(self) -> Array:
        return np.asarray(1 - np.exp(-24 / (self.day * np.array(_MEMORIES))))

    def smoothed(self, values: Array) -> Array:
        """By slot, memory and column."""
        frame = pd.DataFrame(values, dtype=float)
        return np.stack([frame.ewm(alpha=rate, ignore_na=True).mean().to_numpy() for rate in self.rates], axis=1)

    def unrest(self, origins: Origins) -> Array:
        """By how much the series has differed from day to day, in the two weeks before each origin."""
        differences = pd.Series(self.series).diff(self.day).abs()
        return self.at(differences.rolling(14 * self.day, self.day // 4).mean().to_numpy(), origins - 1)

    def design(
        self, origins: Origins, drivers: Array, guesses: Array | None, steps: Sequence[int]
    ) -> Iterator[Features]:
        """The features for each of the steps. `drivers` and `guesses` are the future, by origin and step."""
        last, count = self.at(self.held, origins - 1), len(origins)

        def earlier(rows: Origins) -> Array:
            return self.at(self.held, rows) - last

        def usual(rows: Origins, period: int, times: int, of: Callable[[Origins], Array] = earlier) -> Array:
            """The mean at the same time of the day or week, over the last ones before the origin."""
            first = rows - ((rows - origins) // period + 1).clip(1) * period
            return _mean(of(first - n * period) for n in range(times))

        day, week = self.day, 7 * self.day
        lags = sorted({max(round(hours * day / 24), 1) for hours in _LAGS})
        recent = [last, *(earlier(origins - 1 - lag) for lag in lags), usual(origins - 1, day, 7)]
        recent += [*(self.at(self.smoothed(self.series)[..., 0], origins - 1).T - last), *self._clock(origins)]
        state = self.at(self.smoothed(self.drivers), origins - 1)
        driven = [state.reshape(count, state[0].size), self.at(self.drivers, origins - 1)]
        misses = self.series - (np.nan if self.guess is None else self.guess)
        miss, missed = partial(self.at, misses), self.at(self.smoothed(misses)[..., 0], origins - 1)
        for step in range(max(steps) + 1):
            state = np.where(np.isnan(state), drivers[:, None, step], state)
            state = state + self.rates[:, None] * np.nan_to_num(drivers[:, None, step] - state)
            if step not in steps:
                continue
            rows = origins + step
            features: Features = {
                "own": [*recent, usual(rows, day, 1), usual(rows, day, 7), *self._clock(rows)],
                "weeks": [usual(rows, week, 1), usual(rows, week, WEEKS), usual(origins - 1, week, WEEKS)],
                "drivers": [*driven, state.reshape(count, state[0].size), drivers[:, step]],
                "guess": [],
            }
            if guesses is not None:
                features["guess"] = [guesses[:, step] - last, miss(origins - 1), missed]
                features["guess"] += [usual(rows, day, 7, miss), usual(rows, week, WEEKS, miss)]
            yield features

    def _clock(self, rows: Origins) -> list[Array]:
        """The grid starts at midnight."""
        return [wave(2 * np.pi * n * rows / self.day) for n in (1, 2, 3) for wave in (np.sin, np.cos)]

    def recorded(self, values: Array, origins: Origins, steps: int) -> Array:
        """What followed each origin, by origin and step."""
        rows = origins[:, None] + np.arange(steps)
        return self.at(values, rows.ravel()).reshape(*rows.shape, *values.shape[1:])


@dataclass(frozen=True, eq=False)
class Dynamics:
    """A row for each of the `anchors`."""

    centres: Array  # which also stand in for a feature that is not known
    weights: Array  # the last is the mean change

    def __call__(
        self, past: Past, origins: Origins, drivers: Array, guesses: Array | None, steps: Sequence[int]
    ) -> Array:
        """By origin and step. NaN where the series has no value in the six hours before the origin."""
        fitted, changes = anchors(past.day), []
        for step, design in zip(steps, past.design(origins, drivers, guesses, steps), strict=True):
            low, share = divmod(float(np.interp(step, fitted, range(len(fitted)))), 1)
            ends = [int(low), min(int(low) + 1, len(fitted) - 1)]
            centre, weights = (np.array([1 - share, share]) @ rows[ends] for rows in (self.centres, self.weights))
            changes.append(np.nan_to_num(_matrix(design) - centre) @ weights[:-1] + weights[-1])
        return np.asarray(past.at(past.held, origins - 1)[:, None] + np.column_stack(changes))


def anchors(day: int) -> list[int]:
    """Both sides of 24 hours are among them, because there "yesterday" becomes the day before."""
    return sorted({round(hours * day / 24) for hours in _ANCHORS} | {day - 1, 2 * day - 1})


def fit(past: Past, end: int) -> Dynamics:
    """From the slots before `end`, for two days ahead."""
    steps, length = anchors(past.day), 2 * past.day
    known = np.flatnonzero(~np.isnan(past.series[: end - 1])) + 1
    origins = np.sort(np.random.default_rng(0).permutation(known)[:_MOST_ORIGINS])
    changes = past.recorded(past.series[:end], origins, length) - past.series[origins - 1, None]
    drivers = past.recorded(past.drivers, origins, length)
    guesses = None if past.guess is None else past.recorded(past.guess, origins, length)
    whole = ~np.isnan(changes) & ~np.isnan(drivers).any(axis=2)
    regressions = [
        _Regression(design, changes[:, step], whole[:, step])
        for step, design in zip(steps, past.design(origins, drivers, guesses, steps), strict=True)
    ]
    # Near and far steps differ in how much they can learn, so the settings are judged over neighbouring steps.
    errors = pd.DataFrame([regression.errors for regression in regressions]).rolling(5, 1, center=True).sum().to_numpy()
    # A few weeks cannot tell close settings apart, so the good ones are averaged.
    shares = ((errors.min(axis=1, keepdims=True) + 1e-12) / (errors + 1e-12)) ** _SHARPNESS
    weights = [regression.weights(own / own.sum()) for regression, own in zip(regressions, shares, strict=True)]
    return Dynamics(np.array([regression.centre for regression in regressions]), np.array(weights))


def _matrix(features: Features) -> Array:
    return np.column_stack([column for columns in features.values() for column in columns])


class _Regression:
    """Keeps only its moments, and each setting's error on three later stretches of the rows."""

    def __init__(self, features: Features, target: Array, used: np.ndarray) -> None:
        design, target = _matrix(features)[used], target[used]
        widths = [sum(column[0].size for column in columns) for columns in features.values()]
        family = np.append(np.repeat(list(features), widths), "own")
        self._settings = [
            (np.flatnonzero(np.isin(family, own)), penalty) for own in _FAMILIES for penalty in _PENALTIES
        ]
        known = ~np.isnan(design)
        self.centre = np.where(known, design, 0).sum(axis=0) / known.sum(axis=0).clip(1)
        centred = np.nan_to_num(design - self.centre)
        self._scale = np.append(np.sqrt((centred**2).sum(axis=0) / known.sum(axis=0).clip(1)) + 1e-9, 1)
        rows = np.column_stack([centred / self._scale[:-1], np.ones(len(target)), target])
        parts = [part.T @ part for part in np.split(rows, (len(rows) * np.array([0.55, 0.7, 0.85])).astype(int))]
        self._moments = np.sum(parts, axis=0)
        trials = (
            np.column_stack([self._solve(np.sum(parts[:n], axis=0)), -np.ones(len(self._settings))]) for n in (1, 2, 3)
        )
        self.errors = sum(
            np.einsum("si,ij,sj->s", v, part, v).clip(0) for v, part in zip(trials, parts[1:], strict=True)
        )

    def weights(self, shares: Array) -> Array:
        return np.asarray(shares @ self._solve(self._moments) / self._scale)

    def _solve(self, moments: Array) -> Array:
        """A row of weights for each setting."""
        weights = np.zeros((len(self._settings), len(moments) - 1))
        for row, (own, penalty) in zip(weights, self._settings, strict=True):
            damping = np.append(np.full(len(own) - 1, penalty * moments[-2, -2]), 0) + 1e-6
            row[own] = np.linalg.solve(moments[np.ix_(own, own)] + np.diag(damping), moments[own, -1])
        return weights


def _mean(columns: Iterator[Array]) -> Array:
    """Of those that are known."""
    stack = np.array(list(columns))
    count = (~np.isnan(stack)).sum(axis=0)
    return np.where(count > 0, np.nansum(stack, axis=0) / count.clip(1), np.nan)
