"""Model inputs that follow from the local time of a slot."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bacs.site.hours import Hours

if TYPE_CHECKING:
    import pandas as pd


def _hour(local: "pd.DatetimeIndex") -> "pd.Index[float]":
    return local.minute / 60 + local.hour


CALENDAR: dict[str, Callable[["pd.DatetimeIndex", Hours], ArrayLike]] = {
    "hour_of_day": lambda local, hours: _hour(local),
    "hour_sin": lambda local, hours: np.sin(_hour(local) * (np.pi / 12)),
    "hour_cos": lambda local, hours: np.cos(_hour(local) * (np.pi / 12)),
    "day_of_week": lambda local, hours: hours.day_of_week(local),
    "weekend": lambda local, hours: hours.day_of_week(local) >= 5,
    "day_of_year": lambda local, hours: local.day_of_year,
    "open": lambda local, hours: hours.is_open(local),
    "holiday": lambda local, hours: hours.is_holiday(local),
}
