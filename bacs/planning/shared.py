"""What the zones of one slot have in common, so that each query and each calendar is worked out only once."""

from collections.abc import Callable, Hashable, Iterable
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bacs.ml.arrays import Array
from bacs.planning import expectations, occupancy, season
from bacs.planning.expectations import ExpectedWeather
from bacs.planning.horizon import Horizon
from bacs.planning.occupancy import PATTERN_SPAN, Opening
from bacs.planning.thermal.history import interpolate_gaps
from bacs.planning.thermal.signals import between_reports
from bacs.site.zones import Zone
from bacs.store import faults
from bacs.store.opening import Store
from bacs.store.recent import RecentReadings

T = TypeVar("T")

_WEATHER_SPAN = timedelta(days=5)  # from which the coming weather is guessed where there is no outlook


class SharedInputs:
    """A cache for one pass over the zones. It does not see later readings, so do not keep it, or change its arrays."""

    def __init__(self, store: Store, slot: datetime, readings: RecentReadings | None = None) -> None:
        self.store = store
        self.site = store.site
        self.slot = slot
        self._results: dict[Hashable, Any] = {}
        self.readings = readings or RecentReadings(store, slot)

    def horizon(self, length: timedelta) -> Horizon:
        def build() -> Horizon:
            steps = length // self.site.interval
            return Horizon(self.site, pd.date_range(self.slot, periods=steps + 1, freq=self.site.interval))

        return self.once(("horizon", length), build)

    def recent(self, name: str, span: timedelta, trusted: bool = True) -> Array:
        """A point's values, from `span` before the present slot up to and including it. NaN where there is none."""
        return self.readings.values(name, span, trusted)

    def was_open(self, zone: Zone, span: timedelta) -> np.ndarray:
        """Whether the zone was in use, on the same slots as `recent`."""

        def look_up() -> np.ndarray:
            return occupancy.was_open(self.site, zone, self.recent_slots(span), lambda name: self.recent(name, span))

        return self.once(("open", span, zone.hours_key, zone.occupancy), look_up)

    def opening(self, zone: Zone, horizon: Horizon) -> Opening:
        def expect() -> Opening:
            if not zone.occupancy:
                return occupancy.by_hours(zone, horizon)
            values = self.recent(zone.occupancy, PATTERN_SPAN)
            return occupancy.by_point(zone, horizon, self.recent_slots(PATTERN_SPAN), values)

        return self.once(("opening", horizon, zone.hours_key, zone.occupancy), expect)

    def daily_means(self, outdoor: str) -> list[float]:
        return self.once(("daily means", outdoor), lambda: season.daily_means(self.store, outdoor, self.slot))

    def weather(self, name: str, horizon: Horizon, persists: bool) -> ExpectedWeather:
        def expect() -> ExpectedWeather:
            past = interpolate_gaps(between_reports(self.site, name, self.recent(name, _WEATHER_SPAN)))
            return expectations.weather(self.store, name, horizon.slots, past, persists)

        return self.once(("weather", name, horizon, persists), expect)

    def prices(self, horizon: Horizon) -> Array | None:
        return self.once(("prices", horizon), lambda: expectations.prices(self.store, horizon.slots))

    def carbon(self, horizon: Horizon) -> Array | None:
        return self.once(("carbon", horizon), lambda: expectations.carbon(self.store, horizon.slots))

    def suspicion_of(self, points: Iterable[str]) -> str | None:
        """The message of the first open fault that makes one of the points suspect."""
        found = [self._suspicions[name] for name in points if name in self._suspicions]
        if not found:
            return None
        _, message = min(found)
        return message

    @cached_property
    def _suspicions(self) -> dict[str, tuple[int, str]]:
        """By point: the place of its first such fault among the open ones, and that fault's message."""
        by_point: dict[str, tuple[int, str]] = {}
        for place, fault in enumerate(faults.open_ones(self.store)):
            if fault.kind in faults.SUSPECT_KINDS and not fault.false_alarm:
                for name in fault.points:
                    by_point.setdefault(name, (place, fault.message))
        return by_point

    def recent_slots(self, span: timedelta) -> pd.DatetimeIndex:
        count = span // self.site.interval + 1
        return self.once(("slots", count), lambda: pd.date_range(end=self.slot, periods=count, freq=self.site.interval))

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._results:
            self._results[key] = compute()
        result: T = self._results[key]
        return result
