"""A zone's air and operative temperature, in °C, from whichever source the zone declares."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from bacs.errors import NotReadyError
from bacs.ml.arrays import Array
from bacs.models import estimates
from bacs.models.estimates import Estimate
from bacs.models.version import active_version
from bacs.physics.operative import operative_iso, radiant_from_globe, radiant_from_surfaces
from bacs.site.schema import Site
from bacs.site.times import HOUR
from bacs.site.units import CELSIUS, conversion
from bacs.site.zones import Source, Zone
from bacs.store import readings
from bacs.store.opening import Store
from bacs.store.recent import RecentReadings

# Operative minus air temperature is smoothed, so that a noisy sensor or a passing patch of sun moves no setpoint.
OFFSET_WINDOW = 6 * HOUR
_OFFSET_HALF_LIFE = 1.5 * HOUR
_WIDEST_INTERVAL_K = 2.0  # either side. An estimate that is less sure than this says less than the air sensor does


@dataclass(frozen=True, eq=False, kw_only=True)
class Indoors:
    """A zone at the start of a slot. `air` and `operative` are None when there is no fresh value."""

    air: float | None
    operative: float | None
    source: Source
    estimate: Estimate | None  # that `operative` comes from
    offset: float | None  # operative minus air, smoothed. None if there is no recent pair of values
    latest: float | None  # operative, by the present slot's first samples
    recent_operative: Array  # over OFFSET_WINDOW, up to and including the present slot


def indoors(store: Store, zone: Zone, slot: datetime, recent: RecentReadings | None = None) -> Indoors:
    """The present slot has only its first samples, so it counts only where the slot before has no value."""
    interval = store.site.interval
    histories = recent or RecentReadings(store, slot)

    def read(name: str) -> Array:
        return to_celsius(store.site, name, histories.values(name, OFFSET_WINDOW, trusted=False))

    air = read(zone.air_temperature)
    if zone.estimator:
        operative, estimated = _estimated(
            store, zone.estimator, pd.date_range(slot - OFFSET_WINDOW, slot, freq=interval)
        )
    else:
        operative, estimated = sensed_operative(zone, air, read), {}
    offset = _smoothed_offset(operative - air, _OFFSET_HALF_LIFE / interval)

    air_at = _fresh_index(air)
    present_air = None if air_at is None else float(air[air_at])
    operative_at = _fresh_index(operative)
    if operative_at is None:
        present = None if present_air is None else present_air + (offset or 0)
        estimate = None
    else:
        present = float(operative[operative_at])
        estimate = estimated.get(slot + (operative_at + 1) * interval)
    latest = air[-1] + (offset or 0) if np.isnan(operative[-1]) else operative[-1]
    return Indoors(
        air=present_air,
        operative=present,
        source="assumed" if operative_at is None else zone.source,
        estimate=estimate,
        offset=offset,
        latest=None if np.isnan(latest) else float(latest),
        recent_operative=operative,
    )


def operative_history(store: Store, zone: Zone, slots: pd.DatetimeIndex) -> Array:
    """By the zone's declared source, and NaN where that has no value."""
    if zone.estimator:
        operative, _ = _estimated(store, zone.estimator, slots)
        return operative
    return sensed_operative(zone, _read(store, zone.air_temperature, slots), lambda name: _read(store, name, slots))


def to_celsius(site: Site, name: str, values: Array) -> Array:
    """Convert the values of a temperature point."""
    factor, shift = conversion(str(site.points[name].unit), CELSIUS)
    return values * factor + shift


def _fresh_index(values: Array) -> int | None:
    """The last whole slot if it has a value, or else the present one."""
    for index in (-2, -1):
        if not np.isnan(values[index]):
            return index
    return None


def _smoothed_offset(differences: Array, half_life_slots: float) -> float | None:
    """An exponentially weighted mean, which uses the present slot only if it has the only value."""
    known = np.flatnonzero(~np.isnan(differences))
    if not len(known):
        return None
    if len(known) > 1:
        known = known[known < len(differences) - 1]
    return float(np.average(differences[known], weights=2 ** (known / half_life_slots)))


def sensed_operative(zone: Zone, air: Array, read: Callable[[str], Array]) -> Array:
    """From the zone's sensors, whose values `read` gives in °C. NaN for a zone with none but its air sensor."""
    if zone.operative_temperature:
        return read(zone.operative_temperature)
    if zone.globe_temperature:
        radiant = radiant_from_globe(read(zone.globe_temperature), air, zone.air_speed, zone.globe_diameter)
    elif zone.surfaces:
        surfaces = np.column_stack([read(name) for name in zone.surfaces])
        radiant = radiant_from_surfaces(surfaces, list(zone.surfaces.values()))
    else:
        return np.full(len(air), np.nan)
    return operative_iso(air, radiant, zone.air_speed)


def _estimated(store: Store, model: str, slots: pd.DatetimeIndex) -> tuple[Array, dict[datetime, Estimate]]:
    site = store.site
    target = site.models[model].targets[0]
    start, end = slots[0].to_pydatetime(), slots[-1].to_pydatetime() + site.interval
    try:
        found = estimates.between(store, active_version(store, model), start, end, True)
    except NotReadyError:
        found = []

    celsius = conversion(str(site.points[target].unit), CELSIUS)
    values = np.full(len(slots), np.nan)
    used = {}
    for estimate in found:
        result = estimate.targets[target]
        if (result.high - result.value) * celsius.factor <= _WIDEST_INTERVAL_K:
            values[(estimate.time - start) // site.interval] = celsius(result.value)
            used[estimate.time] = estimate
    return values, used


def _read(store: Store, name: str, slots: pd.DatetimeIndex) -> Array:
    """A temperature point's measured values, suspect ones too."""
    return to_celsius(store.site, name, readings.on_slots(store, [name], slots, trusted=False)[:, 0])
