"""Running a forecaster from many origins at once. Training, backtests and live forecasts all come through here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from bacs.models.history import calendar_input
from bacs.models.prediction import held_within
from bacs.models.version import Document, Knowledge, Stage
from bacs.nets import dynamics
from bacs.nets.dynamics import Origins, Past
from bacs.nets.network import Array
from bacs.nets.spread import Workers
from bacs.site.schema import Site
from bacs.site.times import DAY, HOUR, slot_of
from bacs.store import readings
from bacs.store.deriving import sources
from bacs.store.opening import Store

HORIZON = 2 * DAY
LOOK_BACK = (7 * dynamics.WEEKS + 1) * DAY

Future = dict[str, Array]  # each input's values, by origin and step


@dataclass(frozen=True, eq=False)
class Record:
    """Trusted measurements on a grid that starts at midnight. No fills: one may have seen later data."""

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
        """Calendar inputs run on for a horizon past `end`."""
        site = store.site
        grid = pd.date_range(slot_of(start, DAY), end + HORIZON, freq=site.interval, inclusive="left", unit="us")
        points = [name for name in (*inputs, *targets) if name in site.points]
        values = readings.measured(store, points, grid[0], end, trusted=True).reindex(grid)
        values[list(targets)] = values[list(targets)][grid < pd.Timestamp(targets_end or end)]
        for name in inputs:
            if name in points:
                held = (
                    max(HOUR, *(site.points[source].longest_wait for source in sources(site, [name]))) // site.interval
                )
                values[name] = values[name].ffill(limit=held).where(grid < pd.Timestamp(end))
            else:
                values[name] = calendar_input(site, name, grid)
        return cls(site, values)

    @property
    def day(self) -> int:
        return DAY // self.site.interval

    def row(self, time: datetime) -> int:
        return int(self.values.index.searchsorted(time))

    def past(self, name: str, drivers: Sequence[str], guess: Array | None = None) -> Past:
        return Past(self.values[name].to_numpy(), self.values[list(drivers)].to_numpy(), guess, self.day)

    def recorded(self, name: str, origins: Origins, steps: int) -> Array:
        past = self.past(name, [])
        return past.recorded(past.series, origins, steps)

    def guesses(self, document: Document) -> Array:
        return held_within(document, document.equation(self.values[[v.name for v in document.inputs]].to_numpy()))


def weather_inputs(site: Site, document: Document) -> list[str]:
    """Those that follow from the weather alone."""
    weather = set(site.weather.points.values())
    return [v.name for v in document.inputs if not v.calendar and set(sources(site, [v.name])) <= weather]


def _is_billed(site: Site, name: str) -> bool:
    """Its latest slots come late, and each holds a share of later ones. So it is left to the estimator alone."""
    return any(site.points[source].longest_wait > HOUR for source in sources(site, [name]))


def fit_stages(record: Record, document: Document, guesses: Array, end: int, workers: Workers) -> dict[str, Stage]:
    """In the order in which they run: the weather from its own past, other inputs from that too, then the targets."""
    weather = weather_inputs(record.site, document)
    # The hour and the weekday act through the estimator and the averages of earlier days, not as straight lines.
    timetable = [v.name for v in document.inputs if v.calendar and v.name in ("open", "holiday", "weekend")]
    plant = [v.name for v in document.inputs if not v.calendar and v.name not in weather]
    drivers: dict[str, list[str]] = {name: [] for name in weather}
    drivers |= dict.fromkeys(plant, weather + timetable)
    drivers |= {t.name: weather + plant + timetable for t in document.targets if not _is_billed(record.site, t.name)}
    guess_of = {target.name: guesses[:, n] for n, target in enumerate(document.targets)}
    pasts = (record.past(name, own, guess_of.get(name)) for name, own in drivers.items())
    fitted = workers.run(partial(dynamics.fit, past, end) for past in pasts)
    return {name: Stage.of(own, found) for (name, own), found in zip(drivers.items(), fitted, strict=True)}


def given_by(record: Record, document: Document, knowledge: Knowledge, origins: Origins, steps: int) -> Future:
    names = {
        "inputs": [v.name for v in document.inputs],
        "weather": weather_inputs(record.site, document),
        "nothing": [],
    }
    return {name: record.recorded(name, origins, steps) for name in names[knowledge]}


def run(
    record: Record,
    document: Document,
    origins: Origins,
    steps: Sequence[int],
    given: Future,
    changes: Mapping[str, Callable[[Array], Array]] | None = None,
) -> tuple[Array, Future]:
    """The targets by origin, step and target, and the inputs' future. What is not `given`, or is NaN, is forecast."""
    assert document.forecast
    stages, length, changes = document.forecast.stages, max(steps) + 1, changes or {}
    future = {v.name: record.recorded(v.name, origins, length) for v in document.inputs if v.calendar}

    def forecast(name: str, at: Sequence[int], guess: Array | None = None, guesses: Array | None = None) -> Array:
        drivers = np.array([future[driver] for driver in stages[name].drivers]).reshape(-1, len(origins), length)
        return stages[name].dynamics(
            record.past(name, stages[name].drivers, guess), origins, np.moveaxis(drivers, 0, 2), guesses, at
        )

    inputs = {variable.name: variable for variable in document.inputs}
    for name in (name for name in stages if name in inputs):
        values = given.get(name, np.full((len(origins), length), np.nan))
        if np.isnan(values).any():
            # A line fitted to an input's past may overshoot what the input can do.
            seen = [inputs[name].low, inputs[name].high]
            last = record.past(name, []).held[origins - 1, None]
            own = forecast(name, range(length)).clip(np.fmin(seen[0], last), np.fmax(seen[1], last))
            values = np.where(np.isnan(values), own, values)
        future[name] = changes[name](values) if name in changes else values
    guess, guesses = record.guesses(document), np.full((len(origins), length, len(document.targets)), np.nan)
    for step in steps:
        guesses[:, step] = held_within(
            document, document.equation(np.column_stack([future[name][:, step] for name in inputs]))
        )
    targets = guesses[:, steps]
    for n, target in enumerate(document.targets):
        if target.name in stages:
            targets[..., n] = forecast(target.name, steps, guess[:, n], guesses[..., n])
    return np.where(np.isnan(guesses[:, steps]), np.nan, held_within(document, targets)), future
