"""A forecast as a user gets it: combined, by slot, hour or day, with intervals and the sources of its inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from math import ceil
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, model_validator

from bacs.errors import BacsError, NotReadyError, listing, suggestion
from bacs.faults.control_actions import zone_points
from bacs.ml.arrays import Array, Indices
from bacs.models.forecaster.blending import Blend
from bacs.models.forecaster.combination import CombinedForecast, combine
from bacs.models.forecaster.engine import HORIZON, ForecastData, Forecaster, InputFutures, weather_inputs
from bacs.models.forecaster.foundation import FoundationForecast, stored_before
from bacs.models.forecaster.futures import FROM_RECENT_DAYS, RECORDED, TYPICAL_YEAR, KnownFutures, known_futures
from bacs.models.prediction import clip_to_limits, extrapolation_factor
from bacs.models.version import Knowledge, ModelArtifact, Resolution, StrictModel, Version
from bacs.site.points import LARGEST, Point
from bacs.site.schema import Site
from bacs.site.times import DAY, HOUR, format_duration, format_time
from bacs.site.units import is_energy
from bacs.store.deriving import sources
from bacs.store.journals import Journal, SlotRecord
from bacs.store.opening import Store

_MOST_SLOTS = 2880  # the longest horizon, in slots of a minute


class Change(StrictModel):
    """A what-if for one input. Give one of the three fields, in the input's unit."""

    shift: float | None = Field(None, ge=-LARGEST, le=LARGEST, description="Added to what is expected")
    value: float | None = Field(None, ge=-LARGEST, le=LARGEST, description="Held throughout")
    values: list[float] | None = Field(None, max_length=_MOST_SLOTS, description="One for each slot of the horizon")

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        given = [field for field in (self.shift, self.value, self.values) if field is not None]
        if len(given) != 1 or any(abs(value) > LARGEST for value in self.values or ()):
            raise ValueError("give one of `shift`, `value` and `values`, within ±1e20")
        return self

    def __call__(self, expected: Array) -> Array:
        if self.shift is not None:
            return expected + self.shift
        return np.broadcast_to(np.array(self.values or self.value, float), expected.shape)


class Series(BaseModel, frozen=True):
    unit: str | None
    values: list[float] = Field(description="The mean over each period, or for a counter the sum")
    lows: list[float] = Field(description="Of the 90% interval")
    highs: list[float]

    @classmethod
    def of(cls, point: Point, periods: list[Indices], means: Array, lows: Array, highs: Array) -> Self:
        """From the mean over each period, and the ends of its interval."""
        factor = np.array([len(period) for period in periods]) if point.kind == "counter" else 1
        return cls(
            unit=point.unit,
            values=(means * factor).tolist(),
            lows=(lows * factor).tolist(),
            highs=(highs * factor).tolist(),
        )


class Forecast(SlotRecord, frozen=True):
    """`time` is the first slot that was not known."""

    model: str
    version: int = Field(description="0 for a forecast by Chronos-2 alone, before the first training")
    foundation: bool = Field(False, description="Whether Chronos-2 has a part in it")
    by: Resolution
    times: list[datetime]
    targets: dict[str, Series]
    sources: dict[str, str] = Field(description="Where each input's future came from")
    outside_range: list[str]
    ignores_plans_of: list[str] = Field([], description="Zones that bacs controls, and whose plans bear on the targets")
    notes: list[str]


JOURNAL = Journal("forecasts", Forecast)


