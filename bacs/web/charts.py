"""What a chart shows. The page's script draws it, and gives each role its look."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import numpy as np
import pandas as pd

from bacs.models.forecaster.forecasts import JOURNAL, Forecast
from bacs.site.schema import Site
from bacs.site.times import DAY, HOUR
from bacs.site.units import pretty
from bacs.store.opening import Store
from bacs.store.trends import Trace, trend

Role = Literal["measured", "other", "suspect", "filled", "planned", "forecast", "heating", "cooling", "steps", "bars"]
Values = Iterable[float | None]


@dataclass
class Chart:
    site: Site
    title: str
    unit: str | None
    start: datetime
    end: datetime
    now: datetime | None = None
    shaded: tuple[datetime, datetime] | None = None
    series: list[dict[str, Any]] = field(default_factory=list)

    def line(self, name: str, role: Role, times: Sequence[datetime] | pd.DatetimeIndex, values: Values) -> None:
        numbers = _numbers(values)
        if any(value is not None for value in numbers):
            self.series.append({"name": name, "role": role, "x": self._local(times), "y": numbers})

    def band(
        self, name: str, role: Literal["band", "interval"], times: Sequence[datetime], lows: Values, highs: Values
    ) -> None:
        if len(times):
            self.series.append(
                {"name": name, "role": role, "x": self._local(times), "low": _numbers(lows), "y": _numbers(highs)}
            )

    def history(self, store: Store, point: str, name: str = "Measured", role: Role = "measured") -> None:
        found = trend(store, point, self.start, self.end, buckets=1000)
        roles: list[tuple[str, Role, Trace]] = [(name, role, found.measured)]
        roles += (
            [("Suspect", "suspect", found.suspect), ("Filled", "filled", found.filled)] if role == "measured" else []
        )
        for label, own, trace in roles:
            self.line(label, own, pd.to_datetime(trace.times, unit="ms", utc=True), trace.values)

    def forecast(self, made: Forecast, target: str, name: str = "Forecast") -> None:
        """Each value is a period's mean, and stands at its middle."""
        own, times = made.targets[target], [time + HOUR / 2 for time in made.times]
        self.band("90% interval", "interval", times, own.lows, own.highs)
        self.line(name, "forecast", times, own.values)

    @property
    def spec(self) -> dict[str, Any]:
        marks = {"range": [self.start, self.end], "now": [self.now] if self.now else [], "shaded": self.shaded or []}
        return {"unit": pretty(self.unit), "series": self.series} | {
            key: self._local(own) for key, own in marks.items()
        }

    def _local(self, times: Sequence[datetime] | pd.DatetimeIndex) -> list[str]:
        """Plotly knows no time zones, so it is given the site's wall clock."""
        wall = pd.to_datetime(times, utc=True).tz_convert(self.site.timezone).tz_localize(None)
        return list(np.datetime_as_string(wall.to_numpy("datetime64[m]")).tolist())


def _numbers(values: Values) -> list[float | None]:
    return [None if value is None or np.isnan(value) else float(f"{value:.6g}") for value in values]


def forecast_of(store: Store, targets: Sequence[str | None], now: datetime) -> tuple[Forecast, str] | None:
    """The newest stored forecast of the first of these points that has one."""
    for target in targets:
        for name, model in store.site.models.items():
            if target in model.targets and (made := JOURNAL.last(store, name, now - DAY / 2, now + HOUR)):
                return (made, str(target)) if target in made.targets else None
    return None
