"""Running a trained forecaster from many origins at once. `combination` builds on the result.

An origin is the first slot that is not known, and step 0 is that slot. A forecaster is a cascade of stages, each a
`bacs.ml.direct_forecast` of one point:

1. Each weather input is forecast from its own history.
2. Each other input is forecast from its history, the weather and the opening hours.
3. The estimator is applied to the inputs' future.
4. Each target is forecast from its history, the inputs' future and those estimates.

Where an input's future is given, as by a weather outlook, it replaces the forecast of that input. The stages were
fitted on inputs as recorded, so they trust a forecast input too much. With u the share of the inputs that had to be
forecast, the result is therefore moved towards a forecast from the target's own history alone:

    forecast + 0.5·u·(univariate linear forecast - full linear forecast)

Values are in the points' own units.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np
import pandas as pd

from bacs.ml.arrays import Array, Indices
from bacs.ml.lag_features import LOOK_BACK_WEEKS, SeriesHistory
from bacs.ml.series import at, following, known_mean
from bacs.models.history import calendar_input
from bacs.models.prediction import clip_to_limits
from bacs.models.version import Forecasting, ForecastStage, Knowledge, ModelArtifact
from bacs.site.schema import Site
from bacs.site.times import DAY, HOUR, slot_of
from bacs.store import readings
from bacs.store.deriving import sources
from bacs.store.opening import Store

HORIZON = 2 * DAY
HINDCAST_WINDOW = 14 * DAY  # of the latest errors, which set a forecast's weights and widths
LOOK_BACK = (7 * LOOK_BACK_WEEKS + 1) * DAY + HINDCAST_WINDOW  # the history that a forecast uses
_LOOK_BACK_OVER_BREAK = 400 * DAY  # reaches the last season of plant that runs only in one
_LEAST_COVERAGE = 0.5  # of the look-back; with fewer values there has been a break
# The other calendar inputs, such as the hour, have no linear effect. They act through the estimator instead.
SCHEDULE_FLAGS = ("open", "holiday", "weekend")
_BATCH_ROWS = 3000  # for the estimator at once; bounds the memory
_UNIVARIATE_SHARE = 0.5  # when every input has to be forecast

InputFutures = dict[str, Array]  # each input's values, by origin and step
WhatIfs = Mapping[str, Callable[[Array], Array]]  # for some inputs: from their expected future to a changed one


@dataclass(frozen=True, eq=False)
class ForecastData:
    """Trusted measurements on a full grid of slots from midnight UTC. It has no fills, which may rest on later data."""

    site: Site
    values: pd.DataFrame

    @classmethod
    def load(
        cls,
        store: Store,
        inputs: Sequence[str],
        targets: Sequence[str],
        start: datetime,
        end: datetime,
        targets_end: datetime | None = None,
    ) -> Self:
        """Inputs are read up to `end`, and targets up to `targets_end` if given. The calendar runs on further."""
        site = store.site
        grid = pd.date_range(slot_of(start, DAY), end + HORIZON, freq=site.interval, inclusive="left", unit="us")
        points = [name for name in (*inputs, *targets) if name in site.points]
        values = readings.measured(store, points, grid[0], end, trusted=True).reindex(grid)
        values[list(targets)] = values[list(targets)][grid < pd.Timestamp(targets_end or end)]
        for name in inputs:
            if name in points:
                # An input holds its value for an hour or, if it is logged less often, until the next one is due.
                hold = max(HOUR, *(site.points[source].longest_wait for source in sources(site, [name])))
                values[name] = values[name].ffill(limit=hold // site.interval).where(grid < pd.Timestamp(end))
            else:
                values[name] = calendar_input(site, name, grid)
        return cls(site, values)

    @classmethod
    def load_for_origins(
        cls, store: Store, document: ModelArtifact, first: datetime, end: datetime, targets_end: datetime | None = None
    ) -> Self:
        """With the history that forecasts from `first` on need. After a break, that includes the weeks before it."""
        inputs, targets = document.input_names, document.target_names
        data = cls.load(store, inputs, targets, first - LOOK_BACK, end, targets_end)
        if data.values[targets][: data.row(first)].notna().mean().min() >= _LEAST_COVERAGE:
            return data
        span = readings.span(store, targets)
        if span is None or span[0] >= data.values.index[0]:
            return data
        return cls.load(store, inputs, targets, max(span[0], first - _LOOK_BACK_OVER_BREAK), end, targets_end)

    @property
    def slots_per_hour(self) -> int:
        return HOUR // self.site.interval

    @property
    def slots_per_day(self) -> int:
        return DAY // self.site.interval

    @cached_property
    def calendar(self) -> Array:
        """By slot: the local hour, the weekday, and whether it is a day off."""
        hour, weekday, weekend, holiday = (
            calendar_input(self.site, name, pd.DatetimeIndex(self.values.index))
            for name in ("hour_of_day", "day_of_week", "weekend", "holiday")
        )
        return np.column_stack([hour, weekday, np.maximum(weekend, holiday)]).astype(float)

    def row(self, time: datetime) -> int:
        return int(self.values.index.searchsorted(time))

    def hourly(self, names: Sequence[str], first_slot: int) -> Array:
        """By hour and name, the mean of the slots that have a value. The first hour starts at row `first_slot`."""
        hours = (len(self.values) - first_slot) // self.slots_per_hour
        slots = self.values[list(names)].to_numpy(float)[first_slot:][: hours * self.slots_per_hour]
        return known_mean(slots.reshape(hours, self.slots_per_hour, len(names)).swapaxes(0, 1))

    def with_futures(self, origin: int, futures: InputFutures) -> Self:
        """A copy in which the inputs go on from this one origin as expected."""
        values = self.values.copy()
        for name, future in futures.items():
            values.loc[values.index[origin : origin + future.shape[1]], name] = future[0]
        return replace(self, values=values)

    def history(self, name: str, drivers: Sequence[str] = (), estimates: Array | None = None) -> SeriesHistory:
        series = self.values[name].to_numpy()
        return SeriesHistory(
            series, self.values[list(drivers)].to_numpy(), estimates, self.calendar, self.slots_per_day
        )

    def recorded(self, name: str, origins: Indices, steps: int) -> Array:
        """By origin and step."""
        return following(self.values[name].to_numpy(), origins, steps)

    def estimates(self, document: ModelArtifact) -> Array:
        """The estimator's output by slot and target. NaN where an input is missing."""
        return clip_to_limits(document, document.equation(self.values[document.input_names].to_numpy()))


