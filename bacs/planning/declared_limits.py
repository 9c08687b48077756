"""The limits that the site file gives a zone in each slot of the past, by its season and its opening hours."""

from collections.abc import Callable, Hashable, Iterable
from datetime import datetime, time
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from bacs.ml.arrays import Array, Indices, Mask
from bacs.physics.bands import RUNNING_MEAN_DAYS, Band, running_mean
from bacs.planning import occupancy, season
from bacs.planning.horizon import Horizon
from bacs.site.times import DAY, slot_of
from bacs.site.units import CELSIUS, conversion
from bacs.site.zones import Zone
from bacs.store import grids
from bacs.store.opening import Store

T = TypeVar("T")
Reader = Callable[[str], Array]  # gives a point's values in the calendar's slots
ByDay = list[float | None]

SEASON = 30 * DAY  # ASHRAE's museum classes take the mean of this long as the season's level
_LEVEL_DECIMALS = 2  # days with the same level share the work of finding their band


class DeclaredLimits(NamedTuple):
    """Each has a row of low and a row of high limits, and a column for each slot, in the zone's units."""

    temperature: Array
    humidity: Array | None
    collection: Array | None  # its own temperatures, without those that were set for visitors


class LimitCalendar:
    """Consecutive slots, and what the zones have in common in them. Seasonal limits change at local midnight."""

    def __init__(self, store: Store, slots: pd.DatetimeIndex) -> None:
        self.store = store
        self.site = store.site
        self.slots = slots
        self._results: dict[Hashable, Any] = {}
        self._earlier_values: dict[str, Array] = {}

    def read_seasons(self, zones: Iterable[Zone]) -> None:
        """Read the month before the slots, for those zones whose limits follow it. Call it before `limits`."""
        seasonal = [zone for zone in zones if zone.band.follows_the_season]
        points = [point for zone in seasonal for point in (zone.air_temperature, zone.humidity) if point]
        self._earlier_values = grids.values_on(self.store, points, self._earlier_slots, trusted=True) if points else {}

    def limits(self, zone: Zone, read: Reader) -> DeclaredLimits:
        if zone.band.follows_the_season:
            in_use = self._while_in_use(zone, read)
        else:
            key = (repr(zone.band), self.site.zone_unit(zone), zone.outdoor_temperature)
            in_use = self._once(key, lambda: self._while_in_use(zone, read))
        if not zone.setback:
            return in_use
        setback = np.array(zone.setback, float)[:, None]
        low, high = setback if in_use.collection is None else np.clip(setback, *in_use.collection)
        widened = [np.minimum(in_use.temperature[0], low), np.maximum(in_use.temperature[1], high)]
        return in_use._replace(temperature=np.where(self._is_closed(zone, read), widened, in_use.temperature))

    def _is_closed(self, zone: Zone, read: Reader) -> Mask:
        """Outside the zone's hours, unless its occupancy point showed people."""
        site = self.site

        def by_hours() -> Mask:
            return occupancy.by_hours(zone, Horizon(site, self.slots)).is_closed

        is_closed = self._once(("closed", zone.hours_key), by_hours)
        if not zone.occupancy:
            return is_closed
        is_empty: Mask = ~occupancy.was_open(site, zone, self.slots, read)
        if zone.hours:
            return is_closed & is_empty
        if site.hours.names_a_day:
            return is_empty
        return is_empty & ~np.isnan(read(zone.occupancy))

    def _while_in_use(self, zone: Zone, read: Reader) -> DeclaredLimits:
        band, unit = zone.band, self.site.zone_unit(zone)
        to_celsius, from_celsius = conversion(unit, CELSIUS), conversion(CELSIUS, unit)
        unknown: ByDay = [None] * len(self._midnights)
        outdoor_means = temperatures = humidities = unknown
        comfort = band.comfort(to_celsius)
        has_seasons = comfort.adaptive is not None or comfort.heating != comfort.cooling
        if zone.outdoor_temperature and has_seasons:
            outdoor = zone.outdoor_temperature
            outdoor_means = self._once(("running means", outdoor), lambda: self._running_means(outdoor))
        if band.follows_the_season and zone.humidity:
            temperatures = self._seasonal_levels(zone.air_temperature, CELSIUS, read)
            humidities = self._seasonal_levels(zone.humidity, "%", read)

        def comfort_on(day: tuple[float | None, float | None]) -> Band:
            level, outdoor_mean = day
            of_the_day = band.comfort(to_celsius, level)
            return of_the_day.band(outdoor_mean) if has_seasons else of_the_day.heating

        def in_zone_unit(celsius: Array) -> Array:
            return celsius * from_celsius.factor + from_celsius.shift

        def by_slot(what: str, band_of: Callable[[T], Band | None], days: Iterable[T]) -> Array:
            """Rows of low and high limits, from what decides them on each day. Zones with one band share the work."""
            remembered = self._once((what, repr(band), unit), lambda: cache(band_of))
            return np.array([remembered(day) for day in days], float).T.take(self._day_of_slot, axis=1)

        temperature = in_zone_unit(by_slot("comfort", comfort_on, zip(temperatures, outdoor_means, strict=True)))
        humidity = by_slot("humidity", band.humidity_band, humidities) if band.humidity_band() else None
        collection = None
        if band.is_for_a_collection:
            collection = in_zone_unit(by_slot("collection", partial(band.collection_band, to_celsius), temperatures))
        return DeclaredLimits(temperature, humidity, collection)

    def _running_means(self, outdoor: str) -> ByDay:
        """Of the outdoor temperature, in °C."""
        day_count = len(self._midnights)
        in_last_day = slot_of(self._midnights[-1] + self.site.interval, self.site.interval)
        newest_first = season.daily_means(self.store, outdoor, in_last_day, day_count + RUNNING_MEAN_DAYS - 1)
        return [running_mean(newest_first[back : back + RUNNING_MEAN_DAYS]) for back in range(day_count, 0, -1)]

    def _seasonal_levels(self, point: str, unit: str, read: Reader) -> ByDay:
        """A point's mean over the 30 days before each day."""
        factor, shift = conversion(str(self.site.points[point].unit), unit)
        values = np.append(self._earlier_values[point], read(point)) * factor + shift
        sums = np.append(0, np.nancumsum(values))
        counts = np.append(0, np.cumsum(~np.isnan(values)))
        ends = self._midnight_places
        starts = ends - SEASON // self.site.interval
        known = counts[ends] - counts[starts]
        means = np.round((sums[ends] - sums[starts]) / np.maximum(known, 1), _LEVEL_DECIMALS)
        return list(np.where(known > 0, means, np.array(None)).tolist())

    @cached_property
    def _earlier_slots(self) -> pd.DatetimeIndex:
        """They reach a season before the first midnight, which is under two days before the first slot."""
        interval = self.site.interval
        return pd.date_range(end=self.slots[0] - interval, periods=(SEASON + 2 * DAY) // interval, freq=interval)

    @cached_property
    def _midnight_places(self) -> Indices:
        """Among the earlier slots and the calendar's together."""
        slots = self._earlier_slots.append(self.slots)
        return np.asarray(slots.searchsorted(pd.to_datetime(self._midnights, utc=True)))

    @cached_property
    def _dates(self) -> np.ndarray:
        return self.slots.tz_convert(self.site.timezone).tz_localize(None).to_numpy("datetime64[D]")

    @cached_property
    def _day_of_slot(self) -> Indices:
        return np.asarray((self._dates - self._dates.min()).astype(np.intp))

    @cached_property
    def _midnights(self) -> list[datetime]:
        """The start of each local day."""
        dates = np.arange(self._dates.min(), self._dates.max() + 1).tolist()
        return [datetime.combine(date, time(), self.site.timezone) for date in dates]

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._results:
            self._results[key] = compute()
        result: T = self._results[key]
        return result