@dataclass(frozen=True)
class ForecastRequest:
    start: datetime
    horizon: timedelta = DAY
    by: Resolution = "slot"
    recorded: bool = False  # use the inputs as they turned out, for a start in the past
    changes: Mapping[str, Change] = field(default_factory=dict)

    @property
    def inputs_end(self) -> datetime:
        """Up to which the inputs' readings may be used."""
        return self.start + self.horizon if self.recorded else self.start

    def slots(self, site: Site) -> pd.DatetimeIndex:
        """Those of the horizon."""
        if self.horizon > HORIZON or self.horizon % site.interval:
            interval = format_duration(site.interval)
            raise BacsError(f"The horizon must be whole slots of {interval}, up to the limit of 48h.")
        return pd.date_range(self.start, periods=self.horizon // site.interval, freq=site.interval, unit="us")


def forecast(
    store: Store, version: Version, question: ForecastRequest, foundation: FoundationForecast | None = None
) -> Forecast:
    site = store.site
    document = version.document
    start = question.start
    slots = question.slots(site)
    _check_question(version, question, len(slots))
    periods = periods_of(site, slots, question.by)
    data = ForecastData.load_for_origins(store, document, start, question.inputs_end, targets_end=start)
    forecaster = Forecaster(document, data)
    origins = np.array([data.row(start)])
    known = known_futures(store, data, document.point_inputs, slots)
    weather = weather_inputs(site, document)

    # The members are combined hour by hour, so the horizon is rounded up to whole hours meanwhile.
    steps = ceil(len(slots) / data.slots_per_hour) * data.slots_per_hour
    trained, futures = forecaster.run(origins, steps, known.padded(steps))
    _check_complete(document, start, trained, futures)
    knowledge = _knowledge(known.foreseen, weather)
    combined = _combined(forecaster, knowledge, origins, trained, futures)
    values, scale = combined.values[0], combined.scale

    # A target in a gap is forecast from the time of its last value, or that old value would pass for the present one.
    gap_slots = forecaster.gap_slots(origins[0])
    for gap in np.unique(gap_slots[gap_slots > 0]):
        across_gap = _forecast_across_gap(forecaster, knowledge, known, origins[0], gap, steps)
        chosen = (gap_slots == gap) & ~np.isnan(across_gap.values[0]).any(axis=0)
        values[:, chosen], scale[:, chosen] = across_gap.values[0][:, chosen], across_gap.scale[:, chosen]

    # A result that knew less of the future than is known now would only dilute the forecast.
    if foundation and not set(known.foreseen) <= set(foundation.foreseen):
        foundation = None
    if foundation:
        age = (start - foundation.time) // site.interval
        blend = Blend.learn(data, document.target_names, origins[0], stored_before(store, version.model, start))
        values = blend(values, foundation.targets, age, data.slots_per_hour)
        scale = scale * blend.width_factors
    values = values[: len(slots)]

    if question.changes:
        changed, futures = forecaster.run(origins, len(slots), known.padded(len(slots)), question.changes)
        _check_what_ifs(site, question, futures)
        values = values + changed[0] - trained[0, : len(slots)]

    widths = [forecaster.parameters.widths(case, question.by) for case in _calibration_cases(known.provenance, weather)]
    steps_ahead = np.add.outer(np.arange(len(slots)), gap_slots).clip(max=len(widths[0]) - 1)
    half_widths = np.take_along_axis(np.mean(widths, axis=0), steps_ahead, axis=0) * scale
    inputs = np.column_stack([futures[name][0, : len(slots)] for name in document.input_names])
    excess = document.equation.inputs.excess(inputs)
    controlled = controlled_zones(site, document.point_inputs, document.target_names)
    notes = [*notes_on_plans(controlled), *_notes(document, known.provenance, weather, start)]
    notes += _notes_on_gaps(site, document, start, gap_slots)
    if site.models[version.model].foundation and not foundation:
        notes.append("Chronos-2 is left out, since it has no result from the last six hours for these inputs.")
    return Forecast(
        time=start,
        model=version.model,
        version=version.number,
        foundation=foundation is not None,
        by=question.by,
        times=[slots[period[0]] for period in periods],
        targets=_by_period(site, document, periods, clip_to_limits(document, values), half_widths, excess),
        sources={name: _describe(words, name in question.changes) for name, words in known.provenance.items()},
        outside_range=[name for name, column in zip(document.input_names, excess.T, strict=True) if column.any()],
        ignores_plans_of=controlled,
        notes=notes,
    )


def _combined(
    forecaster: Forecaster, knowledge: Knowledge, origins: Indices, trained: Array, futures: InputFutures
) -> CombinedForecast:
    """The trained forecast from one origin, combined with other methods that are given the same future inputs."""
    with_futures = Forecaster(forecaster.document, forecaster.data.with_futures(origins[0], futures))
    return combine(with_futures, knowledge, origins, trained)


def _forecast_across_gap(
    forecaster: Forecaster, knowledge: Knowledge, known: KnownFutures, origin: int, gap_slots: int, steps: int
) -> CombinedForecast:
    """The steps from `origin` on, of a forecast that starts `gap_slots` earlier and knows the inputs in between."""
    data = forecaster.data
    origins = np.array([origin - gap_slots])
    hours_in_calendar = (len(data.values) - origins[0]) // data.slots_per_hour
    length = min(ceil((gap_slots + steps) / data.slots_per_hour), hours_in_calendar) * data.slots_per_hour
    given = {
        name: np.hstack([data.recorded(name, origins, gap_slots), future])
        for name, future in known.padded(length - gap_slots).items()
    }
    trained, futures = forecaster.run(origins, length, given)
    combined = _combined(forecaster, knowledge, origins, trained, futures)
    # The calendar's whole hours may end a few slots before the longest horizon does. Those slots repeat the last value.
    wanted = (gap_slots + np.arange(steps)).clip(max=length - 1)
    return CombinedForecast(combined.values[:, wanted], combined.scale)


def _check_question(version: Version, question: ForecastRequest, steps: int) -> None:
    if not version.document.forecast:
        raise BacsError(f'{version.model!r} is an estimator. A forecast needs a model with kind = "forecaster".')
    points = version.document.point_inputs
    for name, change in question.changes.items():
        if name not in points:
            raise BacsError(f"{name[:128]!r} is not an input that can be changed. {suggestion(name[:128], points)}")
        if change.values is not None and len(change.values) != steps:
            raise BacsError(f"{name} has {len(change.values)} values for the {steps} slots of the horizon.")


def _knowledge(foreseen: list[str], weather: list[str]) -> Knowledge:
    """The narrowest case that takes in every input of which something is known."""
    if not foreseen:
        return "nothing"
    return "weather" if set(foreseen) <= set(weather) else "inputs"


def _check_complete(document: ModelArtifact, start: datetime, values: Array, futures: InputFutures) -> None:
    if not np.isnan(values).any():
        return
    lacking_inputs = [name for name, future in futures.items() if np.isnan(future).any()]
    by_target = zip(document.target_names, values.T, strict=True)
    lacking = lacking_inputs or [name for name, column in by_target if np.isnan(column).any()]
    raise NotReadyError(
        f"No forecast from {format_time(start)}: {listing(lacking)} has no trusted value in the six hours before. "
        "Check the points with `bacs read`, or ask from an earlier time with `at`."
    )


def _check_what_ifs(site: Site, question: ForecastRequest, futures: InputFutures) -> None:
    for name in question.changes:
        low, high = site.points[name].limits
        if not low <= futures[name].min() <= futures[name].max() <= high:
            raise BacsError(f"The what-if takes {name} outside its limits, {low:g} to {high:g}. Check the unit.")


def _calibration_cases(provenance: Mapping[str, list[str]], weather: list[str]) -> list[Knowledge]:
    """The cases whose intervals are averaged. An outlook lies between knowing the weather and not knowing it."""
    if all(words == [RECORDED] for words in provenance.values()):
        return ["inputs"]
    if any(word in (FROM_RECENT_DAYS, TYPICAL_YEAR) for name in weather for word in provenance[name]):
        return ["nothing"]
    if all(provenance[name] == [RECORDED] for name in weather):
        return ["weather"]
    return ["weather", "nothing"]


def periods_of(site: Site, slots: pd.DatetimeIndex, by: Resolution) -> list[Indices]:
    """The steps of each slot, whole local hour or whole local day. A slot belongs to the period that it starts in."""
    local_slots = slots.tz_convert(site.timezone)
    # One more slot at each end shows whether the first and last periods are whole.
    padded = pd.DatetimeIndex([local_slots[0] - site.interval, *local_slots, local_slots[-1] + site.interval])
    # The UTC offset tells apart the two hours that share a name when the clocks go back.
    labels = padded.strftime({"slot": "%j %H %M %z", "hour": "%j %H %z", "day": "%j"}[by])
    starts = np.flatnonzero(labels[1:] != labels[:-1])
    if len(starts) < 2:
        raise BacsError(f"The horizon holds no whole local {by}. Lengthen it: 48h always holds one.")
    return [np.arange(first, end) for first, end in pairwise(starts)]


def _by_period(
    site: Site, document: ModelArtifact, periods: list[Indices], values: Array, half_widths: Array, excess: Array
) -> dict[str, Series]:
    """Each period's mean or, for a counter, its sum. The arrays have a row for each step."""
    means = np.array([values[period].mean(axis=0) for period in periods])
    widths = np.array([half_widths[period[0]] * extrapolation_factor(excess[period]).mean() for period in periods])
    centres, lows, highs = (clip_to_limits(document, level) for level in (means, means - widths, means + widths))
    return {
        name: Series.of(site.points[name], periods, centres[:, column], lows[:, column], highs[:, column])
        for column, name in enumerate(document.target_names)
    }


def _describe(provenance: list[str], is_changed: bool) -> str:
    text = ", then ".join(provenance)
    return f"what-if, on top of: {text}" if is_changed else text


def controlled_zones(site: Site, inputs: Sequence[str], targets: Sequence[str]) -> list[str]:
    """Those whose points the model uses. Any of them may bear on an energy target, too."""
    used = set(sources(site, [*inputs, *targets]))
    has_energy = any(is_energy(site.points[name].unit) or site.points[name].kind == "counter" for name in targets)
    return [
        name
        for name, zone in site.zones.items()
        if zone.mode == "control" and (has_energy or used.intersection(sources(site, zone_points(zone))))
    ]


def notes_on_plans(controlled: list[str]) -> list[str]:
    if not controlled:
        return []
    return [
        f"This forecast ignores what bacs plans for {listing(controlled)}, and supposes that it runs "
        "as it lately has. The zone's plan gives the temperature and the power that bacs intends."
    ]


def _notes_on_gaps(site: Site, document: ModelArtifact, start: datetime, gap_slots: Indices) -> list[str]:
    gaps = {name: int(slots) * site.interval for name, slots in zip(document.target_names, gap_slots, strict=True)}
    return [
        f"{name} has had no trusted value since {format_time(start - gap)}, so it is forecast from then on."
        for name, gap in gaps.items()
        if gap >= HOUR
    ]


def _notes(
    document: ModelArtifact, provenance: Mapping[str, list[str]], weather: list[str], start: datetime
) -> list[str]:
    notes = []
    if uncovered := [name for name in weather if FROM_RECENT_DAYS in provenance[name]]:
        notes.append(f"No fresh weather outlook covers {listing(uncovered)}, so the site's own recent days stand in.")
    if start < document.seen_until:
        notes.append("This version was trained on data after the start, which flatters it. `bacs backtest` is fair.")
    return notes
