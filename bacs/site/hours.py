"""Opening hours and holidays."""

import re
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, PositiveFloat

from bacs.site.fields import Table

if TYPE_CHECKING:
    import pandas as pd


def _spells(text: Any) -> list[tuple[int, int]]:
    """Minutes from midnight. A night runs on into the next day."""
    spells = []
    for part in [] if text == "closed" else str(text).split(","):
        match = re.fullmatch(r"\s*(\d\d?):([0-5]\d)\s*[-\N{EN DASH}]\s*(\d\d?):([0-5]\d)\s*", part)
        start, end = (60 * int(match[n]) + int(match[n + 1]) for n in (1, 3)) if match else (0, 0)
        if start == end or start >= 1440 or end > 1440:
            raise ValueError(f'{text!r} is not like "09:00-12:30, 14:00-24:00" or "closed".')
        if end < start < 720:
            raise ValueError(f"{text!r} would run through the night. Use the 24-hour clock, or end a spell at 24:00.")
        spells.append((start, end if start < end else end + 1440))
    return spells


Spells = Annotated[list[tuple[int, int]] | None, BeforeValidator(_spells)]


class Week(Table):
    """A day's own key wins over `weekdays` and `weekend`, and those over `daily`. A day with none is closed."""

    daily: Spells = None
    weekdays: Spells = None
    weekend: Spells = None
    monday: Spells = None
    tuesday: Spells = None
    wednesday: Spells = None
    thursday: Spells = None
    friday: Spells = None
    saturday: Spells = None
    sunday: Spells = None

    @cached_property
    def minutes(self) -> NDArray[np.bool_]:
        """Whether it covers each minute from Monday 00:00."""
        week = np.zeros(7 * 1440, bool)
        days = (self.monday, self.tuesday, self.wednesday, self.thursday, self.friday, self.saturday, self.sunday)
        for day, own in enumerate(days):
            given = (own, self.weekdays if day < 5 else self.weekend, self.daily)
            for start, end in next((spells for spells in given if spells is not None), []):
                week[(1440 * day + np.arange(start, end)) % len(week)] = True
        return week

    def covers(self, local: "pd.DatetimeIndex") -> NDArray[np.bool_]:
        minutes = local.tz_localize(None).to_numpy("datetime64[m]").astype(np.int64)
        return self.minutes[(minutes + 3 * 1440) % len(self.minutes)]  # 1970 began on a Thursday


def falls_on(local: "pd.DatetimeIndex", days: list[date]) -> NDArray[np.bool_]:
    return np.isin(local.tz_localize(None).to_numpy("datetime64[D]"), np.array(days, "datetime64[D]"))


class Hours(Week):
    holidays: list[date] = []
    open_weight: PositiveFloat = 4 / 3

    def is_holiday(self, local: "pd.DatetimeIndex") -> NDArray[np.bool_]:
        return falls_on(local, self.holidays)

    def day_of_week(self, local: "pd.DatetimeIndex") -> NDArray[np.intp]:
        """A holiday counts as the day that is open least, by choice Sunday, since few histories hold many."""
        quietest = 6 - self.minutes.reshape(7, -1).sum(axis=1)[::-1].argmin()
        return np.where(self.is_holiday(local), quietest, local.day_of_week)

    def is_open(self, local: "pd.DatetimeIndex") -> NDArray[np.bool_]:
        return self.covers(local) & ~self.is_holiday(local) if self.holidays else self.covers(local)
