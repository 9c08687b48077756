"""What a zone's sensors say: its operative temperature, and the season outdoors. All in °C."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd

from bacs.errors import NotReadyError
from bacs.models import estimates
from bacs.models.estimates import Estimate
from bacs.models.version import active_version
from bacs.physics.bands import RUNNING_MEAN_DAYS
from bacs.physics.operative import operative_iso, radiant_from_globe, radiant_from_surfaces
from bacs.site.times import DAY, HOUR
from bacs.site.units import CELSIUS, conversion
from bacs.site.zones import Source, Zone
from bacs.store import fills, readings
from bacs.store.opening import Store

_LOOK_BACK = 6 * HOUR
_HALF_LIFE = 1.5 * HOUR  # of the smoothing of operative minus air
_WIDEST = 2.0  # K either side: an estimate less sure than this says less than the air sensor does
_LEAST_HOURS = 18  # of a day, for its mean to count


@dataclass(frozen=True)
class Indoors:
    """`air` and `operative` are None when there is no fresh value."""

    air: float | None
    operative: float | None
    source: Source
    estimate: Estimate | None  # that `operative` comes from
    offset: float | None  # operative minus air, smoothed; None when it has to be assumed


def indoors(store: Store, zone: Zone, slot: datetime) -> Indoors:
    """The state at the start of a slot. Its own samples count only where there is nothing earlier."""
    interval = store.site.interval
    start, end = slot - _LOOK_BACK, slot + interval
    air = _celsius(store, [zone.air_temperature], start, end).iloc[:, 0]
    operative, estimated = _operative(store, zone, air, start, end)
    differences = (operative - air).dropna()
    differences = differences[differences.index < slot] if (differences.index < slot).any() else differences
    offset = None
    if len(differences):
        ages = (slot - pd.DatetimeIndex(differences.index)) / _HALF_LIFE
        offset = float(np.average(differences, weights=0.5 ** ages.to_numpy()))

    def fresh(series: "pd.Series[float]") -> datetime | None:
        return next((at for at in (slot - interval, slot) if pd.notna(series.get(at))), None)

    air_at, operative_at = fresh(air), fresh(operative)
    present = float(air[air_at]) if air_at else None
    if operative_at is None:
        return Indoors(present, None if present is None else present + (offset or 0), "assumed", None, offset)
    return Indoors(present, float(operative[operative_at]), zone.source, estimated.get(operative_at), offset)


def measured_operative(store: Store, zone: Zone, start: datetime, end: datetime) -> "pd.Series[float]":
    """From sensors alone, suspect ones too. The air sensor stands in for an estimator, or for a source that is out."""
    air = _celsius(store, [zone.air_temperature], start, end).iloc[:, 0]
    return (air if zone.estimator else _operative(store, zone, air, start, end)[0].combine_first(air)).dropna()


def _operative(
    store: Store, zone: Zone, air: "pd.Series[float]", start: datetime, end: datetime
) -> tuple["pd.Series[float]", dict[datetime, Estimate]]:
    if zone.estimator:
        return _estimated(store, zone.estimator, start, end)
    if zone.operative_temperature:
        return _celsius(store, [zone.operative_temperature], start, end).iloc[:, 0], {}
    if zone.globe_temperature:
        globe = _celsius(store, [zone.globe_temperature], start, end).iloc[:, 0].reindex(air.index)
        radiant = radiant_from_globe(globe, air, zone.air_speed, zone.globe_diameter)
    elif zone.surfaces:
        surfaces = _celsius(store, list(zone.surfaces), start, end).reindex(air.index)
        radiant = radiant_from_surfaces(surfaces.to_numpy(), list(zone.surfaces.values()))
    else:
        return air[:0], {}
    return pd.Series(operative_iso(air.to_numpy(), radiant, zone.air_speed), air.index), {}


def _estimated(
    store: Store, model: str, start: datetime, end: datetime
) -> tuple["pd.Series[float]", dict[datetime, Estimate]]:
    target = store.site.models[model].targets[0]
    try:
        found = estimates.between(store, active_version(store, model), start, end, open_slot=True)
    except NotReadyError:
        found = []
    to_celsius = conversion(str(store.site.points[target].unit), CELSIUS)
    found = [e for e in found if (e.targets[target].high - e.targets[target].value) * to_celsius.factor <= _WIDEST]
    values = [to_celsius(estimate.targets[target].value) for estimate in found]
    series = pd.Series(values, pd.DatetimeIndex([estimate.time for estimate in found], tz="UTC"), dtype=float)
    return series, {estimate.time: estimate for estimate in found}


def _celsius(store: Store, names: list[str], start: datetime, end: datetime) -> pd.DataFrame:
    measured = readings.measured(store, names, start, end, open_slot=True)
    return pd.DataFrame(
        {name: conversion(str(store.site.points[name].unit), CELSIUS)(measured[name]) for name in names}
    )


def daily_means(store: Store, outdoor: str, slot: datetime) -> list[float]:
    """Mean outdoor temperatures of local days, from today so far back to a week ago. NaN where too little is known."""
    site = store.site
    today = slot.astimezone(site.timezone).date()
    days: list[date] = [today - timedelta(back) for back in range(RUNNING_MEAN_DAYS + 1)]
    start = datetime.combine(days[-1], time(), site.timezone) - DAY
    series = fills.completed(store, [outdoor], start, slot).values[outdoor].dropna()
    local = pd.DatetimeIndex(series.index).tz_convert(site.timezone)
    # Going by hours keeps the part of a day that was sampled more often from outweighing the rest.
    by_day = series.groupby([local.date, local.hour]).mean().groupby(level=0)
    means = by_day.mean().where(by_day.count() >= _LEAST_HOURS).reindex(days)
    return conversion(str(site.points[outdoor].unit), CELSIUS)(means).tolist()