def weather_inputs(site: Site, document: ModelArtifact) -> list[str]:
    """The inputs that are weather points, or are derived from those alone."""
    weather = set(site.weather.points.values())
    return [name for name in document.point_inputs if set(sources(site, [name])) <= weather]


def schedule_inputs(document: ModelArtifact) -> list[str]:
    return [variable.name for variable in document.inputs if variable.calendar and variable.name in SCHEDULE_FLAGS]


def is_billed(site: Site, name: str) -> bool:
    """Such a target is forecast from its inputs: its latest slots come late, and each holds a share of later use."""
    return any(site.points[source].longest_wait > HOUR for source in sources(site, [name]))


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A version, applied to a stretch of the site's data. Origins are row numbers in that data."""

    document: ModelArtifact
    data: ForecastData
    trained_until: datetime | None = None  # the default is the end of the document's training

    @property
    def first_unseen_row(self) -> int:
        return self.data.row(self.trained_until or self.document.seen_until)

    @property
    def parameters(self) -> Forecasting:
        assert self.document.forecast
        return self.document.forecast

    @cached_property
    def _past_estimates(self) -> Array:
        return self.data.estimates(self.document)

    def measured(self, rows: Indices) -> Array:
        """The targets at these rows, along a new last axis."""
        return at(self.data.values[self.document.target_names].to_numpy(), rows)

    def gap_slots(self, origin: int) -> Indices:
        """For each target, the slots between its last value and the origin. 0 for one that is billed, or has none."""
        names = self.document.target_names
        has_value = self.data.values[names][:origin].notna().to_numpy()
        return np.where([name in self.parameters.stages for name in names], has_value[::-1].argmax(axis=0), 0)

    def known_inputs(self, knowledge: Knowledge) -> list[str]:
        """The points whose future is known in that case."""
        if knowledge == "nothing":
            return []
        return self.document.point_inputs if knowledge == "inputs" else weather_inputs(self.data.site, self.document)

    def hindcast(self, knowledge: Knowledge, origins: Indices, steps: int) -> Array:
        """Forecasts from past origins, by origin, step and target."""
        given = {name: self.data.recorded(name, origins, steps) for name in self.known_inputs(knowledge)}
        forecast, _ = self.run(origins, steps, given)
        return forecast

    def run(
        self, origins: Indices, steps: int, given: InputFutures, what_ifs: WhatIfs | None = None
    ) -> tuple[Array, InputFutures]:
        """The targets by origin, step and target, and the inputs' future. Inputs not `given`, or NaN, are forecast."""
        futures = self._forecast_inputs(origins, steps, given, {})
        targets, to_univariate = self._forecast_targets(origins, steps, futures)
        if what_ifs:
            # `to_univariate` stays that of the unchanged inputs. Otherwise it would take back part of the effect.
            futures = self._forecast_inputs(origins, steps, given, what_ifs)
            targets, _ = self._forecast_targets(origins, steps, futures)
        not_given = np.full((len(origins), steps), np.nan)
        was_forecast = [np.isnan(given.get(name, not_given)) for name in self.document.point_inputs]
        if was_forecast:
            targets = targets + _UNIVARIATE_SHARE * np.mean(was_forecast, axis=0)[..., None] * to_univariate
        return clip_to_limits(self.document, targets), futures

    def _forecast_inputs(self, origins: Indices, length: int, given: InputFutures, what_ifs: WhatIfs) -> InputFutures:
        inputs = {variable.name: variable for variable in self.document.inputs}
        futures = {name: self.data.recorded(name, origins, length) for name in inputs if inputs[name].calendar}
        for name, stage in self.parameters.stages.items():
            if name not in inputs:
                continue
            values = given.get(name, np.full((len(origins), length), np.nan))
            if np.isnan(values).any():
                history = self.data.history(name, stage.drivers)
                forecast, _ = stage.forecaster.predict(history, origins, _drivers(stage, futures), None, range(length))
                # A linear forecast may overshoot what the input can do. Keep it to the values that have been seen.
                last = history.held[origins - 1, None]
                forecast = forecast.clip(np.fmin(inputs[name].low, last), np.fmax(inputs[name].high, last))
                values = np.where(np.isnan(values), forecast, values)
            futures[name] = what_ifs[name](values) if name in what_ifs else values
        return futures

    def _forecast_targets(self, origins: Indices, steps: int, futures: InputFutures) -> tuple[Array, Array]:
        """The two parts of a `SeriesForecast`, by origin, step and target. A target with no stage gets its estimate."""
        document = self.document
        inputs = np.column_stack([futures[name].ravel() for name in document.input_names])
        batches = np.array_split(inputs, ceil(len(inputs) / _BATCH_ROWS))
        by_row = np.vstack([document.equation(batch) for batch in batches])
        estimates = clip_to_limits(document, by_row).reshape(len(origins), steps, -1)
        targets = estimates.copy()
        lacks_inputs = np.isnan(targets)
        to_univariate = np.zeros_like(targets)
        for column, name in enumerate(document.target_names):
            if stage := self.parameters.stages.get(name):
                history = self.data.history(name, stage.drivers, self._past_estimates[:, column])
                forecast = stage.forecaster.predict(
                    history, origins, _drivers(stage, futures), estimates[..., column], range(steps)
                )
                targets[..., column] = forecast.values
                to_univariate[..., column] = forecast.to_univariate
        return np.where(lacks_inputs, np.nan, targets), to_univariate


def _drivers(stage: ForecastStage, futures: InputFutures) -> Array:
    """By origin, step and driver. A stage may have no driver, so the shape is spelt out."""
    origins_and_steps = next(iter(futures.values())).shape
    by_driver = np.reshape([futures[name] for name in stage.drivers], (len(stage.drivers), *origins_and_steps))
    return np.moveaxis(by_driver, 0, 2)
